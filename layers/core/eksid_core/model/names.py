"""Matches the names that users give clusters and principals, and words them in messages."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import NamedTuple

from eksid_core.model.arns import Arn
from eksid_core.model.clusters import ClusterId
from eksid_core.model.commands import command
from eksid_core.model.principals import permission_set_of
from eksid_core.model.text import Invalid, did_you_mean, matches

_NAME = r"(?P<name>[\w+=,.@-]{1,128})"
_PATH = r"(?P<path>(?:[!-~]{1,510}/)?)"
_ACCOUNT = r"(?P<account>\d{12})"
_KINDS = {"role": "role", "user": "user", "group": "IAM group", "permission-set": "permission set"}
_LONGEST_ROLE = 64
_FORMS = (
    rf"arn:[a-z-]+:iam::(?:{_ACCOUNT}|\{{account\}}):(?P<kind>role|user|group)/{_PATH}{_NAME}",
    rf"arn:[a-z-]+:sts::{_ACCOUNT}:assumed-(?P<kind>role)/{_NAME}/[\w+=,.@-]{{1,64}}",
    rf"(?P<kind>role|user|group|permission-set)/{_PATH}{_NAME}",
    rf"(?!arn:)/?{_PATH}{_NAME}",
)


class PrincipalName(NamedTuple):
    """A principal as a command names it. A part that was left out is empty, and fits any."""

    name: str
    kind: str = ""  # role, user, group or permission-set
    account: str = ""
    path: str = ""  # such as apps/. IAM's names are unique without it, so `fits` ignores it.

    def fits(self, kind: str, name: str, account: str = "") -> bool:
        """Whether it names this principal. An empty kind or account stands for any."""
        parts = ((self.kind, kind), (self.account, account))
        return self.name.lower() == name.lower() and all(a == b for a, b in parts if a and b)


def principal_name(written: str) -> PrincipalName | None:
    """Parses a filter that names one principal. Returns None for a pattern or any other text."""
    return None if "*" in written else _parsed(written)


def one_principal(written: str, *kinds: str) -> PrincipalName:
    """Parses the name of one principal, of these kinds or any, or raises `Invalid`."""
    one, kinds = _parsed(written), kinds or tuple(_KINDS)
    if one and one.kind in ("", *kinds) and ("group" in kinds or len(one.name) <= _LONGEST_ROLE):
        return one
    *others, last = (_KINDS[kind] for kind in kinds)
    raise Invalid(
        f"{written[:200]!r} is not a {' or '.join(filter(None, (', '.join(others), last)))}. "
        f"Name one, with no *: as NAME, PATH/NAME, {', '.join(f'{k}/NAME' for k in kinds)}, "
        "or by an ARN."
    )


@lru_cache(maxsize=256)
def _parsed(written: str) -> PrincipalName | None:
    """Parses every way of naming one principal. A session stands for its role."""
    for form in _FORMS:
        if found := re.fullmatch(form, written.strip(), re.ASCII | re.IGNORECASE):
            name = PrincipalName(**found.groupdict(""))
            return name._replace(kind=name.kind.lower())
    return None


def refuse_ambiguous(written: str, meanings: Iterable[str]) -> None:
    """Raises `Invalid` if a command that changes access could mean several principals."""
    if len(names := sorted(set(meanings))) > 1:
        raise Invalid(f"{written.strip()} could mean {' or '.join(names)}. Name one of them.")


def check_names_one(written: str, principals: Iterable[tuple[str, str]]) -> None:
    """Raises `Invalid` if a filter that is no pattern fits several kinds, or has a wrong path.

    `principals` are as for `no_such_principal`.
    """
    if (one := principal_name(written)) is None:
        return
    meanings, named = set(), set()
    for arn, via in set(principals):
        for kind, name in (key.partition("/")[::2] for key in _keys(arn, via)):
            if one.fits(kind, name, Arn.parse(arn or "").account):
                meanings.add(f"{kind}/{one.name}")
                named.add(arn)
    refuse_ambiguous(written, meanings)
    for arn in sorted(named):  # a change would reach every one of them
        check_path(written, [arn])


def check_path(
    written: str | None, real: Iterable[str | None], others: Iterable[str | None] = ()
) -> None:
    """Raises `Invalid` if a filter gives a path, and its name fits only principals with another.

    `real` are ARNs that AWS has shown. `others` can only confirm a path, since the ARN of a
    principal that does not exist yet is a guess.
    """
    if not ((one := principal_name(written or "")) and one.path):
        return
    named = {arn for arn in real if arn and names_principal(written, arn)}
    known = (arn for arn in (*named, *others) if arn and names_principal(written, arn))
    wanted = (one.path + one.name).lower()
    if named and all(Arn.parse(arn).path_and_name.lower() != wanted for arn in known):
        raise Invalid(
            f"{(written or '').strip()} has another path than {min(named)}. "
            "Correct it, or name the principal that you mean by its ARN."
        )


def _keys(arn: str | None, *via: str | None) -> list[str]:
    """Returns each KIND/NAME that a principal goes by."""
    parts = Arn.parse(arn or "")
    own = (permission_set_of(arn), f"{parts.type}/{parts.name}") if arn else ()
    return [key for key in (*via, *own) if key]


def cluster_name(written: str) -> tuple[str, str, str]:
    """Splits NAME, REGION/NAME, ACCOUNT/REGION/NAME or an ARN into the three, with `*` for any."""
    if (arn := Arn.parse(written := written.strip())).type == "cluster":
        return arn.account, arn.region, arn.path_and_name
    *_, account, region, name = "*", "*", *written.split("/", 2)
    return account, region, name


def names_cluster(written: str | None, cluster: ClusterId | None) -> bool:
    """Whether a filter names the cluster, in a form of `cluster_name`'s, with `*` for any text."""
    if written is None or cluster is None:
        return written is None
    return all(map(matches, cluster_name(written), (cluster.account, cluster.region, cluster.name)))


def may_name_account(written: str | None, account: str) -> bool:
    """Whether a filter for `names_cluster` could name a cluster in this account."""
    return not written or matches(cluster_name(written)[0], account)


def names_principal(written: str | None, arn: str | None, *via: str | None) -> bool:
    """Whether a filter names the principal, in a form of `principal_name`'s or by a pattern.

    A permission set's role also goes by the set's name. `via` adds the keys of groups and
    permission sets through which the principal has something.
    """
    if written is None:
        return True
    parts, keys = Arn.parse(arn or ""), _keys(arn, *via)
    names = [key.partition("/")[::2] for key in keys]
    if one := principal_name(written):
        return any(one.fits(kind, name, parts.account) for kind, name in names)
    forms = [*keys, *(name for _, name in names)]
    forms += (arn, parts.resource, parts.path_and_name) if arn else ()
    return any(matches(written.strip().lower(), form.lower()) for form in forms)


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
    one = principal_name(written)
    return (
        f"Nothing matches --principal {written}.{near_names(one.name if one else written, names)}"
    )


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
