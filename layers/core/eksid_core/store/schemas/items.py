"""The table's items: inputs, then records of resources, then bookkeeping."""

from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field

from eksid_core.model.clusters import Cluster
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import TemporaryGrant
from eksid_core.model.principals import Identity, Pin, Principal
from eksid_core.model.reasons import Reason
from eksid_core.model.revocations import Revocation
from eksid_core.model.tags import TagSet
from eksid_core.planning.digests import Digest
from eksid_core.planning.evidence import Evidence, TrustWrite
from eksid_core.planning.grants import Grant, Placement, State
from eksid_core.planning.history import Action, HistoryEntry
from eksid_core.planning.resources import Claim, Foreign, ForeignState, Live, Record, Refusal
from eksid_core.planning.trust.statements import Share
from eksid_core.planning.versions import Version
from eksid_core.planning.work import CheckDepth, Work
from eksid_core.store.codec import Stored
from eksid_core.store.files import Apply, Head, Pointer
from eksid_core.store.overrides import Override
from eksid_core.store.partitions import (
    AccountReport,
    Approval,
    Cursor,
    Due,
    KnownPrincipal,
    NodePolicyShare,
    SweepReport,
    Turns,
)
from eksid_core.store.schemas.parts import (
    StoredAsk,
    StoredCause,
    StoredClusterId,
    StoredSelector,
    StoredSpec,
)
from eksid_core.store.schemas.revisions import StoredMapping


class StoredIdentity(Stored, of=Identity):
    arn: str
    id: str
    created: AwareDatetime


class StoredTagSet(Stored, of=TagSet):
    suffix: str = ""
    selector: StoredSelector | None = None
    asks: tuple[StoredAsk, ...] = ()
    expires: AwareDatetime | None = None
    errors: tuple[str, ...] = ()


class StoredPrincipal(
    Stored, of=Principal, attributes={"pins": "pin.by_file", "pinned_late": "pin.late"}
):
    account: str
    key: str
    identity: StoredIdentity | None = None
    tags: dict[str, str]
    tag_sets: tuple[StoredTagSet, ...] = ()
    trust: str = ""
    node_role: bool = False
    pins: dict[str, str]
    pinned_late: bool = False
    member_of: tuple[str, ...] = ()
    expiries_seen: tuple[tuple[AwareDatetime, AwareDatetime], ...] = ()

    @staticmethod
    def upgrade(values: dict[str, Any]) -> dict[str, Any]:
        """Before 0.3.0 each file had a pin. One that the principal no longer fits comes first."""
        pins, late = values.pop("pin.by_file"), values.pop("pin.late")
        current = values["identity"].id if values["identity"] else ""
        file = min(pins, key=lambda name: (pins[name] in (current, ""), name), default="")
        return values | {"pin": Pin(pins.get(file, ""), file, late)}


class StoredEvidence(Stored, of=Evidence):
    facts: dict[str, str | None]
    time: AwareDatetime
    received: AwareDatetime
    event: StoredCause | None = None


class StoredKnownPrincipal(Stored, of=KnownPrincipal):
    principal: StoredPrincipal | None
    cause: StoredCause
    evidence: tuple[StoredEvidence, ...] = ()
    lost_edit: bool = False


class StoredPointer(Stored, of=Pointer):
    name: str
    revision: str | None
    cause: StoredCause
    set: str = ""


class StoredApply(Stored, of=Apply):
    id: str
    cause: StoredCause
    files: tuple[StoredPointer, ...]
    changed: tuple[str, ...]
    replaced: tuple[StoredPointer, ...]


class StoredHead(Stored, of=Head):
    applies: Annotated[tuple[str, ...], Field(min_length=1)]
    cause: StoredCause


class StoredRevocation(Stored, of=Revocation):
    name: str
    kind: Literal["role", "user", "permission-set"] | None
    account: str | None
    reason: str
    cause: StoredCause
    foreign: bool = False


class StoredTemporaryGrant(Stored, of=TemporaryGrant):
    id: str
    mapping: StoredMapping
    accounts: tuple[str, ...]
    reason: str
    cause: StoredCause
    ended_by: StoredCause | None = None


class StoredOverride(Stored, of=Override):
    cause: StoredCause
    revocation: StoredRevocation | None = None
    grant: StoredTemporaryGrant | None = None


class StoredApproval(Stored, of=Approval):
    hold: str
    clusters: tuple[StoredClusterId, ...]
    cause: StoredCause


class StoredCluster(Stored, of=Cluster, attributes={"trouble": "read_failure"}):
    id: StoredClusterId
    arn: str
    created: AwareDatetime
    status: str = "ACTIVE"
    tags: dict[str, str]
    authentication_mode: str = "API"
    issuer: str | None = None
    auto_mode: bool = False
    node_roles: dict[str, str]
    retagged: bool = False
    accepted_tags: dict[str, str] | None = None
    admin_held: bool = False
    removing_foreign_since: AwareDatetime | None = None
    trouble: str = ""
    unread: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)


class StoredGrant(
    Stored,
    of=Grant,
    attributes={"code": "reason.code", "fix": "reason.fix", "reason": "reason.text"}
    | {name: f"placement.{name}" for name in ("placed", "written", "ending_since")}
    | {"placement": "placement.state"},
):
    source: str
    ask: StoredAsk
    principal: str = ""
    arn: str = ""
    principal_id: str = ""
    state: State = "pending"
    reason: str = ""
    code: str = ""
    fix: str = ""
    via: str = ""
    rule: str = ""
    edit_trust: bool = False
    expires: AwareDatetime | None = None
    basis: dict[str, str]
    hold: str = ""
    wanted: bool = True
    placed: bool = False
    placement: Literal["absent", "perhaps", "there"] | None = None
    written: AwareDatetime | None = None
    ending_since: AwareDatetime | None = None
    needs_permission: bool = False
    serves: tuple[str, ...] = ()
    cause: StoredCause | None = None

    @staticmethod
    def upgrade(values: dict[str, Any]) -> dict[str, Any]:
        """Release 0.1.0 stored a reason's text alone, and 0.2.0 only whether it was `placed`."""
        placed, state = values.pop("placement.placed"), values.pop("placement.state")
        # IRSA that rested on a role's own trust was active, and neither wanted nor placed.
        there = values["state"] == "active" and (placed or not values["wanted"])
        earlier: Any = "there" if there else "perhaps" if placed else "absent"
        times = values.pop("placement.written"), values.pop("placement.ending_since")
        values["placement"] = Placement(state or earlier, *times)
        code, text = values.pop("reason.code"), values.pop("reason.text")
        values["reason"] = Reason(
            code or ("unknown" if text else ""), text, values.pop("reason.fix")
        )
        return values


class StoredClaim(Stored, of=Claim):
    principal_id: str = ""
    missed: bool = False
    only_since: AwareDatetime | None = None


class StoredLive(Stored, of=Live):
    spec: StoredSpec
    ref: str = ""
    owner: str | None = None
    addon: str | None = None
    created: AwareDatetime | None = None
    arn: str = ""


class StoredRefusal(Stored, of=Refusal):
    want: StoredSpec
    reason: str
    since: AwareDatetime
    tried: AwareDatetime


class StoredReason(Stored, of=Reason):
    code: str
    text: str
    fix: str = ""


class StoredForeign(Stored, of=Foreign):
    state: ForeignState
    principal: str = ""
    reason: StoredReason
    hold: str = ""
    removals: tuple[AwareDatetime, ...] = ()


class StoredRecord(Stored, of=Record):
    key: ResourceKey
    cluster_created: AwareDatetime
    grants: tuple[StoredGrant, ...] = ()
    claim: StoredClaim | None = None
    seen: StoredLive | None = None
    doing: tuple[str, ...] = ()
    refusal: StoredRefusal | None = None
    orphan: bool = False
    foreign: StoredForeign | None = None
    ending_since: AwareDatetime | None = None


class StoredShare(Stored, of=Share):
    principal_id: str
    subject: str
    provider_arn: str = ""
    session_tags: bool = True
    leaving: bool = False


class StoredTrustWrite(Stored, of=TrustWrite):
    time: AwareDatetime
    others: str


class StoredNodePolicyShare(Stored, of=NodePolicyShare):
    cluster: StoredClusterId
    role_id: str


class StoredWork(Stored, of=Work, attributes={"look": "depth"}):
    cause: StoredCause
    whole: bool = False
    keys: tuple[ResourceKey, ...] = ()
    principals: tuple[str, ...] = ()
    look: CheckDepth = "nothing"
    urgent: bool = False
    backlog: bool = False
    tried: bool = False
    revoking: bool = False
    swept_principals: str = ""


class StoredDigest(Stored, of=Digest):
    principals: str
    inputs: str
    listed: tuple[str, ...]
    described: dict[ResourceKey, str]
    in_aws: str
    until: AwareDatetime | None = None


class StoredDue(Stored, of=Due):
    time: AwareDatetime
    cluster: StoredClusterId
    key: ResourceKey


class StoredHistoryEntry(Stored, of=HistoryEntry):
    time: AwareDatetime
    action: Action
    cause: StoredCause
    account: str
    region: str = ""
    cluster: str = ""
    principal: str = ""
    kind: str = ""
    subject: str = ""
    source: str = ""
    state: str = ""
    rule: str = ""
    detail: str = ""
    code: str = ""
    via: str = ""


class StoredVersion(Stored, of=Version):
    cluster: StoredClusterId
    record: StoredRecord
    ended: AwareDatetime
    unannounced: bool
    issuer: str | None
    edited: AwareDatetime | None = None


class StoredSweepReport(Stored, of=SweepReport):
    depth: str
    finished: AwareDatetime
    clusters: tuple[StoredClusterId, ...]
    principals_to_read: int
    failures: tuple[str, ...]
    other_accounts: int = 0
    unfinished: bool = False
    in_turns: bool = False


class StoredTurns(Stored, of=Turns):
    given_until: AwareDatetime


class StoredAccountReport(Stored, of=AccountReport):
    finished: AwareDatetime
    failure: str = ""
    unreachable: bool = False
    unfinished: bool = False


class StoredCursor(Stored, of=Cursor):
    marker: str
    unseen: tuple[str, ...]
