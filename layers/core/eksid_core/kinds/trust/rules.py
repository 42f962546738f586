"""Decides what service accounts need of roles' trust policies."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from eksid_core.kinds.provider.rules import NO_ISSUER
from eksid_core.kinds.trust.spec import PodTrust, TrustStatement
from eksid_core.model.asks import Ask, Irsa, PodIdentity, Setting
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.principals import is_foreign
from eksid_core.model.reasons import NO_REASON, NOT_REVOKED, Reason
from eksid_core.model.settings import Settings
from eksid_core.model.text import matches_any
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Live, Record, Step
from eksid_core.planning.rules import Asked, Records, Rules
from eksid_core.planning.trust import statements as trust
from eksid_core.planning.trust.verdicts import (
    Verdict,
    evaluate,
    evaluate_association,
    irsa_request,
    pod_request,
)
from eksid_core.planning.world import World

PODS = "pods"
# One grant for the whole cluster, so that the provider has not one for each of its users.
FOR_IRSA = Grant("irsa", Setting("oidc-provider"))
_GOES_LAST = Reason("waiting", "Kept until eksid's trust statements are gone.")


def parts_of(name: str) -> tuple[str, str, str]:
    """Splits a name into the role's key, the issuer or `PODS`, and the service account."""
    role, issuer, subject = name.split("#")
    return role, issuer, subject


def role_not_editable(arn: str, settings: Settings) -> str | None:
    """Returns why the stack may not edit this role's trust policy, if it may not."""
    if not settings.manage_trust:
        return "the stack's ManageTrustPolicies is false"
    if not matches_any(settings.passable_roles, arn):
        return "the role is outside the stack's PassableRoles"
    return None


def why_not_editable(grant: Grant, settings: Settings) -> str | None:
    """Returns why eksid may not write a trust statement for the grant, if it may not."""
    unasked = grant.guarded and not grant.edit_trust
    guardrail = "the guardrail does not say editTrust: true" if unasked else None
    return role_not_editable(grant.arn, settings) or guardrail


def verdict_on(
    ask: Ask, policy: str, world: World, *, without_ours: bool = False, at: datetime | None = None
) -> Verdict:
    """Returns what a role's trust policy says to the service account that `ask` is for."""
    cluster, settings = world.cluster, world.settings
    without = world.installation if without_ours else ""
    if isinstance(ask, Irsa):
        return evaluate(
            policy, irsa_request(cluster.provider_arn, ask.subject, at=at), without=without
        )
    # An account that is listed by hand may belong to another organization.
    organization = "" if cluster.id.account in settings.listed_accounts else settings.organization
    request = pod_request(
        cluster, ask.subject, session_tags=_has_session_tags(ask), organization=organization
    )
    return evaluate_association(policy, request, without=without)


def pod_remedy(ask: Ask, verdict: Verdict) -> str:
    """Returns the fix for a trust policy that refuses an association."""
    share = trust.Share("", ask.subject, session_tags=_has_session_tags(ask))
    (statement,) = trust.our_statements([share], "")
    del statement["Sid"]
    return verdict.remedy(statement)


def with_trust_caveat(grant: Grant, world: World) -> Grant:
    """Adds a warning to the grant if its role's trust is too wide, or cannot be judged."""
    principal = world.principals.get(grant.principal)
    if principal is None or grant.reason:
        return grant
    return replace(grant, reason=verdict_on(grant.ask, principal.trust, world).caveat)


def _has_session_tags(ask: Ask) -> bool:
    if isinstance(ask, PodIdentity):
        return not ask.disable_session_tags
    return not isinstance(ask, PodTrust) or ask.session_tags


class Trusts(Rules[TrustStatement]):
    """The rules for trust statements: one resource for each role, issuer and service account."""

    name = "trust"
    title = "trust statement"
    asks = ("irsa", "trust")
    on_self_managed = True
    outlives_cluster = True
    adoptable = False
    in_principal = True

    def resource_name(self, grant: Grant, issuer: str | None) -> str:
        via = (issuer or "").removeprefix("https://") if isinstance(grant.ask, Irsa) else PODS
        return f"{grant.principal}#{via}#{grant.ask.subject}"

    def obstacle(self, grant: Grant, world: World) -> Grant | None:
        if isinstance(grant.ask, Irsa):
            if is_foreign(grant.principal):
                text = "eksid sets IRSA up only for roles of the cluster's own account."
                return grant.marked("invalid", Reason("foreign-role", text, "Name one."))
            if not world.cluster.issuer:
                return grant.marked("pending", NO_ISSUER)
            if why := why_not_editable(grant, world.settings):
                return _checked(grant, why, world)
        verdict = verdict_on(grant.ask, world.principals[grant.principal].trust, world)
        return grant.marked("blocked", verdict.refusal(verdict.fix)) if verdict.denied else None

    def pods_of(self, name: str) -> tuple[str, str]:
        role, via, subject = parts_of(name)
        return ("", "") if via == PODS else (subject, role)

    def rests_on(self, grant: Grant, applied: AppliedFiles) -> Iterable[Grant]:
        return [FOR_IRSA] if isinstance(grant.ask, Irsa) else []

    def expand(self, grant: Grant, world: World) -> Iterator[Grant]:
        yield with_trust_caveat(grant, world)

    def add_cluster_wide(
        self, asked: Asked, records: Records, world: World, *, whole: bool
    ) -> None:
        """Asks for the cluster's OIDC provider while any IRSA grant needs it."""
        provider = world.rules.key_of(FOR_IRSA, world.cluster.issuer)
        ours = {key: record for key, record in records.items() if key.kind == self.name}
        in_use = any(
            _uses_provider(record, asked.get(key, ()), world) for key, record in ours.items()
        )
        before = records[provider].grants if provider in records else ()
        # Only a whole pass sees every record, so only it can say that none is left.
        old = next((grant for grant in before if grant.id == FOR_IRSA.id), None)
        maybe_needed = not whole and old is not None and not (old.hold or old.ending)
        if not (in_use or maybe_needed):
            return
        today = [grant for key in ours for grant in asked.get(key, ())]
        grants = [*today, *(grant for record in ours.values() for grant in record.grants)]
        grant = replace(FOR_IRSA, serves=_served(() if whole else before, grants))
        if maybe_needed or any(g.wanted and isinstance(g.ask, Irsa) for g in today):
            asked[provider].append(grant)
        elif old and old.placed:  # it only waits for the statements to go, so is not made again
            asked[provider].append(grant.marked("pending", _GOES_LAST).left_from(old, world.now))

    def needs_whole_pass(self, old: Record, new: Record) -> bool:
        """Whether a refusal has come or gone, which blocks or frees the association."""
        return parts_of(old.key.name)[1] == PODS and bool(old.refusal) != bool(new.refusal)

    def stops_sharing(self, old: Record, new: Record) -> bool:
        if parts_of(old.key.name)[1] == PODS:
            return False
        return (old.claim is not None and new.claim is None) or bool(_allowed(old) - _allowed(new))

    def uses_shared(self, record: Record, world: World) -> bool:
        return _uses_provider(record, record.grants, world)

    def switched_off(self, settings: Settings) -> str | None:
        return None if settings.manage_trust else "ManageTrustPolicies is false"

    def outdated(self, name: str, seen: Live, world: World) -> bool:
        principal = world.principals.get(parts_of(name)[0])
        return principal is not None and trust.fingerprint(principal.trust) != seen.ref

    def given_by_others(self, name: str, grant: Grant, world: World) -> bool:
        """Whether the role's own statements admit an IRSA grant's pods, given a provider."""
        cluster, principal = world.cluster, world.principals.get(grant.principal)
        if not (isinstance(grant.ask, Irsa) and principal and principal.has_id(grant.principal_id)):
            return False
        if cluster.gone or name != self.resource_name(grant, cluster.issuer):
            return False  # nothing issues such tokens any more
        request = irsa_request(cluster.provider_arn, grant.ask.subject, at=world.now)
        return not evaluate(principal.trust, request, without=world.installation).refuses

    def merge(self, grants: Sequence[Grant]) -> TrustStatement:
        return TrustStatement(all(_has_session_tags(grant.ask) for grant in grants))

    def satisfies(self, spec: TrustStatement, grant: Grant) -> bool:
        return spec.intact and (not spec.session_tags or self.merge([grant]).session_tags)

    def steps(
        self, name: str, have: TrustStatement | None, want: TrustStatement, asked: Sequence[Grant]
    ) -> list[Step]:
        if have == want:
            return []
        if have is None:
            return [Step("create", f"create {self.named(name)}", binds=True)]
        return [Step("update", f"rewrite {self.named(name)}", binds=True)]

    def named(self, name: str) -> str:
        role, via, subject = parts_of(name)
        return f"{'Pod Identity' if via == PODS else 'IRSA'} trust for {subject} in {role}"

    def deletion(self, name: str) -> Step:
        unless = ", unless another cluster needs it" if parts_of(name)[1] == PODS else ""
        return Step("delete", f"delete {self.named(name)}{unless}")

    def foresee(self, name: str, world: World, *, exists: bool) -> World:
        """Returns the world with the Pod Identity statement added or removed.

        It counts as removed even if another cluster still needs it.
        """
        role, via, subject = parts_of(name)
        principal, installation = world.principals.get(role), world.installation
        if via != PODS or principal is None or not principal.trust:
            return world
        if exists:
            (ours,) = trust.our_statements([trust.Share("", subject)], installation)
            # The name does not say whether the association sends session tags, so this admits both.
            ours["Condition"] = {"StringEqualsIfExists": ours["Condition"]["StringEquals"]}
            kept = [*trust.statements(principal.trust), ours]
            policy = json.dumps(json.loads(principal.trust) | {"Statement": kept})
        else:
            policy = trust.without_share(principal.trust, trust.Share("", subject), installation)
        return replace(
            world, principals={**world.principals, role: replace(principal, trust=policy)}
        )

    def describe(self, spec: TrustStatement) -> str:
        return "as it should be" if spec.intact else "edited or missing"


def _uses_provider(record: Record, grants: Iterable[Grant], world: World) -> bool:
    if parts_of(record.key.name)[1] != (world.cluster.issuer or "").removeprefix("https://"):
        return False
    removable = record.claim is not None and world.settings.manage_trust
    return removable or any(grant.wanted for grant in grants)


def _served(provider: Iterable[Grant], trusts: Iterable[Grant]) -> tuple[str, ...]:
    """Returns the roles with an IRSA grant since the last whole pass. They keep no provider."""
    irsa = [g for g in trusts if isinstance(g.ask, Irsa) and (g.wanted or g.placed)]
    return tuple(
        sorted({role for g in provider for role in g.serves} | {g.principal for g in irsa})
    )


def _allowed(record: Record) -> set[tuple[str, ...]]:
    return {
        grant.id
        for grant in record.grants
        if (grant.placed or grant.state not in ("denied", "invalid"))
        and grant.reason.code != NOT_REVOKED
    }


def _checked(grant: Grant, why: str, world: World) -> Grant:
    """Returns an IRSA grant in the state that its role's trust gives it, with no edit."""
    # If the right to edit has been withdrawn, what was added under it goes.
    withdrawn = world.settings.manage_trust
    grant = grant.refused("pending", NO_REASON) if withdrawn else grant
    policy, provider = world.principals[grant.principal].trust, world.cluster.provider_arn
    statement = trust.irsa_statement(provider, [grant.ask.subject], until=grant.expires)

    def verdict_at(time: datetime) -> Verdict:
        request = irsa_request(provider, grant.ask.subject, at=time)
        return evaluate(policy, request, without=world.installation if withdrawn else "")

    verdict = verdict_at(world.now)
    if verdict.refuses:
        unedited = "" if verdict.denied else f"eksid does not edit the policy, since {why}."
        return grant.marked("blocked", verdict.refusal(verdict.remedy(statement), unedited))
    grant = replace(grant, placement=replace(grant.placement, state="there"))
    if grant.expires and not verdict_at(grant.expires + timedelta(seconds=1)).refuses:
        text = f"The role's trust would outlast the expiry, and eksid cannot edit it, since {why}."
        fix = f"Let eksid edit it, or admit the pods by this alone: {json.dumps(statement)}"
        return grant.marked("blocked", Reason("trust-outlasts", text, fix))
    text = f"{verdict.caveat} eksid cannot revoke the role's trust, since {why}."
    return grant.marked("active", Reason("trust-not-managed", text.strip()))
