"""Decides whether STS would accept a service account's IRSA annotation."""

from contextlib import suppress
from functools import cache
from typing import NamedTuple, Self

from eksid.api.access.inventory import Inventory
from eksid.api.access.verdicts import reading_of
from eksid.api.pods.connection import Json
from eksid.api.pods.model import ROLE_ANNOTATION
from eksid_core.adapters.aws import Missing, translated
from eksid_core.model.clusters import Cluster
from eksid_core.model.names import may_name_account
from eksid_core.model.principals import account_of
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.planning.trust.statements import AUDIENCE
from eksid_core.planning.trust.verdicts import evaluate, irsa_request
from eksid_core.stack import Stack

_CORRECT = f"Give it the role, or correct or remove its service account's {ROLE_ANNOTATION}."


class Annotation(NamedTuple):
    """What a service account asks the webhook for."""

    role: str | None = None
    audience: str = AUDIENCE

    @classmethod
    def parse(cls, annotations: Json) -> Self:
        audience = annotations.get("eks.amazonaws.com/audience") or AUDIENCE
        return cls(annotations.get(ROLE_ANNOTATION), audience)


class IrsaCheck:
    """Checks one cluster's annotations. It reads each account's OIDC provider once."""

    def __init__(self, stack: Stack, inventory: Inventory, cluster: Cluster) -> None:
        self._stack, self._inventory, self._cluster = stack, inventory, cluster
        self._audiences = cache(self._read_audiences)

    def is_outside(self, arn: str | None) -> bool:
        """Whether the ARN is in an account whose roles were not listed."""
        account, inventory = account_of(arn or ""), self._inventory
        listed = account in inventory.iam and may_name_account(inventory.question.cluster, account)
        return bool(account) and not listed

    def refusal(self, subject: str, annotation: Annotation) -> Reason:
        """Returns why STS would refuse. There is no reason if the role's account was not listed."""
        inventory, (arn, audience) = self._inventory, annotation
        account = account_of(arn or "")
        if not (arn and account and self._cluster.issuer) or self.is_outside(arn):
            return NO_REASON
        if not (role := reading_of(arn, inventory.iam)):
            return Reason("no-such-principal", "The role does not exist.", _CORRECT)
        provider = self._cluster.provider_arn.replace(self._cluster.id.account, account, 1)
        verdict = evaluate(role.trust, irsa_request(provider, subject, inventory.taken, audience))
        if verdict.refuses:
            return verdict.refusal(_CORRECT)
        if audience not in self._audiences(provider):
            text = f"IAM in {account} has no OIDC provider for the cluster and this audience."
            return Reason(
                "trust-refuses", text, f"Create {provider}, with the audience {audience}."
            )
        return NO_REASON

    def _read_audiences(self, provider: str) -> list[str]:
        with suppress(Missing), translated():
            iam = self._stack.iam(account_of(provider)).client
            found = iam.get_open_id_connect_provider(OpenIDConnectProviderArn=provider)
            return found.get("ClientIDList", [])
        return []
