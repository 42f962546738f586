"""Decides what a cluster's OIDC provider should be."""

from collections.abc import Sequence

from eksid_core.kinds.provider.spec import Provider
from eksid_core.model.asks import Setting
from eksid_core.model.reasons import Reason
from eksid_core.model.settings import Settings
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Record, Step
from eksid_core.planning.rules import IN_USE, Rules
from eksid_core.planning.trust.statements import AUDIENCE
from eksid_core.planning.world import World

NO_ISSUER = Reason("waiting", "The cluster has no OIDC issuer yet.")


class Providers(Rules[Provider]):
    """The rules for OIDC providers.

    A provider's key is its issuer, so nothing asks for the old one of a recreated cluster.

    Its name is the issuer, so a recreated cluster's old provider is simply one that nobody wants.
    """

    name = "provider"
    title = "OIDC provider"
    asks = ("oidc-provider",)
    on_self_managed = True
    outlives_cluster = True

    def resource_name(self, grant: Grant, issuer: str | None) -> str:
        return (issuer or "").removeprefix("https://")

    def obstacle(self, grant: Grant, world: World) -> Grant | None:
        if world.cluster.issuer:
            return None
        return grant.marked("pending", NO_ISSUER)

    def switched_off(self, settings: Settings) -> str | None:
        return None if settings.manage_oidc_providers else "ManageOidcProviders is false"

    def needs_whole_pass(self, old: Record, new: Record) -> bool:
        """Whether the provider has gone, so that the issuer's documents can, or has just come.

        With a provider, IRSA that had ended on a role's own trust works again.
        """
        gone = old.claim is not None and new.claim is None
        return gone or (old.seen is None and new.seen is not None)

    def merge(self, grants: Sequence[Grant]) -> Provider:
        return Provider((AUDIENCE,))

    def satisfies(self, spec: Provider, grant: Grant) -> bool:
        return AUDIENCE in spec.client_ids

    def steps(
        self, name: str, have: Provider | None, want: Provider, asked: Sequence[Grant]
    ) -> list[Step]:
        if have is None:
            return [Step("create", f"create OIDC provider {name}")]
        # Other audiences stay: a workload may have been given one on purpose.
        if AUDIENCE not in have.client_ids:
            return [Step("update", f"add the audience {AUDIENCE} to OIDC provider {name}")]
        return []

    def shared_part(self, name: str, spec: Provider) -> Grant | None:
        return Grant(IN_USE, Setting("oidc-provider"))

    def describe(self, spec: Provider) -> str:
        return f"audiences {', '.join(spec.client_ids) or 'none'}"
