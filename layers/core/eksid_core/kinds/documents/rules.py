"""What the documents should be, and their order with the OIDC provider."""

import json
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from eksid_core.kinds.documents.issuer import documents
from eksid_core.kinds.documents.spec import Documents, Issuer
from eksid_core.model.asks import Setting
from eksid_core.model.clusters import Cluster
from eksid_core.model.keys import ResourceKey
from eksid_core.model.reasons import Reason
from eksid_core.model.settings import Settings
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Record, Step
from eksid_core.planning.rules import Asked, Records, Rules, awaiting
from eksid_core.planning.world import World

_PROVIDER = Setting("oidc-provider")


class IssuerDocuments(Rules[Documents]):
    """Wants an issuer's documents and an OIDC provider for each self-managed cluster."""

    name = "documents"
    title = "issuer documents"
    asks = ("issuer",)
    on_self_managed = True
    outlives_cluster = True
    takes_tags = False
    adoptable = False

    def resource_name(self, grant: Grant, issuer: str | None) -> str:
        return ""

    def cluster_grants(self, world: World) -> Iterable[Grant]:
        cluster = world.cluster
        if not (cluster.id.self_managed and cluster.id.name in world.applied.self_managed):
            return []
        file, declared = world.applied.self_managed[cluster.id.name]
        asks = (Issuer(cluster.issuer or "", declared.jwks), _PROVIDER)
        return [Grant(f"file/{file}", ask) for ask in asks]

    def prerequisites(self, cluster: Cluster) -> Iterable[ResourceKey]:
        return [ResourceKey.of(self.name)] if cluster.id.self_managed else []

    def add_cluster_wide(
        self, asked: Asked, records: Records, world: World, *, whole: bool
    ) -> None:
        """Makes the documents come before the provider and go after it, since IAM fetches them."""
        if not world.cluster.id.self_managed:
            return
        key = ResourceKey.of(self.name)
        provider = world.rules.key_of(Grant("", _PROVIDER), world.cluster.issuer)
        record = records.get(key)
        registered = provider in records and records[provider].claim is not None
        if not registered and not (record and _published(record)):
            what = "the issuer's documents to be published"
            asked[provider] = [
                replace(awaiting(g, what, world), wanted=False) for g in asked[provider]
            ]
        if record and registered and not asked[key]:
            reason = Reason("waiting", "Kept until the OIDC provider is gone.")
            kept = (
                g.marked("pending", reason).left_from(g, world.now)
                for g in record.grants
                if g.placed
            )
            asked[key] = [replace(grant, wanted=True) for grant in kept]

    def needs_whole_pass(self, old: Record, new: Record) -> bool:
        return _published(new) and not _published(old)

    def switched_off(self, settings: Settings) -> str | None:
        return None if settings.issuer_url else "SelfManagedClusters is false"

    def readable(self, settings: Settings) -> bool:
        return bool(settings.issuer_bucket)

    def merge(self, grants: Sequence[Grant]) -> Documents:
        ask = grants[0].ask
        assert isinstance(ask, Issuer)
        return documents(ask.url, ask.jwks)

    def steps(
        self, name: str, have: Documents | None, want: Documents, asked: Sequence[Grant]
    ) -> list[Step]:
        if have is None:
            return [Step("create", "publish the issuer documents")]
        return [] if have == want else [Step("update", "publish the issuer documents again")]

    def reduces(self, have: Documents, want: Documents) -> bool:
        with suppress(ValueError, KeyError, TypeError):  # half written, or edited by hand
            kept = json.loads(want.jwks)["keys"]
            return any(key not in kept for key in json.loads(have.jwks)["keys"])
        return False

    def describe(self, spec: Documents) -> str:
        return "other contents"


def _published(record: Record) -> bool:
    """Whether the documents are there as asked, and not half written or with other keys."""
    return any(grant.state in ("active", "external") for grant in record.grants)
