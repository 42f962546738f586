"""What a custom policy's objects should be, and how the RBAC function gets in."""

from collections.abc import Sequence

from eksid_core.kinds.entry.rules import Entries
from eksid_core.kinds.entry.spec import Binding
from eksid_core.kinds.rbac.spec import Rbac
from eksid_core.model.asks import ADMIN
from eksid_core.model.settings import Settings
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Record, Step
from eksid_core.planning.rules import Asked, Records, Rules
from eksid_core.planning.world import World

SOURCE = "stack/ManageRbac"


class Rbacs(Rules[Rbac]):
    """Wants a ClusterRole for each custom policy in use, and a binding for each of its scopes."""

    name = "rbac"
    title = "RBAC for"
    asks = ("rbac",)
    adoptable = False

    def resource_name(self, grant: Grant, issuer: str | None) -> str:
        return _binding(grant).policy.name

    def obstacle(self, grant: Grant, world: World) -> Grant | None:
        return Entries().obstacle(grant, world)  # the RBAC function gets in by an entry too

    def retired(self, settings: Settings) -> bool:
        return not settings.manage_rbac

    def readable(self, settings: Settings) -> bool:
        return bool(settings.rbac_function)

    def add_cluster_wide(
        self, asked: Asked, records: Records, world: World, *, whole: bool
    ) -> None:
        """Gives the RBAC function an entry where it may have objects to apply or to prune."""
        role = world.settings.rbac_role_in(world.cluster.id.account)
        if not role or world.cluster.gone or world.cluster.id.self_managed:
            return
        grant = Grant(SOURCE, ADMIN, role, role)
        entry = world.rules.key_of(grant)
        # Only a whole pass sees every record, so only it can say that nothing is left to prune.
        keys = [key for key in records if key.kind == self.name] if whole else [entry]
        in_use = any(key in records and records[key].claim for key in keys)
        selectors = world.applied.custom_policy_selectors
        if in_use or any(selector.matches(world.cluster) for selector in selectors):
            asked[entry].append(grant)

    def needs_whole_pass(self, old: Record, new: Record) -> bool:
        return old.claim is not None and new.claim is None  # the function's entry can go

    def merge(self, grants: Sequence[Grant]) -> Rbac:
        policy = _binding(grants[0]).policy
        scopes = {_binding(grant).namespace or "" for grant in grants}
        return Rbac(policy.rules, policy.cluster_role, tuple(sorted(scopes)))

    def satisfies(self, spec: Rbac, grant: Grant) -> bool:
        ask = _binding(grant)
        same = (spec.rules, spec.cluster_role) == (ask.policy.rules, ask.policy.cluster_role)
        return same and (ask.namespace or "") in spec.scopes

    def steps(self, name: str, have: Rbac | None, want: Rbac, asked: Sequence[Grant]) -> list[Step]:
        before = have.scopes if have else ()
        steps = [
            Step("remove-policy", f"unbind {name} in {_place(scope)}", scope)
            for scope in before
            if scope not in want.scopes
        ]
        if have is None and want.rules:
            steps.append(Step("create", f"create the ClusterRole eksid:{name}"))
        elif have and (have.rules, have.cluster_role) != (want.rules, want.cluster_role):
            steps.append(Step("update", f"update {name} to {_role(want)}"))
        return steps + [
            Step("set-policy", f"bind {name} in {_place(scope)}", scope)
            for scope in want.scopes
            if scope not in before
        ]

    def describe(self, spec: Rbac) -> str:
        return f"{_role(spec)}, bound in {', '.join(map(_place, spec.scopes)) or 'no namespace'}"


def _binding(grant: Grant) -> Binding:
    assert isinstance(grant.ask, Binding)
    return grant.ask


def _place(scope: str) -> str:
    return scope or "the whole cluster"


def _role(spec: Rbac) -> str:
    return f"the ClusterRole {spec.cluster_role}" if spec.cluster_role else f"rules {spec.rules}"
