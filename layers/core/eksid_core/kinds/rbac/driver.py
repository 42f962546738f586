"""A custom policy's Kubernetes objects, reached through the RBAC function."""

from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from eksid_core.adapters.aws import Later, Refused
from eksid_core.kinds.driver import Driver
from eksid_core.kinds.rbac.spec import Rbac
from eksid_core.model.clusters import ClusterId
from eksid_core.planning.resources import Live, Step

Action = Literal["observe", "create", "update", "delete", "set-policy", "remove-policy"]

# These go into label selectors, where other characters could change what is selected.
_LABEL_VALUE = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$"


class RbacCommand(BaseModel):
    """The RBAC function's event. It names no endpoint, so a token goes only where EKS says."""

    cluster: ClusterId
    installation: str = Field(pattern=_LABEL_VALUE)
    policy: str = Field(pattern=_LABEL_VALUE)
    action: Action
    scope: str = ""
    want: Rbac | None = None

    @model_validator(mode="after")
    def _says_what_to_write(self) -> Self:
        defined = self.want and bool(self.want.rules) != bool(self.want.cluster_role)
        if self.action in ("create", "update", "set-policy") and not defined:
            raise ValueError(f"{self.action} needs a `want` with either rules or a cluster_role.")
        return self


class RbacReply(BaseModel):
    """What the RBAC function did, and the objects as it left them."""

    outcome: Literal["done", "later", "refused"]
    live: Live | None = None
    reason: str = ""
    for_now: bool = False


class RbacDriver(Driver[Rbac]):
    """Asks the RBAC function to read and write a custom policy's objects."""

    def apply(self, step: Step, name: str, want: Rbac | None, live: Live | None) -> Live | None:
        # A policy that refers to a ClusterRole has no objects until its first binding, so the
        # action cannot be told from `live`, as it is for other kinds.
        assert step.action != "tag"  # its objects are found by their label, so they have it
        return self._ask(step.action, name, step.policy, want)

    def mark(self, live: Live, *, ours: bool) -> None:
        raise Refused("Kubernetes objects are not adopted or released. Delete them instead.")

    def _read(self, name: str, ref: str) -> Live | None:
        return self._ask("observe", name)

    def _create(self, name: str, want: Rbac) -> Live | None:
        return self._ask("create", name, want=want)

    def _ask(
        self, action: Action, policy: str, scope: str = "", want: Rbac | None = None
    ) -> Live | None:
        command = RbacCommand(
            cluster=self.cluster.id,
            installation=self.installation,
            policy=policy,
            action=action,
            scope=scope,
            want=want,
        )
        reply = RbacReply.model_validate(
            self.stack.invoke(self.stack.settings.rbac_function, command.model_dump(mode="json"))
        )
        if reply.outcome == "later":
            raise Later(reply.reason)
        if reply.outcome == "refused":
            raise Refused(reply.reason, for_now=reply.for_now)
        return reply.live
