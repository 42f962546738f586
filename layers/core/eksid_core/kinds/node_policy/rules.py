"""Which roles should have which policy."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from eksid_core.kinds.node_policy.spec import Attached, Attachment
from eksid_core.model.asks import Ask
from eksid_core.model.clusters import Cluster
from eksid_core.model.mappings import ClusterSetting, NodePolicy
from eksid_core.model.principals import is_foreign, key_of_arn, name_too_long
from eksid_core.model.reasons import Reason
from eksid_core.model.settings import Settings
from eksid_core.model.text import matches_any
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Step
from eksid_core.planning.rules import Rules
from eksid_core.planning.world import World


def attachments(wanted: NodePolicy, cluster: Cluster) -> Iterator[tuple[str, Attachment]]:
    """Yields the ARN and the ask of each role on this cluster that should have the policy."""
    account = cluster.id.account
    by_name = f"arn:{cluster.partition}:iam::{account}:role/"
    named = [role.on(cluster.id.name) for role in wanted.node_roles]
    arns = {role.key(account): role.arn(account) or by_name + role.written for role in named}
    groups: dict[str, list[str]] = defaultdict(list)
    for name, role in sorted(cluster.node_roles.items()):
        if name and matches_any(wanted.node_groups, name):
            key = key_of_arn(role, account)
            arns[key] = role
            groups[key].append(name)
    for key, arn in arns.items():
        yield arn, Attachment(wanted.policy.replace("{account}", account), key, tuple(groups[key]))


class NodePolicies(Rules[Attached]):
    """Wants one attachment for each node role and policy that a cluster setting names."""

    name = "node-policy"
    title = "node policy"
    asks = ("node-policy",)
    outlives_cluster = True
    adoptable = False

    def resource_name(self, grant: Grant, issuer: str | None) -> str:
        return f"{_ask(grant).role}#{_ask(grant).policy}"

    def setting_asks(self, setting: ClusterSetting, cluster: Cluster) -> Iterable[tuple[str, Ask]]:
        return [pair for policy in setting.node_policies for pair in attachments(policy, cluster)]

    def obstacle(self, grant: Grant, world: World) -> Grant | None:
        ask, settings = _ask(grant), world.settings
        if is_foreign(ask.role):
            text = "A node role is in its cluster's account."
            return grant.marked("invalid", Reason("foreign-role", text, "Name one that is."))
        if reason := name_too_long(grant.arn):
            return grant.refused("invalid", reason)
        if off := self.switched_off(settings):
            fix = "Update the stack with ManageNodePolicies=true."
            return grant.marked("blocked", Reason("switched-off", f"The stack's {off}.", fix))
        if not matches_any(settings.attachable_policies, ask.policy):
            text = f"{ask.policy} is outside the stack's AttachablePolicies."
            return grant.not_permitted(Reason("not-attachable", text, "Add it there."))
        return None

    def switched_off(self, settings: Settings) -> str | None:
        return None if settings.manage_node_policies else "ManageNodePolicies is false"

    def merge(self, grants: Sequence[Grant]) -> Attached:
        return Attached()

    def satisfies(self, spec: Attached, grant: Grant) -> bool:
        return spec.intact

    def steps(
        self, name: str, have: Attached | None, want: Attached, asked: Sequence[Grant]
    ) -> list[Step]:
        if have == want:
            return []
        return [Step("update" if have else "create", f"attach {self.named(name)}")]

    def named(self, name: str) -> str:
        role, _, policy = name.partition("#")
        return f"node policy {policy} on {role}"

    def deletion(self, name: str) -> Step:
        return Step("delete", f"detach {self.named(name)}, unless another cluster needs it")

    def describe(self, spec: Attached) -> str:
        return "attached" if spec.intact else "detached"


def _ask(grant: Grant) -> Attachment:
    assert isinstance(grant.ask, Attachment)
    return grant.ask
