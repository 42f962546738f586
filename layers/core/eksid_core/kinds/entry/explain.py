"""The links of a grant on an access entry: the authentication mode, and any RBAC objects."""

from collections.abc import Iterator

from eksid_core.kinds.entry.rules import BY_GITOPS, binding_for
from eksid_core.kinds.explanation import Case, KindLinks, Link, ok, refusal
from eksid_core.model.asks import Access, Group
from eksid_core.model.reasons import QUEUED


def _mode(case: Case) -> Link:
    text = f"The authentication mode is {case.world.cluster.authentication_mode}."
    return case.obstacle_link("mode") or ok("mode", text)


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


LINKS = KindLinks((_mode,), after=(_bindings,), advice=_entry_advice)
