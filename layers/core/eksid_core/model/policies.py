"""Parses and spells the names of EKS access policies."""

import re
from collections.abc import Collection
from typing import NamedTuple

from eksid_core.model.text import OUR_GROUPS, Invalid, did_you_mean

CLUSTER_ADMIN = "AmazonEKSClusterAdminPolicy"
AUTO_NODE = "AmazonEKSAutoNodePolicy"
SHORT_NAMES = {
    "view": "AmazonEKSViewPolicy",
    "edit": "AmazonEKSEditPolicy",
    "admin": "AmazonEKSAdminPolicy",
    "admin-view": "AmazonEKSAdminViewPolicy",
    "cluster-admin": CLUSTER_ADMIN,
}
_BY_FULL_NAME = {full: short for short, full in SHORT_NAMES.items()}
BUILT_IN_NAMES = (
    *SHORT_NAMES,
    *_BY_FULL_NAME,
    AUTO_NODE,
    "AmazonEKSSecretReaderPolicy",
    "AmazonEKSSecretAdminPolicy",
)
_SPELLINGS = {name.lower(): SHORT_NAMES.get(name, name) for name in BUILT_IN_NAMES}
_ARN = re.compile(r"arn:[a-z-]+:eks::aws:cluster-access-policy/(\w+)", re.ASCII)
# AWS keeps adding policies, so any name of their form passes. Not all start with Amazon or AWS.
_AMAZONS = re.compile(r"(Amazon|AWS)[A-Za-z0-9]{1,120}")
AWS_NAME = re.compile(rf"{_AMAZONS.pattern}|[A-Z][A-Za-z0-9]{{1,120}}Policy")
CUSTOM_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


class PolicyRef(NamedTuple):
    """The name of one of AWS's policies, or of a custom one."""

    name: str  # in full
    custom: bool = False

    def __str__(self) -> str:
        """Returns the name, or the ARN if the name could also be a custom policy's."""
        ambiguous = not self.custom and CUSTOM_NAME.fullmatch(self.name)
        return policy_arn(self.name, "aws") if ambiguous else self.name


def parse_policy(text: str, custom: Collection[str] = ()) -> PolicyRef:
    """Parses the name of one of AWS's policies, or of a `custom` one. An ARN is always AWS's."""
    by_arn = _ARN.fullmatch(text)
    name = by_arn[1] if by_arn else text
    if name.lower() in _SPELLINGS:
        return PolicyRef(_SPELLINGS[name.lower()])
    if by_arn or _AMAZONS.fullmatch(name):
        return PolicyRef(name)
    if name.lower() in custom:
        return PolicyRef(name.lower(), custom=True)
    cut_short = [full for full in _BY_FULL_NAME if name.endswith("Policy") and full.endswith(name)]
    if AWS_NAME.fullmatch(name) and not cut_short:
        return PolicyRef(name)
    hint = did_you_mean(text, cut_short or [*SHORT_NAMES, *sorted(custom)])
    raise Invalid(f"{text!r} is not an access policy. {hint}")


def is_reserved(name: str) -> bool:
    """Whether a lower-case name stands for one of AWS's policies."""
    return name in _SPELLINGS


def policy_group(policy: str, namespace: str | None) -> str:
    """Returns the Kubernetes group through which an entry gets a custom policy."""
    return f"{OUR_GROUPS}{policy}" + (f":{namespace}" if namespace else "")


def policy_of_group(group: str) -> tuple[str, str]:
    """Returns the policy and namespace in one of eksid's groups, or empty texts for any other."""
    name, _, namespace = group.removeprefix(OUR_GROUPS).partition(":")
    return (name, namespace) if group.startswith(OUR_GROUPS) else ("", "")


def short_name(policy: str) -> str:
    return _BY_FULL_NAME.get(policy, policy)


def policy_arn(policy: str, partition: str) -> str:
    return f"arn:{partition}:eks::aws:cluster-access-policy/{policy}"
