"""A custom access policy as Kubernetes objects, and back. Equal input gives equal objects."""

import json
from collections.abc import Mapping, Sequence

from eksid_core.kinds.rbac.spec import Rbac
from eksid_core.model.manifests import API_GROUP, Manifest, scope_of
from eksid_core.model.policies import policy_group
from eksid_core.model.text import canonical
from eksid_core.planning.resources import OWNER_TAG

# Stands for the role of bindings that disagree or were edited. Kubernetes allows no "/" in a
# role's name, so this never equals what is wanted, and the plan repairs them.
EDITED = "(mixed/edited)"


def object_name(policy: str) -> str:
    """Returns the name of the policy's ClusterRole, and of each of its bindings."""
    return policy_group(policy, None)


def labels(policy: str, owner: str | None = None) -> dict[str, str]:
    """Returns the labels of a policy's objects.

    Printed manifests have no owner, so the stack leaves them to whoever applied them.
    """
    marks = {"app.kubernetes.io/managed-by": "eksid", "eksid/policy": policy}
    return marks | {OWNER_TAG: owner} if owner else marks


def cluster_role(policy: str, spec: Rbac, owner: str | None = None) -> Manifest:
    """Returns the ClusterRole of a policy that has rules of its own."""
    return _head("ClusterRole", policy, "", owner) | {"rules": json.loads(spec.rules)}


def binding(policy: str, spec: Rbac, scope: str, owner: str | None = None) -> Manifest:
    """Returns the policy's binding in the namespace `scope`, or cluster-wide if that is empty."""
    return _head("RoleBinding" if scope else "ClusterRoleBinding", policy, scope, owner) | {
        "roleRef": _reference("ClusterRole", spec.cluster_role or object_name(policy)),
        "subjects": _subjects(policy, scope),
    }


def manifests(policies: Mapping[str, Rbac]) -> list[Manifest]:
    """Returns the objects for someone else to apply, each role before its bindings."""
    objects = []
    for policy, spec in sorted(policies.items()):
        if spec.rules:
            objects.append(cluster_role(policy, spec))
        objects += [binding(policy, spec, scope) for scope in sorted(spec.scopes)]
    return objects


def spec_of(policy: str, objects: Sequence[Manifest]) -> Rbac:
    """Returns the spec that a policy's objects in a cluster add up to."""
    roles = [found for found in objects if found["kind"] == "ClusterRole"]
    bindings = [found for found in objects if found["kind"] != "ClusterRole"]
    targets = {_target(policy, found) for found in bindings}
    rules = ""
    if roles:
        rules = canonical(roles[0].get("rules") or [])
        if roles[0].get("aggregationRule"):
            targets = {EDITED}
        elif targets == {object_name(policy)}:
            targets = set()
    target = EDITED if len(targets) > 1 else next(iter(targets), "")
    return Rbac(rules, target, tuple(sorted(map(scope_of, bindings))))


def _target(policy: str, found: Manifest) -> str:
    as_written = found.get("subjects") == _subjects(policy, scope_of(found))
    role = found["roleRef"]
    return str(role["name"]) if as_written and role["kind"] == "ClusterRole" else EDITED


def _head(kind: str, policy: str, scope: str, owner: str | None) -> Manifest:
    where = {"namespace": scope} if scope else {}
    return {
        "apiVersion": f"{API_GROUP}/v1",
        "kind": kind,
        "metadata": {"name": object_name(policy), **where, "labels": labels(policy, owner)},
    }


def _subjects(policy: str, scope: str) -> list[dict[str, str]]:
    return [_reference("Group", policy_group(policy, scope or None))]


def _reference(kind: str, name: str) -> dict[str, str]:
    return {"apiGroup": API_GROUP, "kind": kind, "name": name}
