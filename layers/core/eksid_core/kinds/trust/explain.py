"""The links of an IRSA grant: the role's trust, and the cluster's OIDC provider."""

import shlex
from collections.abc import Iterator
from dataclasses import replace

from eksid_core.kinds.explanation import (
    Case,
    KindLinks,
    Link,
    broken,
    ok,
    pods_advice,
    trusted,
    wait_for,
)
from eksid_core.kinds.provider.spec import Provider
from eksid_core.kinds.trust.rules import FOR_IRSA, verdict_on
from eksid_core.model.commands import command
from eksid_core.model.reasons import Reason
from eksid_core.planning.trust.statements import ANNOTATION, AUDIENCE, token_subject


def _trust(case: Case) -> Link | None:
    if stopped := case.obstacle_link("trust"):
        return stopped
    checked, policy = case.obstacle, case.reading.trust if case.reading else ""
    without_ours = case.needs_no_resource and case.world.settings.manage_trust
    world = case.world
    verdict = verdict_on(case.grant.ask, policy, world, without_ours=without_ours, at=world.now)
    if checked is None:  # eksid may write the trust, and the resource link speaks for that
        return trusted(verdict) if verdict.caveat else None
    text = str(checked.reason) if verdict.caveat else f"{verdict.text} {checked.reason}"
    return replace(trusted(verdict), text=text, state="active")


def _provider(case: Case) -> Link:
    cluster = case.world.cluster
    key = case.world.rules.key_of(FOR_IRSA, cluster.issuer)
    live = case.facts.live(key)
    spec = live.spec if live and isinstance(live.spec, Provider) else None
    if spec and AUDIENCE in spec.client_ids:
        return ok("provider", f"IAM has the cluster's OIDC provider, for {AUDIENCE}.")
    if spec:
        text = f"The cluster's OIDC provider lacks the audience {AUDIENCE}."
        command = (
            "aws iam add-client-id-to-open-id-connect-provider "
            f"--open-id-connect-provider-arn {shlex.quote(cluster.provider_arn)} "
            f"--client-id {AUDIENCE}"
        )
        return broken("provider", Reason("provider-lacks-audience", text, f"Run `{command}`."))
    text = "IAM has no OIDC provider for the cluster."
    if off := case.world.rules.of(key).switched_off(case.world.settings):
        command = (
            f"aws iam create-open-id-connect-provider --url {shlex.quote(cluster.issuer or '')} "
            f"--client-id-list {AUDIENCE}"
        )
        return broken(
            "provider", Reason("no-provider", f"{text} The stack's {off}.", f"Run `{command}`.")
        )
    why = next((f" {g.reason}" for g in case.facts.recorded(key) if g.reason), "")
    return broken("provider", Reason("no-provider", text + why, wait_for(case.grant)))


def _advice(case: Case) -> Iterator[str]:
    sub = token_subject(case.grant.ask.subject)
    yield f"The pod's token must have sub {sub} and aud {AUDIENCE}."
    yield pods_advice(case)
    if case.world.cluster.id.self_managed:
        yield (
            "If a new pod has none, suspect: no pod identity webhook; API server flags or a "
            f"signing key that differ from what `{command('issuer')}` prints."
        )


LINKS = KindLinks(
    before=(_trust,),
    after=(_provider,),
    advice=_advice,
    annotation=lambda grant: (ANNOTATION, grant.arn),
)
