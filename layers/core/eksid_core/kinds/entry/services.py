"""Tells the access entries that AWS services make from those that people make.

EKS does not say who made an entry, and anyone can attach a service's access policy. So an entry
counts as a service's only if nobody but that service can assume its role.
"""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.principals import is_service_linked
from eksid_core.planning.principals import Reading
from eksid_core.planning.trust.statements import listed, statements

# These are stored as an entry's `service`, like the keys of _SERVICES.
LINKED = "a service-linked role"
NODES = "a managed node group, Fargate profile or Auto Mode"


@dataclass(frozen=True)
class _Service:
    """A service that makes an entry for an ordinary role."""

    principals: tuple[str, ...]
    policies: tuple[str, ...] = ()
    type: str = "STANDARD"

    def may_have_made(self, spec: Entry) -> bool:
        # An entry has no policy between the service's first and second call.
        bare = not (spec.policies or spec.groups)
        return spec.type == self.type and (bare or any(p in spec.policies for p in self.policies))

    def alone_assumes(self, role: Reading) -> bool:
        trusted = [s.get("Principal") for s in statements(role.trust) if s["Effect"] == "Allow"]
        return bool(trusted) and all(
            isinstance(principal, dict)
            and principal.keys() == {"Service"}
            and set(listed(principal["Service"])) <= set(self.principals)
            for principal in trusted
        )


_SERVICES = {
    "an EKS capability": _Service(
        ("capabilities.eks.amazonaws.com",),
        (
            "AmazonEKSACKPolicy",
            "AmazonEKSArgoCDClusterPolicy",
            "AmazonEKSArgoCDPolicy",
            "AmazonEKSKROPolicy",
        ),
    ),
    "AWS Backup": _Service(
        ("backup.amazonaws.com", "restore-testing.backup.amazonaws.com"),
        ("AWSBackupFullAccessPolicyForBackup", "AWSBackupFullAccessPolicyForRestore"),
    ),
    "SageMaker HyperPod": _Service(("sagemaker.amazonaws.com",), type="HYPERPOD_LINUX"),
}


def service_of(
    arn: str,
    spec: Entry,
    read_role: Callable[[], Reading | None],
    node_roles: Callable[[], Collection[str]],
) -> str:
    """Returns what AWS made the entry for, or "". It reads only what the entry leaves open."""
    if is_service_linked(arn):
        return LINKED
    if spec.type != "STANDARD" and arn in node_roles():
        return NODES
    possible = [name for name, service in _SERVICES.items() if service.may_have_made(spec)]
    # Some services write their service-linked role's ARN without its path.
    if not (possible or ":role/AWSServiceRoleFor" in arn) or not (role := read_role()):
        return ""
    if is_service_linked(role.identity.arn):
        return LINKED
    return next((name for name in possible if _SERVICES[name].alone_assumes(role)), "")


def added_policies(spec: Entry) -> dict[str, tuple[str, ...]]:
    """Returns the access policies of a STANDARD entry that are not its service's own."""
    own = _SERVICES[spec.service].policies if spec.service in _SERVICES else ()
    return {policy: scope for policy, scope in spec.policies.items() if policy not in own}
