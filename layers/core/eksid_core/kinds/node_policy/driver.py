"""Managed policies on node roles, in IAM."""

from contextlib import suppress

from eksid_core.adapters.aws import Later, Missing, Refused, translated
from eksid_core.adapters.events import Envelope
from eksid_core.kinds.node_policy.spec import Attached
from eksid_core.kinds.role_driver import IamRole, RoleDriver
from eksid_core.model.clusters import ClusterId
from eksid_core.model.principals import is_local, principal_key
from eksid_core.planning.resources import Live
from eksid_core.store.partitions import NodePolicyShare, Store

_LOWEST_QUOTA = 10


class NodePolicyDriver(RoleDriver[Attached]):
    """Attaches and detaches policies. A share in the table means that eksid attached it."""

    @staticmethod
    def outside_clusters(event: Envelope, store: Store) -> list[tuple[ClusterId, str]] | None:
        if event.name != "DetachRolePolicy":
            return None
        role = principal_key("role", event.parameter("roleName"))
        policy = event.parameter("policyArn")
        if not (is_local(role) and policy.isascii() and 0 < len(policy) < 800):
            raise ValueError(f"{event.name} names no role and policy in detail.requestParameters.")
        shares = store.node_policy_shares(event.account, role, policy).values()
        return [(share.cluster, f"{role}#{policy}") for share in shares]

    def _read(self, name: str, ref: str) -> Live | None:
        role, _, policy = name.partition("#")
        shares = dict(self.store.node_policy_shares(self.account, role, policy).items())
        found, attached = self._with_policies(role)
        if mine := shares.get(str(self.cluster.id)):
            intact = mine.role_id == found.id and policy in attached
            writable = self.world.settings.enforcing and self.world.settings.manage_node_policies
            # Otherwise a detach by hand is all that can end it.
            return Live(Attached(intact), owner=self.installation) if intact or writable else None
        ours = any(share.role_id == found.id for share in shares.values())
        return Live(Attached()) if policy in attached and not ours else None

    def _create(self, name: str, want: Attached) -> Live:
        role, _, policy = name.partition("#")
        shares = self.store.node_policy_shares(self.account, role, policy)
        key = str(self.cluster.id)
        with self.leased(role):
            found, attached = self._with_policies(role)
            if not found.id:
                raise Refused(
                    f"{role} does not exist. Create it, or correct the file.", for_now=True
                )
            before = dict(shares.items())
            if policy in attached and not any(
                share.role_id == found.id for share in before.values()
            ):
                shares.delete(key)
                raise Later(f"Someone else has just attached {policy} to {role}.")
            if policy not in attached:
                self._check_room(role, attached)
            shares.put(key, NodePolicyShare(self.cluster.id, found.id))
            try:
                # Even if it shows as attached: the read may be older than another cluster's detach.
                with translated():
                    self.iam.attach_role_policy(RoleName=found.name, PolicyArn=policy)
            except Refused:
                if key not in before:
                    shares.delete(key)
                raise
        return Live(want, owner=self.installation)

    def _delete(self, name: str, live: Live) -> None:
        role, _, policy = name.partition("#")
        shares = self.store.node_policy_shares(self.account, role, policy)
        key = str(self.cluster.id)
        with self.leased(role):
            others = dict(shares.items())
            mine = others.pop(key, None)
            found = self.role(role)
            shared = any(share.role_id == found.id for share in others.values())
            if mine and mine.role_id == found.id and not shared:
                with suppress(Missing), translated():
                    self.iam.detach_role_policy(RoleName=found.name, PolicyArn=policy)
            shares.delete(key)

    def _with_policies(self, role: str) -> tuple[IamRole, set[str]]:
        if (found := self.role(role)).id:
            with suppress(Missing), translated():
                pages = self.iam.get_paginator("list_attached_role_policies")
                listed = pages.paginate(RoleName=found.name).search("AttachedPolicies[].PolicyArn")
                return found, set(listed)
        return IamRole(), set()

    def _check_room(self, role: str, attached: set[str]) -> None:
        if len(attached) < _LOWEST_QUOTA:
            return
        quota = self.quota("AttachedPoliciesPerRoleQuota") or _LOWEST_QUOTA
        if len(attached) >= quota:
            raise Refused(
                f"{role} has {len(attached)} managed policies, and the account's quota is {quota}. "
                "Detach one, merge some, or raise the quota."
            )
