"""Access entries in EKS, with their policies."""

from collections.abc import Collection, Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

from eksid_core.adapters.aws import Missing, Refused, translated
from eksid_core.adapters.eks import Eks, every
from eksid_core.adapters.events import Envelope
from eksid_core.adapters.iam import Iam
from eksid_core.kinds.driver import Driver, Reader, owner_in
from eksid_core.kinds.entry.rules import Entries, default_username
from eksid_core.kinds.entry.services import service_of
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.keys import ResourceKey
from eksid_core.model.policies import CLUSTER_ADMIN, policy_arn
from eksid_core.model.principals import is_foreign, key_of_arn
from eksid_core.planning.admins import is_working_admin
from eksid_core.planning.principals import Reading
from eksid_core.planning.resources import Live, Step


class EntryReader(Reader):
    """Lists and reads a cluster's access entries, with their policies."""

    def listing(self) -> Mapping[str, str]:
        # Until access entries are enabled there are none, and EKS refuses to look.
        return dict.fromkeys(self._arns(), "") if self.cluster.has_access_entries else {}

    def _arns(self, **only: str) -> Iterator[str]:
        return every(self.eks, "list_access_entries", "accessEntries", **self.on_cluster, **only)

    def _read(self, name: str, ref: str) -> Live | None:
        if not self.cluster.has_access_entries:
            return None
        entry = {**self.on_cluster, "principalArn": name}
        reply = self.eks.describe_access_entry(**entry)
        attached = every(
            self.eks, "list_associated_access_policies", "associatedAccessPolicies", **entry
        )
        policies = {
            policy["policyArn"].rpartition("/")[2]: _namespaces(policy["accessScope"])
            for policy in attached
        }
        live = _live(reply, policies)
        assert isinstance(live.spec, Entry)
        if live.owner:
            return live
        service = service_of(name, live.spec, lambda: self._role(name), self._node_roles)
        return replace(live, spec=replace(live.spec, service=service))

    def _role(self, arn: str) -> Reading | None:
        key = key_of_arn(arn, self.cluster.id.account)
        return Iam(self.aws.client("iam")).role(key) if key.startswith("role/") else None

    def _node_roles(self) -> Collection[str]:
        return self._listed_node_roles

    @cached_property
    def _listed_node_roles(self) -> set[str]:
        """Returns the roles of Auto Mode, the managed node groups and the Fargate profiles."""
        eks, name = Eks(self.eks), self.cluster.id.name
        found = self.cluster.node_roles, eks.node_roles(name), eks.fargate_roles(name)
        return {arn for roles in found for arn in roles.values()}


class EntryDriver(EntryReader, Driver[Entry]):
    """Creates, updates and deletes access entries and their policies."""

    arn_type = "access-entry"

    @staticmethod
    def named_in(event: Envelope) -> str | None:
        arn = event.arn_parameter("principalArn")
        return arn if arn.startswith("arn:") else None

    def _node_roles(self) -> Collection[str]:
        """Returns those on record. A pass leaves every node entry alone, so it lists no more."""
        return self.cluster.node_roles.values()

    def has_admin_besides(self, going: Set[ResourceKey]) -> bool:
        arns = self._arns(associatedPolicyArn=policy_arn(CLUSTER_ADMIN, self.cluster.partition))
        keys = (ResourceKey.of(Entries.name, arn) for arn in arns)
        return any(self._is_working_admin(key) for key in keys if key not in going)

    def _is_working_admin(self, key: ResourceKey) -> bool:
        if (live := self.observe(key.name)) is None:
            return False
        principal = key_of_arn(key.name, self.account)
        local = [] if is_foreign(principal) else [principal]
        identity = self.stack.iam(self.account).identities(local).get(principal)
        record = self.stack.store.records(self.cluster.id).get(key)
        return is_working_admin(key, live, record, identity, self.world)

    def dependents(self, name: str, spec: Entry) -> list[str]:
        """Returns the nodes that use the role. It reads EKS, since an event may be on its way."""
        eks, cluster = Eks(self.eks), self.cluster.id.name
        if spec.type == "FARGATE_LINUX":
            roles = {f"Fargate profile {n}": arn for n, arn in eks.fargate_roles(cluster).items()}
        else:
            roles = {f"node group {n}": arn for n, arn in eks.node_roles(cluster).items()}
            roles["Auto Mode"] = self.cluster.node_roles.get("", "")
        key = key_of_arn(name, self.account)
        return sorted(user for user, arn in roles.items() if key_of_arn(arn, self.account) == key)

    def _create(self, name: str, want: Entry) -> Live:
        fields: dict[str, Any] = {"kubernetesGroups": list(want.groups)} if want.groups else {}
        if want.type != "STANDARD":
            fields["type"] = want.type
        elif want.username != default_username(name):
            fields["username"] = want.username
        reply = self.eks.create_access_entry(
            **self.on_cluster, principalArn=name, **fields, tags=self.tags
        )
        return _live(reply, {})

    def _change(self, step: Step, name: str, want: Entry, live: Live) -> Live:
        assert isinstance(live.spec, Entry)
        entry = {**self.on_cluster, "principalArn": name}
        policies = dict(live.spec.policies)
        arn = policy_arn(step.policy, self.cluster.partition)
        if step.action == "update":
            # Both fields, always: EKS may reset the one that is left out.
            reply = self.eks.update_access_entry(
                **entry, kubernetesGroups=list(want.groups), username=want.username
            )
            return replace(live, spec=_live(reply, policies).spec)
        if step.action == "remove-policy":
            with suppress(Missing), translated():  # as when the SDK repeats a call that worked
                self.eks.disassociate_access_policy(**entry, policyArn=arn)
            policies.pop(step.policy, None)
        else:
            namespaces = policies[step.policy] = want.policies[step.policy]
            scope = {"type": "namespace", "namespaces": list(namespaces)}
            self._associate(entry, arn, scope if namespaces else {"type": "cluster"})
        return replace(live, spec=replace(live.spec, policies=policies))

    def _associate(self, entry: dict[str, str], arn: str, scope: Mapping[str, Any]) -> None:
        try:
            with translated():
                self.eks.associate_access_policy(**entry, policyArn=arn, accessScope=scope)
        except Missing as error:
            if "policyArn" not in str(error):
                raise  # the entry, which may be too new to show
            raise Refused(
                f"EKS has no access policy {arn.rpartition('/')[2]}. "
                "Use a name from `aws eks list-access-policies`."
            ) from error

    def _delete(self, name: str, live: Live) -> None:
        self.eks.delete_access_entry(**self.on_cluster, principalArn=name)


def _namespaces(scope: Mapping[str, Any]) -> tuple[str, ...]:
    return tuple(sorted(scope["namespaces"])) if scope["type"] == "namespace" else ()


def _live(reply: Mapping[str, Any], policies: dict[str, tuple[str, ...]]) -> Live:
    found = reply["accessEntry"]
    spec = Entry(
        found.get("username") or default_username(found["principalArn"]),
        tuple(sorted(found.get("kubernetesGroups") or ())),
        policies,
        found.get("type", "STANDARD"),
    )
    if spec.type != "STANDARD":
        spec = replace(spec, username="", groups=())  # EKS fills these in, and allows no change
    return Live(
        spec, owner=owner_in(found), created=found.get("createdAt"), arn=found["accessEntryArn"]
    )
