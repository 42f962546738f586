"""What an association should be, and what it rests on."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.trust.rules import pod_remedy, verdict_on, why_not_editable, with_trust_caveat
from eksid_core.kinds.trust.spec import PodTrust
from eksid_core.model.asks import Irsa, PodIdentity
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.principals import is_foreign
from eksid_core.model.reasons import NOT_PASSABLE, Reason
from eksid_core.model.text import matches_any
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Record, Step
from eksid_core.planning.rules import Asked, Records, Rules, awaiting
from eksid_core.planning.world import World


class Associations(Rules[Association]):
    """Gives each service account to one role, by the precedence of the sources that ask."""

    name = "association"
    title = "association"
    asks = ("pod-identity",)
    gives_access = True
    refuses_duplicates = True
    deleted_by_name = False

    def obstacle(self, grant: Grant, world: World) -> Grant | None:
        if is_foreign(grant.principal):
            text = "EKS takes only a role of the cluster's own account."
            fix = "Map a local role, and give this one as its targetRoleArn."
            return grant.marked("invalid", Reason("foreign-role", text, fix))
        verdict = verdict_on(grant.ask, world.principals[grant.principal].trust, world)
        if not matches_any(world.settings.passable_roles, grant.arn):
            passable = ", ".join(world.settings.passable_roles)
            text = f"The role is outside the stack's PassableRoles ({passable})."
            reason = Reason(NOT_PASSABLE, text, "Add it to that parameter.")
            return replace(grant.refused("blocked", reason), needs_permission=not verdict.refuses)
        if not verdict.refuses:
            return None
        if verdict.denied or why_not_editable(grant, world.settings):
            return grant.marked("blocked", verdict.refusal(pod_remedy(grant.ask, verdict)))
        if grant.state == "blocked":  # by the refusal of our statement
            return grant
        return awaiting(grant, "eksid's trust statement to reach IAM", world)

    def rests_on(self, grant: Grant, applied: AppliedFiles) -> Iterable[Grant]:
        return [trust_for(grant)]

    def expand(self, grant: Grant, world: World) -> Iterator[Grant]:
        yield with_trust_caveat(grant, world)
        if needs_our_statement(grant, world):
            yield trust_for(grant)

    def add_cluster_wide(
        self, asked: Asked, records: Records, world: World, *, whole: bool
    ) -> None:
        irsa = _irsa_by_subject(asked, records, world)
        for key, grants in asked.items():
            if key.kind == self.name:
                free = (_behind_irsa(g, irsa.get(key.name, ()), records.get(key)) for g in grants)
                asked[key] = [_behind_trust(grant, records, world) for grant in free]

    def pods_of(self, name: str) -> tuple[str, str]:
        return name, ""

    def merge(self, grants: Sequence[Grant]) -> Association:
        return _spec(min(self.tied(grants), key=lambda grant: (grant.arn, grant.source)))

    def tied(self, grants: Sequence[Grant]) -> list[Grant]:
        first = min((grant.precedence for grant in grants), default=None)
        return [grant for grant in grants if grant.precedence == first]

    def gives(self, spec: Association, grant: Grant) -> bool:
        return spec.role_arn == grant.arn

    def steps(
        self, name: str, have: Association | None, want: Association, asked: Sequence[Grant]
    ) -> list[Step]:
        if have is None:
            return [Step("create", f"create association {name}: {self.describe(want)}", binds=True)]
        if have == want:
            return []
        text = f"update association {name}: {self.describe(have)} -> {self.describe(want)}"
        entitled = any(grant.arn == have.role_arn for grant in asked)
        return [Step("update", text, binds=True, or_delete=not entitled)]

    def principals_of(self, grant: Grant) -> Iterable[str]:
        return filter(None, [grant.arn, _spec(grant).target_role_arn])

    def principal_of(self, name: str, spec: Association) -> str:
        return spec.role_arn

    def principals_in(self, name: str, spec: Association) -> Iterable[str]:
        return filter(None, [spec.role_arn, spec.target_role_arn])

    def describe(self, spec: Association) -> str:
        parts = [spec.role_arn]
        if spec.target_role_arn:
            parts.append(f"target {spec.target_role_arn}")
        if spec.disable_session_tags:
            parts.append("no session tags")
        if spec.policy:
            parts.append(f"session policy {spec.policy}")
        if spec.workload_identity:
            parts.append(f"workload identity {spec.workload_identity}")
        return ", ".join(parts)


def trust_for(grant: Grant) -> Grant:
    """Returns the grant of the trust statement that an association needs."""
    assert isinstance(grant.ask, PodIdentity)
    return replace(grant, ask=PodTrust(grant.ask.subject, not grant.ask.disable_session_tags))


def needs_our_statement(grant: Grant, world: World) -> bool:
    """Whether the role's own trust statements are not enough, and eksid may add one."""
    principal = world.principals.get(grant.principal)
    if principal is None or why_not_editable(grant, world.settings):
        return False
    return verdict_on(grant.ask, principal.trust, world, without_ours=True).lacks_allow


def _irsa_by_subject(asked: Asked, records: Records, world: World) -> dict[str, list[Grant]]:
    """Returns the IRSA grants that have a claim to each service account, among those in scope."""
    found: dict[str, list[Grant]] = {}
    for key in sorted(asked.keys() & (records.keys() | world.unreadable.records)):
        for grant in asked[key]:
            claims = grant.wanted or (grant.placed and not grant.ending)
            if isinstance(grant.ask, Irsa) and claims and not is_foreign(grant.principal):
                found.setdefault(grant.ask.subject, []).append(grant)
    return found


def _behind_irsa(grant: Grant, irsa: Iterable[Grant], record: Record | None) -> Grant:
    """Refuses a request's association if another role has a better claim to the pods, by IRSA.

    A pod with both gets Pod Identity. Between two requests, an association that is there stays.
    """
    if not (grant.from_request and grant.wanted):
        return grant
    holds = record and any(old.id == grant.id and old.in_force for old in record.grants)
    for rival in irsa:
        if rival.arn != grant.arn and not (holds and rival.from_request):
            text = (
                f"{rival.source} gives {grant.ask.subject} to {rival.arn} by IRSA, which this "
                "would override."
            )
            reason = Reason("outranked", text, "Remove one of the two.")
            return replace(grant.refused("conflict", reason), hold="")
    return grant


def _behind_trust(grant: Grant, records: Records, world: World) -> Grant:
    """Blocks an association whose trust statement AWS has refused."""
    waiting = grant.wanted and grant.state == "pending"
    record = records.get(world.rules.key_of(trust_for(grant))) if waiting else None
    if not (record and record.refusal):
        return grant
    if not verdict_on(grant.ask, world.principals[grant.principal].trust, world).refuses:
        return grant
    text = f"eksid cannot add its trust statement. {record.refusal.reason}"
    return grant.marked("blocked", Reason("trust-not-written", text))


def _spec(grant: Grant) -> Association:
    ask = grant.ask
    assert isinstance(ask, PodIdentity)
    return Association(grant.arn, ask.target_role_arn, ask.disable_session_tags, ask.policy)
