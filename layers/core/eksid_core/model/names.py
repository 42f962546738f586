"""Matches the names that users give clusters and principals, and words them in messages."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from eksid_core.model.arns import Arn
from eksid_core.model.clusters import ClusterId
from eksid_core.model.commands import command
from eksid_core.model.principals import permission_set_of
from eksid_core.model.text import did_you_mean, matches


def names_cluster(written: str | None, cluster: ClusterId | None) -> bool:
    """Whether a filter names the cluster.

    It may be NAME, REGION/NAME, ACCOUNT/REGION/NAME or an ARN, with `*` for any text.
    """
    if written is None or cluster is None:
        return written is None
    if written.startswith("arn:"):
        return written.endswith(f":{cluster.region}:{cluster.account}:cluster/{cluster.name}")
    forms = (cluster.name, f"{cluster.region}/{cluster.name}", str(cluster))
    return matches(written, forms[min(written.count("/"), 2)])


def may_name_account(written: str | None, account: str) -> bool:
    """Whether a filter for `names_cluster` could name a cluster in this account."""
    if written and written.startswith("arn:"):
        return f":{account}:" in written
    return not written or written.count("/") < 2 or matches(written.partition("/")[0], account)


def names_principal(written: str | None, arn: str | None, *via: str | None) -> bool:
    """Whether a filter names the principal.

    It may be the name, or path and name, either after role/ or user/, or the ARN, with `*` for any
    text.

    A permission set's role also goes by the set's name. `via` adds the keys of groups and
    permission sets through which the principal has something.
    """
    if written is None:
        return True
    collections = filter(None, (*via, arn and permission_set_of(arn)))
    forms = [form for key in collections for form in (key, key.partition("/")[2])]
    if arn:
        parts = Arn.parse(arn)
        forms += (arn, parts.resource, parts.path_and_name)
        forms += (f"{parts.type}/{parts.name}", parts.name)
    return any(matches(written.lower(), form.lower()) for form in forms)


def no_such_cluster(
    written: str, clusters: Iterable[ClusterId], regions: Iterable[str] = ()
) -> str:
    """Returns the message for a name that fits no cluster. `regions` are where EKS was asked."""
    near = near_names(written, (cluster.name for cluster in clusters))
    if listed := ", ".join(regions):
        return f"eksid knows no cluster {written} in {listed}.{near} Check the name and the region."
    return f"eksid knows no cluster {written}.{near} Check the name, or run `{command('sync')}`."


def no_such_principal(written: str, principals: Iterable[tuple[str | None, str | None]]) -> str:
    """Returns the message for a `--principal` that matches nothing.

    `principals` are the ARN and the group or permission set of each thing that was searched.
    """
    names = {
        each.rpartition("/")[2]
        for arn, via in set(principals)
        for each in (arn and (permission_set_of(arn) or arn), via)
        if each
    }
    return f"Nothing matches --principal {written}.{near_names(written, names)}"


def near_names(written: str, names: Iterable[str]) -> str:
    """Returns `did_you_mean` for a filter, with a leading space, or nothing if no name is near."""
    return f" {did_you_mean(written.rpartition('/')[2].strip('*'), names, '')}".rstrip()


def cluster_labels(clusters: Iterable[ClusterId | None]) -> dict[ClusterId, str]:
    """Returns the shortest name that tells each cluster from the others."""
    by_name: dict[str, set[ClusterId]] = defaultdict(set)
    for cluster in filter(None, clusters):
        by_name[cluster.name].add(cluster)
    labels = {}
    for name, namesakes in by_name.items():
        one_account = len({cluster.account for cluster in namesakes}) == 1
        for cluster in namesakes:
            longer = f"{cluster.region}/{name}" if one_account else str(cluster)
            labels[cluster] = name if len(namesakes) == 1 else longer
    return labels


def short(arn: str | None, *, with_account: bool = False) -> str:
    """Returns the end of an ARN, such as role/api."""
    if not arn:
        return ""
    parts = Arn.parse(arn)
    return f"{parts.account}:{parts.resource}" if with_account else parts.resource


def count(number: int, noun: str, plural: str = "") -> str:
    """Returns the number with its noun, such as "2 clusters"."""
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def some(names: Sequence[str], noun: str = "cluster", most: int = 4) -> str:
    """Returns the names as text, or their number and the first few if there are many."""
    if len(names) <= most:
        return ", ".join(names)
    return f"{count(len(names), noun)} ({', '.join(names[: most - 1])}, ...)"
