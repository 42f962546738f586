"""Judges whether access makes its holder an administrator of the whole cluster."""

import json
from collections.abc import Iterable
from typing import Literal

from eksid_core.kinds.rbac.spec import Rbac
from eksid_core.model.mappings import AccessPolicy

# uncertain: it depends on Kubernetes objects, which a plan does not read.
Admin = Literal["yes", "uncertain", "no"]

RANK: dict[Admin, int] = {"no": 0, "uncertain": 1, "yes": 2}
# By each of these, a holder may get more than the rules list.
_ESCALATING = {"bind", "escalate", "impersonate", "*"}


def strongest(verdicts: Iterable[Admin]) -> Admin:
    """Returns the most that any of the verdicts says."""
    return max(verdicts, key=RANK.__getitem__, default="no")


def admin_by(policy: AccessPolicy | Rbac) -> Admin:
    """Returns what a custom policy makes of someone who has it on the whole cluster."""
    rules = json.loads(policy.rules or "[]")
    if policy.cluster_role == "cluster-admin" or any(
        all("*" in rule.get(name, ()) for name in ("apiGroups", "resources", "verbs"))
        and not rule.get("resourceNames")
        for rule in rules
    ):
        return "yes"
    escalates = any(_ESCALATING & {*rule.get("verbs", ())} for rule in rules)
    return "uncertain" if policy.cluster_role or escalates else "no"
