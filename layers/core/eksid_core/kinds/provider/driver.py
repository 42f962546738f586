"""Reads and writes a cluster's OIDC provider in IAM."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace

from eksid_core.adapters.aws import AwsFailure, translated
from eksid_core.adapters.events import Envelope
from eksid_core.adapters.iam import tags_of
from eksid_core.kinds.driver import Driver
from eksid_core.kinds.provider.spec import Provider
from eksid_core.model.clusters import ClusterId
from eksid_core.model.text import canonical
from eksid_core.planning.resources import OWNER_TAG, Live, Step
from eksid_core.planning.trust.statements import AUDIENCE, statements, without_ours
from eksid_core.store.partitions import Store


class ProviderDriver(Driver[Provider]):
    """Reads and writes OIDC providers, which are named by their issuer."""

    @staticmethod
    def outside_clusters(event: Envelope, store: Store) -> list[tuple[ClusterId, str]] | None:
        if not event.name.endswith("OpenIDConnectProvider"):
            return None
        arn = event.arn_parameter("openIDConnectProviderArn")
        issuer = arn.partition(":oidc-provider/")[2] or event.parameter("url").removeprefix(
            "https://"
        )
        if not issuer:
            raise ValueError(f"{event.name} names no provider in detail.requestParameters.")
        clusters = store.clusters(event.account).values()
        return [(c.id, issuer) for c in clusters if c.issuer == f"https://{issuer}"]

    @property
    def _iam_tags(self) -> list[dict[str, str]]:
        return [{"Key": OWNER_TAG, "Value": self.installation}]

    def _named(self, issuer: str) -> dict[str, str]:
        iam = f"arn:{self.cluster.partition}:iam::{self.cluster.id.account}"
        return {"OpenIDConnectProviderArn": f"{iam}:oidc-provider/{issuer}"}

    def unlisted(self) -> Collection[str]:
        return [self.cluster.issuer.removeprefix("https://")] if self.cluster.issuer else []

    def dependents(self, name: str, spec: Provider) -> list[str]:
        """Returns the roles that trust the provider in a statement that is not eksid's."""
        (arn,) = self._named(name).values()
        pages = self.iam.get_paginator("list_roles").paginate(PaginationConfig={"PageSize": 1000})
        with translated():
            trusts = {r["RoleName"]: r["AssumeRolePolicyDocument"] for r in pages.search("Roles")}
        return [
            f"role/{role}"
            for role, policy in sorted(trusts.items())
            if any(
                s.get("Effect") == "Allow" and arn in canonical(s.get("Principal")).split('"')
                for s in statements(without_ours(canonical(policy), self.installation))
            )
        ]

    def _read(self, name: str, ref: str) -> Live:
        found = self.iam.get_open_id_connect_provider(**self._named(name))
        spec = Provider(tuple(sorted(found.get("ClientIDList", ()))))
        (arn,) = self._named(name).values()
        owner = tags_of(found).get(OWNER_TAG)
        return Live(spec, owner=owner, created=found.get("CreateDate"), arn=arn)

    def mark(self, live: Live, *, ours: bool) -> None:
        provider = {"OpenIDConnectProviderArn": live.arn}
        with translated():
            if ours:
                self.iam.tag_open_id_connect_provider(**provider, Tags=self._iam_tags)
            else:
                self.iam.untag_open_id_connect_provider(**provider, TagKeys=[OWNER_TAG])

    def _create(self, name: str, want: Provider) -> Live:
        # No thumbprint: IAM checks EKS's issuers against its own trusted authorities.
        self.iam.create_open_id_connect_provider(
            Url=f"https://{name}",
            ClientIDList=list(want.client_ids),
            Tags=self._iam_tags,
        )
        # Only a read gives its date, by which it is known again if it loses its tag.
        with suppress(AwsFailure):
            if (live := self.observe(name)) and live.owner == self.installation:
                return replace(live, spec=want)
        return Live(want, owner=self.installation)

    def _change(self, step: Step, name: str, want: Provider, live: Live) -> Live:
        assert isinstance(live.spec, Provider)
        self.iam.add_client_id_to_open_id_connect_provider(**self._named(name), ClientID=AUDIENCE)
        return replace(live, spec=Provider(tuple(sorted((*live.spec.client_ids, AUDIENCE)))))

    def _delete(self, name: str, live: Live) -> None:
        self.iam.delete_open_id_connect_provider(**self._named(name))
