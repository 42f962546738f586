"""Values that several items and messages hold."""

from datetime import datetime
from typing import Any, Literal

from eksid_core.model import asks
from eksid_core.model.causes import CLUSTER_DELETIONS, Cause, CauseKind
from eksid_core.model.clusters import ClusterId
from eksid_core.model.policies import AccessPolicy
from eksid_core.model.selectors import Selector, Term
from eksid_core.planning.resources import Spec
from eksid_core.store.codec import OneOf, Stored


class StoredCause(Stored, of=Cause):
    what: str
    caller: str = ""
    event_id: str = ""
    time: datetime | None = None
    kind: CauseKind | None = None

    @staticmethod
    def upgrade(values: dict[str, Any]) -> dict[str, Any]:
        """Works out the kind from the text, which is all that releases before 0.3.0 stored."""
        what = values["what"]
        kinds = {
            "cluster-deletion": what in CLUSTER_DELETIONS,
            "call": what[:1].isupper(),
            "deep-sweep": what == "deep sweep",
            "sweep": what == "routine sweep",
            "revoke": what.startswith("revoke "),
            what: what in ("expiry", "wait", "selftest"),
            "other": True,
        }
        return values | {"kind": values["kind"] or next(k for k, fits in kinds.items() if fits)}


class StoredClusterId(Stored, of=ClusterId):
    account: str
    region: str
    name: str


class StoredTerm(Stored, of=Term):
    kind: Literal["all", "name", "region", "account", "tag"]
    key: str
    value: str


class StoredSelector(Stored, of=Selector):
    terms: tuple[StoredTerm, ...]


class StoredAccessPolicy(Stored, of=AccessPolicy):
    name: str
    rules: str
    cluster_role: str


class StoredSpec(OneOf, of=Spec, tag="kind"):
    """Its members are in kinds/."""


class StoredAsk(OneOf, of=asks.Ask, tag="kind"):
    """The members here are those that users write. The others are in kinds/."""


class StoredPodIdentity(StoredAsk, of=asks.PodIdentity):
    namespace: str
    service_account: str
    target_role_arn: str | None
    disable_session_tags: bool
    policy: str | None
    kind: Literal["pod-identity"]


class StoredIrsa(StoredAsk, of=asks.Irsa):
    subject: str
    kind: Literal["irsa"]


class StoredAccess(StoredAsk, of=asks.Access):
    policy: str
    namespace: str | None = None
    custom: bool | None = None
    kind: Literal["access"]

    @staticmethod
    def upgrade(values: dict[str, Any]) -> dict[str, Any]:
        """An item without `custom` was written when only AWS's policies began with a capital."""
        if values["custom"] is None:
            values["custom"] = not values["policy"][:1].isupper()
        return values


class StoredGroup(StoredAsk, of=asks.Group):
    subject: str
    kind: Literal["group"]


class StoredUsername(StoredAsk, of=asks.Username):
    subject: str
    kind: Literal["username"]


class StoredNodeEntry(StoredAsk, of=asks.NodeEntry):
    subject: str
    kind: Literal["node"]


class StoredSetting(StoredAsk, of=asks.Setting):
    kind: Literal["oidc-provider", "pod-identity-agent", "access-entries"]
