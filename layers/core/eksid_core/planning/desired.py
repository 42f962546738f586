"""Works out the desired state: each resource's grants, and what they add up to."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, Self

from eksid_core.model.keys import ResourceKey
from eksid_core.model.reasons import Reason
from eksid_core.planning.endings import without_gains
from eksid_core.planning.grants import ABSENT, Grant
from eksid_core.planning.mappings import grants_of
from eksid_core.planning.pauses import Pause, pause_of, while_paused, with_unrecorded
from eksid_core.planning.questions import Answers
from eksid_core.planning.resources import Record, Spec
from eksid_core.planning.revocations import unless_withdrawn
from eksid_core.planning.rules import Asked, Records, Rules
from eksid_core.planning.world import World

TIED = "tied"


@dataclass(frozen=True)
class DesiredResource:
    """One resource as it should be, with every grant that asks for it."""

    rules: Rules[Any]  # of its kind
    record: Record  # as it stands
    grants: tuple[Grant, ...] = ()
    want: Spec | None = None
    pause: Pause | None = None  # why only expiry and revocations act
    # Those with a right to the resource, whether or not they won it.
    entitled: tuple[Grant, ...] = ()
    # For someone else's resource that is due to go: whether it goes in this pass, or cannot.
    eviction: Literal["now", "last-admin"] | None = None

    @property
    def key(self) -> ResourceKey:
        return self.record.key

    @property
    def paused(self) -> bool:
        return self.pause is not None

    @property
    def wanted(self) -> list[Grant]:
        """Returns the grants that count towards the resource."""
        return [grant for grant in self.grants if grant.wanted]

    @property
    def unwritable(self) -> list[Grant]:
        """Returns the grants that the stack may not make. Someone else's resource may do."""
        return [grant for grant in self.grants if grant.needs_permission]

    @property
    def leaving(self) -> list[Grant]:
        """Returns the recorded grants that must be removed from the resource."""
        # Without a claim, a grant can be placed by something that eksid only checks.
        staying = {g.id for g in self.grants if g.wanted or (g.placed and not self.record.claim)}
        return [grant for grant in self.record.grants if grant.placed and grant.id not in staying]

    @property
    def lingers(self) -> bool:
        """Whether a grant is ending that rests on something which eksid cannot remove."""
        return self.record.claim is None and bool(self.leaving)


@dataclass(frozen=True)
class Draft:
    """What the inputs ask of one cluster. `holds` checks it, and may amend it."""

    world: World
    records: Records
    asked: Mapping[ResourceKey, list[Grant]]
    scope: list[ResourceKey]
    whole: bool
    answers: Answers
    paused: Mapping[ResourceKey, DesiredResource] = field(default_factory=dict)

    def amended(self, grants: Iterable[tuple[ResourceKey, Grant]]) -> Self:
        """Returns a draft in which these grants replace those with the same ids."""
        asked = dict(self.asked)
        for key, grant in grants:
            asked[key] = [old for old in asked.get(key, ()) if old.id != grant.id] + [grant]
        return replace(self, asked=asked)

    @cached_property
    def resources(self) -> list[DesiredResource]:
        """Returns the resources in scope, with obstacles applied and rivals settled."""
        world, skipped = self.world, self.world.unreadable.records
        if pause_of(world):
            return list(self.paused.values())
        asked: Asked = defaultdict(list, {key: list(grants) for key, grants in self.asked.items()})
        for kind in world.rules:
            kind.add_cluster_wide(asked, self.records, world, whole=self.whole and not skipped)
        keys = sorted((asked.keys() | self.records.keys()) - skipped) if self.whole else self.scope
        return [self.paused.get(key) or self._merged(key, asked[key]) for key in keys]

    def _merged(self, key: ResourceKey, asked: list[Grant]) -> DesiredResource:
        world, kind = self.world, self.world.rules.of(key)
        record = self.records.get(key) or Record(key, world.cluster.created)
        placed = _with_placements([unless_withdrawn(grant, world) for grant in asked], record)
        grants = [_past_obstacles(grant, record, world) for grant in placed]
        entitled = tuple(grant for grant in grants if grant.wanted)
        rivals = _without_outsiders(entitled, record, kind, self.answers.holders.get(key, set()))
        if any(g.ending and g.state != "invalid" and not kind.excludes_others(g) for g in rivals):
            rivals = [g for g in rivals if g.ending or not kind.excludes_others(g)]  # a hold wins
        if entitled and not rivals:
            grants = [_tied(g, kind.tied(entitled)) if g.wanted else g for g in grants]
        if not rivals:
            return DesiredResource(kind, record, tuple(grants))
        want = kind.merge(rivals)
        for index, grant in enumerate(grants):
            if grant.wanted and not kind.satisfies(want, grant):
                grants[index] = _lost(grant, kind, want, rivals)
        return DesiredResource(kind, record, tuple(grants), want, entitled=entitled)


def draft_of(
    world: World,
    stored: Records,
    principals: Iterable[str],
    keys: Set[ResourceKey] | None,
    answers: Answers,
) -> Draft:
    """Drafts the resources with `keys`, or the whole cluster's. `principals` may want them."""
    asked: Asked = defaultdict(list)
    for principal in () if world.cluster.gone else sorted(principals):
        for grant in grants_of(principal, world):
            asked[world.rules.key_of(grant, world.cluster.issuer)].append(grant)
    named = asked.keys() | stored.keys() if keys is None else keys
    scope = sorted({*named} - world.unreadable.records)
    records = {key: _current(record, world) for key, record in stored.items()}
    records |= {key: Record(key, world.cluster.created) for key in scope if key not in records}
    paused, everywhere = {}, pause_of(world)
    for key in scope:
        if pause := everywhere or _pause_for_unreadable(records[key], world):
            paused[key] = _paused(records[key], asked[key], pause, world)
            asked[key] = list(paused[key].grants)
        else:
            asked[key] = without_gains(asked[key], records[key], world.now)
    return Draft(world, records, asked, scope, keys is None, answers, paused)


def _pause_for_unreadable(record: Record, world: World) -> Pause | None:
    sources = dict(world.applied.overrides.unreadable)
    unknown = (
        world.unreadable.principals.get(grant.principal) or sources.get(grant.source)
        for grant in record.grants
        if grant.placed or grant.state == "held"
    )
    return next((("blocked", reason) for reason in unknown if reason), None)


def _current(record: Record, world: World) -> Record:
    """Returns the record as it applies to today's cluster.

    If the cluster was deleted or replaced, only eksid's resources in IAM and S3 remain.
    """
    cluster, kind = world.cluster, world.rules.of(record.key)
    if kind.retired(world.settings):
        return Record(record.key, cluster.created)
    if record.cluster_created == cluster.created and not cluster.gone:
        return record
    if kind.outlives_cluster and (record.claim or record.orphan):
        return replace(record, grants=tuple(replace(g, wanted=False) for g in record.grants))
    return Record(record.key, cluster.created)


def _with_placements(grants: list[Grant], record: Record) -> list[Grant]:
    """Gives each wanted grant its place on our resource, even if its mapping has moved."""
    placed = [grant for grant in record.grants if grant.placed and record.claim]
    by_id, by_access = {g.id: g for g in placed}, {g.access: g for g in placed}

    def placing(grant: Grant) -> Grant:
        if grant.ending:
            return grant
        old = by_id.get(grant.id) or by_access.get(grant.access) if grant.wanted else None
        return replace(
            grant, placement=replace(old.placement, ending_since=None) if old else ABSENT
        )

    return [placing(grant) for _, grant in sorted({g.id: g for g in grants}.items())]


def _past_obstacles(grant: Grant, record: Record, world: World) -> Grant:
    if not grant.wanted or grant.state == "held":
        return grant
    ours = grant if record.claim else replace(grant, placement=ABSENT)
    if (stopped := world.rules.of(record.key).obstacle(ours, world)) is None:
        return grant
    # A lapsed prerequisite is no reason to take a resource away: it works again once fixed.
    stopped = replace(stopped, wanted=stopped.wanted and ours.placed)
    return replace(grant, wanted=stopped.wanted) if grant.ending and stopped.placed else stopped


def _without_outsiders(
    entitled: tuple[Grant, ...], record: Record, kind: Rules[Any], elsewhere: Set[str]
) -> list[Grant]:
    """Breaks a tie between principals for one who holds the resource, here or on other clusters.

    Returns no grants if that cannot be told, since a name must not decide who gets access.
    """
    tied = kind.tied(entitled)
    arns = {grant.arn for grant in tied}
    if len(arns) < 2:
        return list(entitled)
    shown = {kind.principal_of(record.key.name, record.seen.spec)} if record.seen else set()
    here = {grant.arn for grant in tied if grant.placed}
    holders = here & shown or here or arns & shown or arns & elsewhere
    if len(holders) > 1 and not here:
        return []
    return [grant for grant in tied if grant.arn in holders]


def _tied(grant: Grant, tied: list[Grant]) -> Grant:
    who = " and ".join(sorted({rival.arn for rival in tied}))
    text = f"{who} have an equal claim to {grant.ask.subject}, and neither is its only holder."
    fix = "Remove all the requests but one. A file's mapping beats any tag."
    return grant.refused("conflict", Reason(TIED, text, fix))


def _lost(grant: Grant, kind: Rules[Any], want: Spec, rivals: Iterable[Grant]) -> Grant:
    winner = min(
        (g for g in rivals if kind.satisfies(want, g)),
        key=lambda g: (not kind.excludes_others(g), g.ask.kind != grant.ask.kind, g.precedence),
    )
    if winner.ask.kind != grant.ask.kind:
        rule = kind.excludes_others(winner) or "its removal is held"
    elif winner.precedence < grant.precedence:
        rule = f"{winner.precedence[1]} beats {grant.precedence[1]}"
    elif winner.arn == grant.arn:
        rule = "the first source by name wins"
    else:
        rule = "the role that holds it here, or else on other clusters, keeps it"
    reason = Reason(
        "outranked",
        f"{winner.source} gives {winner.ask.subject} to {winner.arn}, and {rule}.",
        "Remove one of the two.",
    )
    return replace(grant.refused("conflict", reason), hold="")


def _paused(record: Record, asked: list[Grant], pause: Pause, world: World) -> DesiredResource:
    record = with_unrecorded(record, asked, world)
    kind, grants = world.rules.of(record.key), while_paused(record, asked, pause, world)
    wanted = tuple(grant for grant in grants if grant.wanted)
    want = kind.merge(wanted) if wanted else None
    return DesiredResource(kind, record, grants, want, pause, entitled=wanted)
