"""Decides whether access that eksid did not make is only recorded, or reported or removed."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import ClusterSetting
from eksid_core.model.principals import is_service_linked, key_of_arn
from eksid_core.model.reasons import Reason
from eksid_core.model.text import matches_any
from eksid_core.planning.admins import passing_admins
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.holds.hold import unapproved_id
from eksid_core.planning.questions import Answers
from eksid_core.planning.resources import Foreign, ForeignState, Live, Record, Step
from eksid_core.planning.world import World

FOREIGN = "foreign"  # the source of its rows and history, and the code of its plainest reason

# A resource that comes back this often is left, with an alarm, rather than removed in a loop.
MOST_REMOVALS = 3
REMOVALS_COUNT_FOR = timedelta(days=1)

_Verdict = tuple[ForeignState, Reason]
_FIX = "Delete it, ask for it in a mapping, or add its principal to allowForeign."
_QUIET: _Verdict = "quiet", Reason(FOREIGN, "")
_DUE: _Verdict = "due", Reason(FOREIGN, "foreignAccess: remove takes it away.")
_OLDER = Reason(
    "foreign-older",
    "It is older than foreignAccess: remove.",
    "Approve its removal, or add its principal to allowForeign.",
)
_RETURNS = Reason(
    "foreign-returns",
    f"eksid has removed it {MOST_REMOVALS} times in a day, and leaves it for now.",
    "`eksid history` says who keeps making it.",
)
_ADDED_TO = Reason(
    FOREIGN,
    "An AWS service needs it, so it stays, but it gives more than the service's own policies.",
    "Take away what was added, or add its principal to allowForeign.",
)
_LAST_ADMIN = Reason(
    "foreign-last-admin",
    "It stays, since the cluster has no other working administrator.",
    "Give a principal cluster-admin in a mapping.",
)


def judge(desired: DesiredResource, record: Record, world: World) -> Foreign | None:
    """Returns the state of `record.seen` as foreign access. None unless it is, or lately was."""
    kind, live = desired.rules, record.seen
    old = desired.record.foreign or Foreign("quiet")
    removals = tuple(time for time in old.removals if world.now - time < REMOVALS_COUNT_FOR)
    if not kind.gives_access or not live or record.claim or live.is_tagged_by(world.installation):
        return Foreign("quiet", removals=removals) if removals else None
    state, reason = _verdict(desired, live, world)
    hold = ""
    if state == "held" and old.hold in world.approvals:
        (state, reason), hold = _DUE, old.hold
    elif state == "held":
        # EKS and the table give the same time in different zones.
        hold = unapproved_id("foreign", world, world.cluster.id, world.cluster.created.timestamp())
    if state == "due" and len(removals) >= MOST_REMOVALS:
        state, reason = "reported", _RETURNS
    elif state == "due" and desired.eviction == "last-admin":
        state, reason = "reported", _LAST_ADMIN
    what = f"The {kind.named(desired.key.name)} is not eksid's: {kind.describe(live.spec)}."
    reason = replace(reason, text=f"{what} {reason.text}".strip())
    return Foreign(state, kind.principal_of(desired.key.name, live.spec), reason, hold, removals)


def _verdict(desired: DesiredResource, live: Live, world: World) -> _Verdict:
    kind, old = desired.rules, desired.record.foreign
    arn = kind.principal_of(desired.key.name, live.spec)
    if live.addon or is_service_linked(arn) or kind.why_never_adopted(live.spec):
        return _QUIET
    if _is_revoked(desired, live, world):
        return "due", Reason(FOREIGN, "Its principal is revoked.")
    if (theirs := kind.made_by_people(desired.key.name, live.spec)) is None:
        return _QUIET
    if world.unreadable.files and old and old.state != "quiet":
        return "reported", Reason(FOREIGN, "It stays while the files cannot be read.")
    if (mode := _mode(world)) is None or _is_allowed(arn, world):
        return _QUIET
    asked = [grant for grant in desired.grants if grant.state not in ("denied", "invalid")]
    if asked and not kind.reduces(theirs, kind.merge(asked)):
        return _QUIET
    if theirs != live.spec:
        return "reported", _ADDED_TO
    if asked:
        text = "A mapping asks for this resource, so it stays, but it gives more than is asked."
        return "reported", Reason(FOREIGN, text, "Delete it, and eksid makes its own.")
    if mode == "report":
        return "reported", Reason(FOREIGN, "", _FIX)
    if why := _why_it_stays(desired, live, arn, world):
        return "reported", Reason(FOREIGN, f"It stays, since {why}.", _FIX)
    since = world.cluster.removing_foreign_since or world.now
    return _DUE if live.created and live.created > since else ("held", _OLDER)


def _why_it_stays(desired: DesiredResource, live: Live, arn: str, world: World) -> str | None:
    """Returns what keeps `foreignAccess: remove` from removing the resource, if anything."""
    principal = world.principals.get(key_of_arn(arn, world.cluster.id.account))
    may_be_asking = (
        principal is not None
        and principal.identity is not None
        and any(tag_set.errors for tag_set in principal.tag_sets)
        and any(world.applied.guardrails_covering(principal.identity.path_and_name))
    )
    unreadable = bool(world.unreadable or world.applied.overrides.unreadable)
    obstacles = {
        "the stack's RemoveForeignAccess is false": not world.settings.remove_foreign,
        "the stack's Mode is report": not world.settings.enforcing,
        "eksid cannot read all that may ask for it": unreadable,
        "the cluster is frozen or not ready": desired.paused,
        "its role's tags do not parse, and may ask for it": may_be_asking,
        # It may be ours, from a table that was lost.
        "it has another installation's owner tag": bool(live.owner),
        # Some services write their role's ARN without its path.
        "it may be a service-linked role's": ":role/AWSServiceRoleFor" in arn,
    }
    return next((text for text, applies in obstacles.items() if applies), None)


def _is_revoked(desired: DesiredResource, live: Live, world: World) -> bool:
    arns = desired.rules.principals_in(desired.key.name, live.spec)
    return any(
        found and found.foreign for found in map(world.applied.overrides.revocation_of, arns)
    )


def _is_allowed(arn: str, world: World) -> bool:
    # A pattern with no account is about the cluster's own: anyone can name a role in theirs.
    local = arn.removeprefix(f"arn:{world.cluster.partition}:iam::{world.cluster.id.account}:")
    patterns = [
        pattern.lower() for setting in _settings(world) for pattern in setting.allow_foreign
    ]
    return matches_any(patterns, arn.lower()) or matches_any(patterns, local.lower())


def _settings(world: World) -> list[ClusterSetting]:
    return [
        setting
        for _, setting in world.applied.cluster_settings
        if setting.selector.matches(world.cluster)
    ]


def _mode(world: World) -> str | None:
    """Returns the cluster's `foreignAccess`. Where settings overlap, the stricter one holds."""
    modes = {setting.foreign_access for setting in _settings(world)}
    return next((mode for mode in ("remove", "report") if mode in modes), None)


def removal_start(world: World) -> datetime | None:
    """Returns since when the cluster's foreign access is being removed, if it is."""
    since, settings = world.cluster.removing_foreign_since, world.settings
    if world.unreadable.files:
        return since
    removing = _mode(world) == "remove" and settings.remove_foreign and settings.enforcing
    return (since or world.now) if removing else None


def with_evictions(
    resources: Sequence[DesiredResource], world: World, answers: Answers, *, complete: bool
) -> tuple[list[DesiredResource], frozenset[ResourceKey]]:
    """Marks the foreign resources that a whole pass removes. Only revocations need it `complete`.

    Also returns the administrators that are going, if it matters whether there is another.
    """
    due, admins = set(), set()
    for desired in resources:
        live, found = desired.record.seen, judge(desired, desired.record, world)
        if not (live and found and found.state == "due"):
            continue
        revoked = _is_revoked(desired, live, world)
        if revoked or complete:
            due.add(desired.key)
        if not revoked and complete and desired.rules.is_admin(live.spec):
            admins.add(desired.key)
    going = due | passing_admins(resources)
    # One that has no record yet may be foreign too, and must not displace the last.
    another = answers.another_admin and any(
        desired.record.seen and desired.rules.is_admin(desired.record.seen.spec)
        for desired in resources
        if desired.key not in going
    )
    kept = set() if another else admins
    marked = [
        replace(desired, eviction="last-admin" if desired.key in kept else "now")
        if desired.key in due
        else desired
        for desired in resources
    ]
    return marked, frozenset(going if admins else ())


def eviction_of(desired: DesiredResource, live: Live) -> Step | None:
    """Returns the step that removes a foreign resource, unless it has changed meanwhile."""
    if desired.eviction != "now" or live != desired.record.seen:
        return None
    step = desired.rules.deletion(desired.key.name)
    return replace(
        step, text=f"{step.text}, which is not eksid's ({desired.rules.describe(live.spec)})"
    )


def is_due(record: Record | None) -> bool:
    """Whether the record has foreign access that the next whole pass removes."""
    return record is not None and record.foreign is not None and record.foreign.state == "due"
