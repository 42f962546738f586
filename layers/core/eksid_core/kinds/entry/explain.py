"""The links of a grant on an access entry: the mode, a node's policy, and any RBAC objects."""

from collections.abc import Iterator

from eksid_core.kinds.entry.rules import (
    AUTO_NODE_POLICY,
    BY_GITOPS,
    binding_for,
    give_auto_node_policy,
)
from eksid_core.kinds.entry.spec import Entry
from eksid_core.kinds.explanation import Case, KindLinks, Link, broken, ok, refusal
from eksid_core.model.asks import Access, Group, NodeEntry
from eksid_core.model.reasons import QUEUED, Reason
from eksid_core.planning.changes import is_ours


def _mode(case: Case) -> Link:
    text = f"The authentication mode is {case.world.cluster.authentication_mode}."
    return case.obstacle_link("mode") or ok("mode", text)


def _auto_node_policy(case: Case) -> Link | None:
    live = case.live if case.grant.ask == NodeEntry("EC2") else None
    if not (live and isinstance(live.spec, Entry)) or AUTO_NODE_POLICY in live.spec.policies:
        return None
    text = f"The entry lacks {AUTO_NODE_POLICY}, which Auto Mode's nodes need."
    if is_ours(case.desired.record, live, case.world):
        fix = f"Add access: [{AUTO_NODE_POLICY}] to the mapping, and apply it."
    else:
        fix = give_auto_node_policy(case.grant.arn, case.world.cluster)
    return broken("policy", Reason("no-node-policy", text, fix))


def _entry_advice(case: Case) -> Iterator[str]:
    if isinstance(case.grant.ask, Group):
        yield "A group gives only what RBAC bindings in the cluster give it. Those are not checked."
    if isinstance(case.grant.ask, Access) and not case.grant.ask.custom:
        yield "Access policies do not show in `kubectl auth can-i --list`, nor apply under --as."
    if case.world.cluster.authentication_mode == "API_AND_CONFIG_MAP":
        yield "The entry overrides any aws-auth row for the same principal."


def _bindings(case: Case) -> Link | None:
    """Reports what the stack last recorded, since only the stack can get into the cluster."""
    binding = binding_for(case.grant, case.world.applied)
    if binding is None:
        return None
    if not case.world.settings.manage_rbac:
        return Link("rbac", "unknown", BY_GITOPS.text)
    recorded = case.recorded_for(binding)
    if recorded and recorded.state in ("active", "external"):
        return ok("rbac", "The policy's role and binding were in the cluster at the last look.")
    return refusal("rbac", recorded or binding.marked("pending", QUEUED), case.wait_or_status)


LINKS = KindLinks((_mode,), after=(_auto_node_policy, _bindings), advice=_entry_advice)
