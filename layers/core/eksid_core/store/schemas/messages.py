"""The queue's messages."""

from typing import Literal

from eksid_core.planning.evidence import Doubt
from eksid_core.store.codec import OneOf, Stored
from eksid_core.store.queue import (
    ExpireGrants,
    Job,
    RefreshPrincipal,
    RouteApply,
    RouteFile,
    SweepAccount,
    WakeCluster,
)
from eksid_core.store.schemas.parts import StoredCause, StoredClusterId


class StoredJob(OneOf, of=Job, tag="job"):
    """Any message."""


class StoredDoubt(Stored, of=Doubt):
    about: str
    looks: int


class StoredWakeCluster(StoredJob, of=WakeCluster):
    cluster: StoredClusterId
    cause: StoredCause
    job: Literal["cluster"]


class StoredRefreshPrincipal(StoredJob, of=RefreshPrincipal):
    account: str
    principal: str
    cause: StoredCause
    number: int = 0
    missed: bool = False
    facts: dict[str, str | None] = {}  # noqa: RUF012 (pydantic copies it)
    doubt: StoredDoubt | None = None
    job: Literal["principal"]


class StoredExpireGrants(StoredJob, of=ExpireGrants):
    cause: StoredCause
    job: Literal["expire"]


class StoredSweepAccount(StoredJob, of=SweepAccount):
    account: str
    cause: StoredCause
    deep: bool
    region: str | None = None
    principals: str = ""
    in_turns: bool = False
    job: Literal["sweep"]


class StoredRouteFile(StoredJob, of=RouteFile):
    account: str
    cause: StoredCause
    file: str
    old_revision: str | None
    new_revision: str | None
    job: Literal["file"]


class StoredRouteApply(StoredJob, of=RouteApply):
    account: str
    cause: StoredCause
    apply: str
    job: Literal["apply"]
