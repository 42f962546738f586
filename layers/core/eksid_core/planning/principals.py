"""Turns a reading of IAM into what the table should say about a principal."""

from collections.abc import Iterable, Set
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta

from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.principals import NO_PIN, Identity, Pin, Principal, is_foreign
from eksid_core.model.tags import TagSet, our_tags
from eksid_core.planning.resources import Record
from eksid_core.planning.trust.statements import signed_by_eksid

# A name that is first looked up later than this, as in an account that has since joined, is one
# that the apply's plan did not resolve.
_FIRST_LOOK_WITHIN = timedelta(hours=1)


@dataclass(frozen=True)
class Reading:
    """A role or user, as one read of IAM showed it."""

    identity: Identity
    tags: dict[str, str] = field(default_factory=dict)
    trust: str = ""
    has_node_policy: bool = False
    member_of: tuple[str, ...] = ()
    # By key. A listing of all users has only their groups' names, and leaves this empty.
    groups: dict[str, Identity] = field(default_factory=dict, compare=False)
    time: datetime | None = field(default=None, compare=False)  # when IAM was read
    last_used: datetime | None = field(default=None, compare=False)  # of a role, if IAM recalls it


def observed(
    key: str,
    old: Principal | None,
    reading: Reading | None,
    applied: AppliedFiles,
    node_roles: Set[str],
    *,
    unplanned: bool = False,
) -> Principal | None:
    """Returns the principal to store after this reading, or None if it need not be stored.

    `unplanned` says that no apply's plan can have looked it up, as in an account that just joined.
    """
    before = old.identity if old else None
    if reading and before and reading.identity.created < before.created:
        return old  # a stale read, of an incarnation that has already been replaced
    tags = our_tags(reading.tags) if reading and key.startswith("role/") else {}
    same = old if old and reading and old.has_id(reading.identity.id) else None
    pin = _pin(key, old.pin if old else NO_PIN, reading, applied, is_known=same is not None)
    if unplanned and reading and not (old and old.pin) and applied.sources_by_bare_name(key):
        pin = replace(pin, late="/" in reading.identity.path_and_name)
    indirect = applied.through(reading.member_of if reading else ())
    has_our_trust = reading is not None and signed_by_eksid(reading.trust)  # perhaps an orphan
    # One that has stopped asking is remembered, so that holds can tell it from a deleted one.
    watched = key in applied.requests.principals or (reading and key in applied.node_policy_keys)
    if not (tags or pin or indirect or same or has_our_trust or watched):
        return None
    if reading is None:
        return Principal(applied.account, key, pin=pin)
    tag_sets = applied.tag_sets(tags, same.tag_sets if same else ())
    if same and same.tags == tags:
        tag_sets = tuple(_keeping(tag_set, same.tag_sets) for tag_set in tag_sets)
    ends = sorted({tag_set.expires for tag_set in tag_sets if tag_set.expires})
    seen = dict(same.expiries_seen if same else ())
    return Principal(
        applied.account,
        key,
        reading.identity,
        tags,
        tag_sets,
        reading.trust,
        node_role=bool(tags) and (reading.has_node_policy or reading.identity.arn in node_roles),
        pin=pin,
        member_of=reading.member_of,
        late_groups=same.late_groups if same else {},
        expiries_seen=tuple((end, when) for end in ends if (when := seen.get(end, reading.time))),
    )


def _keeping(tag_set: TagSet, before: Iterable[TagSet]) -> TagSet:
    """Gives unchanged invalid tags their old asks, even if a new release reads them otherwise."""
    for old in before:
        if old.suffix == tag_set.suffix and old.errors and tag_set.errors:
            asks = tuple(dict.fromkeys((*tag_set.asks, *old.asks)))
            return replace(tag_set, selector=tag_set.selector or old.selector, asks=asks)
    return tag_set


def _pin(
    key: str, old: Pin, reading: Reading | None, applied: AppliedFiles, *, is_known: bool
) -> Pin:
    files = sorted(applied.files_naming(key))
    if not files:
        # A doubt outlives the mapping, so that taking that out and putting it back ends no hold.
        doubted = reading and is_known and (old.late or old.id != reading.identity.id)
        return old if doubted else NO_PIN
    if reading is None or old.id:
        return old or Pin("", files[0])
    identity, times = reading.identity, dict(applied.applied_at)
    bare = set(applied.sources_by_bare_name(key).values())
    named = max((times[file] for file in bare), default=None) if bare <= times.keys() else None
    unseen = named and reading.time and reading.time - named > _FIRST_LOOK_WITHIN
    late = bool(bare and (old or unseen or identity.is_newer_than(named)))
    return Pin(identity.id, files[0], late and "/" in identity.path_and_name)


def is_unread(key: str, principal: Principal | None, applied: AppliedFiles) -> bool:
    """Whether a request names a principal that has not been read, or a file an unpinned one."""
    if principal is None and key in applied.requests.principals:
        return True
    return not is_foreign(key) and key in applied.mappings and not (principal and principal.pin)


def claimants(
    keys: Iterable[ResourceKey], records: Iterable[Record], applied: AppliedFiles
) -> set[str]:
    """Returns the keys of those known to ask for these resources. The empty key is the cluster."""
    by_file = {key for wanted in keys for key in applied.by_subject.get(wanted.name, ())}
    recorded = (grant for record in records for grant in (*record.grants, *record.dormant))
    return {""} | by_file | {grant.principal for grant in recorded}
