"""What an access entry should be, and what it rests on."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from eksid_core.kinds.entry.services import LINKED, added_policies
from eksid_core.kinds.entry.spec import Binding, Entry
from eksid_core.model.arns import Arn
from eksid_core.model.asks import Access, Group, NodeEntry, Setting, Username
from eksid_core.model.clusters import Cluster
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.policies import CLUSTER_ADMIN, policy_group, short_name
from eksid_core.model.principals import Identity, key_of_arn
from eksid_core.model.reasons import NOT_PASSABLE, Reason
from eksid_core.model.text import matches_any
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Live, Step
from eksid_core.planning.rules import IN_USE, Rules, awaiting
from eksid_core.planning.world import World

AUTO_NODE_POLICY = "AmazonEKSAutoNodePolicy"
NEED_PASS_ROLE = ("EC2_LINUX", "EC2_WINDOWS")
BY_GITOPS = Reason(
    "needs-manifests",
    "It works once the manifests are applied, as ManageRbac is false.",
    "`eksid rbac` prints them.",
)


class Entries(Rules[Entry]):
    """Merges all that is asked for a principal into its one access entry."""

    name = "entry"
    title = "access entry"
    asks = ("access", "group", "username", "node")
    gives_access = True

    def resource_name(self, grant: Grant, issuer: str | None) -> str:
        return grant.arn

    def obstacle(self, grant: Grant, world: World) -> Grant | None:
        if world.cluster.has_access_entries:
            passed = isinstance(grant.ask, NodeEntry) and grant.ask.subject in NEED_PASS_ROLE
            if not passed or matches_any(world.settings.passable_roles, grant.arn):
                return None
            text = (
                f"An entry of type {grant.ask.subject} needs iam:PassRole, and the role is "
                "outside the stack's PassableRoles."
            )
            return grant.not_permitted(Reason(NOT_PASSABLE, text, "Add it to that parameter."))
        if any(
            Setting("access-entries") in setting.asks and setting.selector.matches(world.cluster)
            for _, setting in world.applied.cluster_settings
        ):
            return awaiting(grant, "access entries to be enabled", world)
        text = "The cluster's authentication mode is CONFIG_MAP, which has no access entries."
        fix = "Set enableAccessEntries: true for it under clusterSettings (AWS cannot undo this)."
        return grant.marked("blocked", Reason("no-access-entries", text, fix))

    def rests_on(self, grant: Grant, applied: AppliedFiles) -> Iterable[Grant]:
        return filter(None, [binding_for(grant, applied)])

    def expand(self, grant: Grant, world: World) -> Iterator[Grant]:
        binding = binding_for(grant, world.applied)
        if binding and not world.settings.manage_rbac:
            yield replace(grant, reason=grant.reason or BY_GITOPS)
        else:
            yield from filter(None, [grant, binding])

    def merge(self, grants: Sequence[Grant]) -> Entry:
        nodes = [(not g.hold, g.source, g.ask.subject) for g in grants if g.ask.kind == "node"]
        if nodes:
            # The nodes come first: whatever else is asked for their role is a conflict.
            _, source, type = min(nodes)
            return Entry("", policies=_policies(g for g in grants if g.source == source), type=type)
        names = sorted((g.source, g.ask.subject) for g in grants if isinstance(g.ask, Username))
        return Entry(
            username=names[0][1] if names else default_username(grants[0].arn),
            groups=tuple(sorted({group for g in grants if (group := _group(g))})),
            policies=_policies(grants),
        )

    def excludes_others(self, grant: Grant) -> str:
        return "a node's entry takes nothing else" if isinstance(grant.ask, NodeEntry) else ""

    def satisfies(self, spec: Entry, grant: Grant) -> bool:
        if group := _group(grant):
            return group in spec.groups
        if isinstance(ask := grant.ask, Access):
            return ask.policy in spec.policies and _within(ask.namespace, spec.policies[ask.policy])
        return grant.ask.subject == (spec.type if isinstance(ask, NodeEntry) else spec.username)

    def gives(self, spec: Entry, grant: Grant) -> bool:
        ask = grant.ask
        if isinstance(ask, Access) and not ask.custom and "*" in (ask.namespace or "*"):
            return ask.policy in spec.policies  # narrowed by hand, it still gives some of that
        return self.satisfies(spec, grant)

    def steps(
        self, name: str, have: Entry | None, want: Entry, asked: Sequence[Grant]
    ) -> list[Step]:
        if have and have.type != want.type:  # EKS cannot change a type
            return [self.deletion(name), *self.steps(name, None, want, asked)]
        before = have.policies if have else {}
        steps = [
            Step("remove-policy", f"remove {_scoped(policy, scope)} from {name}", policy)
            for policy, scope in before.items()
            if policy not in want.policies
        ]
        if have is None:
            text = f"create access entry {name}{_identity(want, name)}"
            steps.append(Step("create", text, binds=True))
        elif (have.groups, have.username) != (want.groups, want.username):
            text = f"update access entry {name}{_identity(want, name) or ': no groups'}"
            steps.append(Step("update", text))
        for policy, scope in want.policies.items():
            if before.get(policy) != scope:
                was = f" (was {_scoped(policy, before[policy])})" if policy in before else ""
                text = f"give {_scoped(policy, scope)} to {name}{was}"
                steps.append(Step("set-policy", text, policy, bool(was)))
        return steps

    def describe(self, spec: Entry) -> str:
        parts = [_scoped(policy, scope) for policy, scope in spec.policies.items()]
        parts += [f"group {group}" for group in spec.groups]
        if spec.type != "STANDARD":
            return ", ".join([f"type {spec.type}", *parts])
        return ", ".join([*parts, f"username {spec.username}"])

    def reduces(self, have: Entry, want: Entry) -> bool:
        kept = all(
            policy in want.policies and _within(namespace, want.policies[policy])
            for policy, scope in have.policies.items()
            for namespace in scope or (None,)
        )
        # Bindings inside the cluster may name the username.
        return not (
            kept and set(have.groups) <= set(want.groups) and have.username == want.username
        )

    def shared_part(self, name: str, spec: Entry) -> Grant | None:
        if spec.type == "STANDARD":
            return None
        return Grant(IN_USE, NodeEntry(spec.type), key_of_arn(name, Arn.parse(name).account), name)

    def is_admin(self, spec: Entry) -> bool:
        return spec.policies.get(CLUSTER_ADMIN) == ()

    def principal_of(self, name: str, spec: Entry) -> str:
        return name

    def why_never_adopted(self, spec: Entry) -> str | None:
        if spec.type == "STANDARD":
            return None
        return f"It is a node entry ({spec.type}), which its nodes depend on."

    def fix_by_hand(self, spec: Entry, grant: Grant, world: World) -> str:
        ask = grant.ask
        if spec.type == "EC2" and isinstance(ask, Access) and ask.policy == AUTO_NODE_POLICY:
            return give_auto_node_policy(grant.arn, world.cluster)
        return f"Ask for type: {spec.type} instead, or use another role."

    def made_by_people(self, name: str, spec: Entry) -> Entry | None:
        if not spec.service:
            return spec
        if spec.service == LINKED or spec.type != "STANDARD":
            return None  # EKS lets nobody give it more
        added = replace(spec, policies=added_policies(spec), service="")
        return None if added == Entry(default_username(name)) else added

    def dead(self, live: Live, identity: Identity) -> bool:
        return identity.is_newer_than(live.created)


def give_auto_node_policy(arn: str, cluster: Cluster) -> str:
    """Returns the fix for someone else's entry of type EC2 that lacks its policy."""
    policy = f"arn:{cluster.partition}:eks::aws:cluster-access-policy/{AUTO_NODE_POLICY}"
    command = (
        f"aws eks associate-access-policy --region {cluster.id.region} "
        f"--cluster-name {cluster.id.name} --principal-arn {shlex.quote(arn)} "
        f"--policy-arn {policy} --access-scope type=cluster"
    )
    return f"To give it {AUTO_NODE_POLICY}, run `{command}`."


def binding_for(grant: Grant, applied: AppliedFiles) -> Grant | None:
    """Returns the grant of the Kubernetes objects that a custom policy needs."""
    ask, policies = grant.ask, applied.access_policies
    if not (isinstance(ask, Access) and ask.custom and ask.policy in policies):
        return None
    return replace(grant, ask=Binding(policies[ask.policy], ask.namespace))


def default_username(arn: str) -> str:
    """Returns the username that EKS gives an entry that names none."""
    partition, _, _, account, resource = Arn.parse(arn)
    if resource.startswith("user/"):
        return arn
    name = resource.rpartition("/")[2]
    return f"arn:{partition}:sts::{account}:assumed-role/{name}/{{{{SessionName}}}}"


def _policies(grants: Iterable[Grant]) -> dict[str, tuple[str, ...]]:
    """Returns each policy with all its namespaces, since associating it again replaces them."""
    scopes: dict[str, set[str]] = defaultdict(set)
    for grant in grants:
        if isinstance(grant.ask, Access) and not grant.ask.custom:
            scopes[grant.ask.policy].add(grant.ask.namespace or "")
    return {
        policy: () if "" in namespaces else tuple(sorted(namespaces))
        for policy, namespaces in sorted(scopes.items())
    }


def _group(grant: Grant) -> str | None:
    match grant.ask:
        case Group(name):
            return name
        case Access(policy, namespace, custom=True):
            return policy_group(policy, namespace)
    return None


def _within(namespace: str | None, scope: tuple[str, ...]) -> bool:
    return not scope or (namespace is not None and matches_any(scope, namespace))


def _scoped(policy: str, namespaces: tuple[str, ...]) -> str:
    return short_name(policy) + (f"@{','.join(namespaces)}" if namespaces else "")


def _identity(entry: Entry, arn: str) -> str:
    if entry.type != "STANDARD":
        return f": type {entry.type}"
    parts = [f"groups {','.join(entry.groups)}"] if entry.groups else []
    if entry.username != default_username(arn):
        parts.append(f"username {entry.username}")
    return f": {', '.join(parts)}" if parts else ""
