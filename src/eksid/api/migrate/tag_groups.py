"""Groups clusters by one tag, so that `import --by-tag` can select a group by its value."""

from collections import defaultdict
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass

from eksid.api.errors import Failed
from eksid.api.migrate.rows import Found, SourceCluster
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.names import some
from eksid_core.model.reasons import Reason
from eksid_core.model.selectors import Term, parse_selector
from eksid_core.model.text import Invalid, did_you_mean


@dataclass(frozen=True)
class TagGroups:
    """The clusters of one account that share each value of a tag."""

    account: str
    regions: tuple[str, ...]  # those in which the tags of every cluster are known
    groups: Mapping[Term, Set[SourceCluster]]

    def split(self, clusters: Set[SourceCluster]) -> tuple[tuple[Term, ...], Set[SourceCluster]]:
        """Returns the tags whose whole group is among the clusters, and the clusters left over.

        A tag stands for its clusters only in `regions`: elsewhere, unseen clusters may have it.
        """
        terms, rest = [], set(clusters)
        for term, group in self.groups.items():
            selected = {cluster for cluster in group if cluster.region in self.regions}
            if selected and group <= clusters:
                terms.append(term)
                rest -= selected
        return tuple(terms), rest


def check_key(key: str) -> None:
    """Raises `Invalid` unless a selector can name the tag."""
    if _exact_term(key, "value") is None:
        raise Invalid(
            f"--by-tag: a selector cannot hold the tag key {key!r}. Give only a key, such as env."
        )


def group_by_tag(
    found: Found, key: str, regions: Sequence[str], clusters: Mapping[ClusterId, Cluster | None]
) -> TagGroups:
    """Groups every cluster of the regions that were listed. None stands for unknown tags."""
    unknown = [id for id, cluster in clusters.items() if cluster is None]
    known = [cluster for cluster in clusters.values() if cluster]
    by_value = defaultdict(set)
    for cluster in known:
        if key in cluster.tags:
            id = cluster.id
            by_value[cluster.tags[key]].add(SourceCluster(id.account, id.region, id.name))
    if not by_value:
        if unknown or any(note.code == "unreadable" for note in found.notes):
            raise Failed(f"--by-tag: no cluster that could be read has the tag {key}.")
        keys = sorted({name for cluster in known for name in cluster.tags})
        fix = did_you_mean(key, keys, "Tag the clusters, or leave out --by-tag.")
        raise Invalid(f"--by-tag: no cluster in {', '.join(regions)} has the tag {key}. {fix}")
    for id in unknown:
        message = f"Its tags could not be read, so the file names the clusters in {id.region}."
        found.say("note", str(id), Reason("stays-by-name", message))
    groups = {}
    for value, group in sorted(by_value.items()):
        if term := _exact_term(key, value):
            groups[term] = group
        else:
            whose = some(sorted(map(str, group)), "cluster")
            message = f"No selector matches only {key}={value!r}, so the file names {whose}."
            found.say("note", found.where, Reason("stays-by-name", message))
    complete = set(regions) - {id.region for id in unknown}
    return TagGroups(found.where, tuple(sorted(complete)), groups)


def _exact_term(key: str, value: str) -> Term | None:
    """Returns the term for the tag, unless a selector would refuse it or read it otherwise."""
    term = Term("tag", key, value)
    try:
        return term if parse_selector([str(term)]).terms == (term,) else None
    except Invalid:
        return None
