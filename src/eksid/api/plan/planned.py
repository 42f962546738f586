"""Describes roles and clusters as someone means them to be, and parses `--role` and `--tag`."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import one_principal
from eksid_core.model.principals import principal_key
from eksid_core.model.tags import PREFIX, misnamed_fault, misnamed_tags, our_tags
from eksid_core.model.text import Invalid

GENERATED = "0" * 26  # as long as what Terraform puts after a name_prefix


@dataclass(frozen=True)
class AskedRole:
    """A role as `--role` or a Terraform plan would leave it."""

    name: str
    path: str | None  # None: wherever it is now, or / if it is new
    tags: dict[str, str] | None  # None deletes it
    trust: str | None = None  # as canonical JSON. None: as it is now, or sufficient if it is new
    account: str | None = None
    recreated: bool = False
    trust_unknown: bool = False
    removed_tags: frozenset[str] | None = None  # see `tags_afterwards`

    @property
    def key(self) -> str:
        return principal_key("role", self.name)


@dataclass(frozen=True)
class AskedCluster:
    """A cluster as a Terraform plan would leave it."""

    name: str
    region: str
    tags: dict[str, str] | None  # None deletes it
    authentication_mode: str | None = None  # None: as it is now, or EKS's default if it is new
    account: str | None = None
    recreated: bool = False
    removed_tags: frozenset[str] | None = None  # see `tags_afterwards`
    auto_mode: bool | None = None  # None: as it is now, or off if it is new


@dataclass(frozen=True)
class TerraformResource:
    """A resource that Terraform makes or keeps, of a kind that eksid makes too."""

    address: str
    clusters: tuple[ClusterId, ...]  # it is on one of these
    kind: str
    names: tuple[str, ...]  # it has a name that fits one of these patterns
    creates: bool
    why: str = ""  # if the block does not make it directly


@dataclass(frozen=True)
class AskedFleet:
    """The roles and clusters to plan for. Of two that have one name, the later counts."""

    roles: list[AskedRole] = field(default_factory=list)
    clusters: list[AskedCluster] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)  # what cannot be judged, and why
    resources: list[TerraformResource] = field(default_factory=list)


def tags_afterwards(asked: AskedRole | AskedCluster, actual: Mapping[str, str]) -> dict[str, str]:
    """Returns the tags that a role or cluster would have. Without `removed_tags`, none stays.

    Terraform removes only tags that it has seen, so those that its provider ignores stay.
    """
    removed, tags = asked.removed_tags, asked.tags or {}
    if removed is None:
        return tags
    fold = str.lower if isinstance(asked, AskedRole) else str  # IAM ignores a key's case
    replaced = set(map(fold, (*removed, *tags)))
    return {key: value for key, value in actual.items() if fold(key) not in replaced} | tags


def asked_role(written: str, tags: dict[str, str]) -> AskedRole:
    """Parses `--role`, and returns that role with these tags."""
    # Only a role has such tags, so what looks like another kind is the start of a path.
    written = re.sub(
        r"^(?=(user|group|permission-set)/)", "/", written.strip(), flags=re.IGNORECASE
    )
    one = one_principal(written, "role")
    if not tags:
        raise Invalid("--role needs the role's tags. Give each with --tag KEY=VALUE.")
    has_path = one.path or written.startswith("/") or ":iam::" in written
    return AskedRole(
        one.name, f"/{one.path}" if has_path else None, tags, account=one.account or None
    )


def read_tags(written: Iterable[str]) -> tuple[dict[str, str], list[str]]:
    """Parses KEY=VALUE tags. Returns them, and what IAM would refuse or eksid overlook."""
    problems = []
    tags: dict[str, str] = {}
    for each in written:
        key, equals, value = each.partition("=")
        if key.lower() in map(str.lower, tags):
            problems.append(f"{key}: a role has one tag of each key. Join the values with a space.")
        tags[key] = value
        if not equals:
            problems.append(f"{each}: write a tag as KEY=VALUE.")
        elif meant := misnamed_tags({key: value}).get(key):
            problems.append(f"{key}: {misnamed_fault(meant)}")
        elif len(value) > 256:
            problems.append(f"{key}: IAM takes 256 characters. Move some to a set with a suffix.")
        elif refused := re.findall(r"[^\w\s.:/=+@-]", value):
            problems.append(f"{key}: IAM refuses {refused[0]!r} in a tag. Separate with spaces.")
    return tags, problems


def nothing_asked(tags: dict[str, str]) -> str:
    """Returns the message for tags that ask for no access."""
    has_prefix = any(key.startswith(PREFIX) for key in our_tags(tags))
    what = "ask for nothing" if has_prefix else f"have no key that starts with {PREFIX}"
    return f"The tags {what}. Add {PREFIX}pod-identity, irsa, access or groups."
