"""The service accounts that a preset's name stands for, in tags and files."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from eksid_core.model.text import Invalid, did_you_mean

_LOAD_BALANCER_CONTROLLER = "kube-system/aws-load-balancer-controller"
_VPC_CNI = "kube-system/aws-node"

# Roles in the field are tagged with these names, so changing a value would move their grants.
# Each name's permissions and sources are in api/presets/data/, which the functions do not need.
SERVICE_ACCOUNTS = {
    "aws-gateway-controller": "aws-application-networking-system/gateway-api-controller",
    "aws-load-balancer-controller": _LOAD_BALANCER_CONTROLLER,
    "aws-load-balancer-controller-tgb-only": _LOAD_BALANCER_CONTROLLER,
    "cert-manager": "cert-manager/cert-manager",
    "cloudwatch-observability": "amazon-cloudwatch/cloudwatch-agent",
    "cluster-autoscaler": "kube-system/cluster-autoscaler",
    "ebs-csi": "kube-system/ebs-csi-controller-sa",
    "efs-csi": "kube-system/efs-csi-controller-sa",
    "external-dns": "external-dns/external-dns",
    "external-secrets": "external-secrets/external-secrets",
    "fsx-csi": "kube-system/fsx-csi-controller-sa",
    "karpenter": "kube-system/karpenter",
    "managed-prometheus": "prometheus/amp-iamproxy-ingest-service-account",
    "mountpoint-s3-csi": "kube-system/s3-csi-driver-sa",
    "node-termination-handler": "kube-system/aws-node-termination-handler",
    "privateca-issuer": "aws-privateca-issuer/aws-privateca-issuer",
    "velero": "velero/velero-server",
    "vpc-cni": _VPC_CNI,
    "vpc-cni-ipv6": _VPC_CNI,
}


@dataclass(frozen=True)
class OwnPreset:
    """A name that a mappings file gives to a service account."""

    name: str
    service_account: str  # namespace/serviceaccount


OwnPresets = Mapping[str, str]  # service accounts, by name
NO_PRESETS: OwnPresets = MappingProxyType({})


def expand(word: str, own: OwnPresets = NO_PRESETS) -> str:
    """Returns namespace/serviceaccount for PRESET or PRESET@NAMESPACE. One with a slash stays."""
    if "/" in word:
        return word
    name, at, namespace = word.partition("@")
    # A file's own comes first, so that a name which a later eksid builds in moves no grant.
    found = own.get(name.lower()) or SERVICE_ACCOUNTS.get(name.lower())
    if found is None:
        hint = did_you_mean(name, [*SERVICE_ACCOUNTS, *own], "`eksid role --list` shows them.")
        raise Invalid(
            f"{word!r} is not a service account. Write namespace/serviceaccount, or name a "
            f"preset. {hint}"
        )
    usual, _, service_account = found.partition("/")
    return f"{namespace if at else usual}/{service_account}"
