"""What access to a cluster lets its holder do to the service accounts there."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

from eksid.api.access.model import Access
from eksid_core.kinds.access import EVERYWHERE
from eksid_core.model.mappings import AccessPolicy
from eksid_core.model.policies import CLUSTER_ADMIN, policy_of_group, short_name


@dataclass(frozen=True)
class Power:
    """A means of acting as the service accounts of a namespace."""

    how: str  # follows the name of the access, as in "edit@payments can run pods"
    certain: bool = True
    everything: bool = False  # it allows every verb on every resource
    names: tuple[str, ...] = ()  # if any, only these service accounts
    namespace: str | None = EVERYWHERE  # a pattern; None if RBAC decides even that
    access: str = ""
    requested: bool = False  # its holder must first ask for it, with `eksid grant`
    binds: tuple[str, ...] = ()  # if any, it only gives these roles to the service accounts

    @property
    def administers(self) -> bool:
        return self.everything and self.namespace == EVERYWHERE


_EVERYTHING = Power("allows everything", everything=True)
_RUNS_PODS = Power("can run pods")
_WEBSOCKET = Power("can `get` pods/exec, which opens a shell before Kubernetes 1.35", certain=False)
_RBAC = Power("gives whatever RBAC binds to it, and eksid cannot see RBAC", False, namespace=None)
_UNKNOWN = Power("is an AWS policy whose rules eksid does not know", certain=False)
_UNKNOWN_KIND = Power("is a kind of access whose reach eksid does not know", certain=False)
_BINDS = Power("can bind or widen roles")
_WEBHOOKS = Power("can rewrite pods with a webhook")
# STS refuses such a token, which has no audience. Kubernetes accepts it.
_MINTS = Power("can mint service accounts' tokens as Secrets, so their RBAC decides", certain=False)
_DELEGATES = Power("can create objects that a controller acts on with its own rights", False)

# From "Review access policy permissions" in the EKS User Guide. None: no rule reaches into a pod.
_AWS_POLICIES: dict[str, Power | None] = {
    short_name(CLUSTER_ADMIN): _EVERYTHING,
    "admin": _RUNS_PODS,
    "edit": _RUNS_PODS,
    "admin-view": _WEBSOCKET,
    "view": None,
    "AWSBackupFullAccessPolicyForBackup": _WEBSOCKET,  # it may `get` every resource
    "AWSBackupFullAccessPolicyForRestore": Power("can run pods, and bind or widen roles"),
    "AmazonEKSLoadBalancingClusterPolicy": _WEBHOOKS,
    "AmazonEKSSecretAdminPolicy": _MINTS,
    "AmazonEKSArgoCDPolicy": _MINTS,
    "AmazonEKSACKPolicy": _DELEGATES,
    "AmazonEKSKROPolicy": _DELEGATES,
    **{
        f"AmazonEKS{name}Policy": None
        for name in (
            *("ArgoCDCluster", "AutoNode", "ClusterInsights", "Hybrid", "SecretReader"),
            *("BlockStorage", "BlockStorageCluster", "Compute", "ComputeCluster"),
            *("LoadBalancing", "Networking", "NetworkingCluster"),
        )
    },
}


class _Right(NamedTuple):
    """Any of these verbs, on any of these resources of an API group, gives the power."""

    group: str
    resources: str
    verbs: str
    power: Power
    cluster_wide: bool = False  # the resources belong to no namespace


_WRITE = "create update patch"
_RBAC_GROUP = "rbac.authorization.k8s.io"
_ENTERS = Power("can run commands in pods")
_KUBELET = Power("can run commands in pods, through nodes/proxy")
_NEARBY_KUBELET = Power(
    "can `get` nodes/proxy, a shell for whoever can reach a node", certain=False
)
_WRITES_RBAC = _Right(
    _RBAC_GROUP, "roles clusterroles rolebindings clusterrolebindings", _WRITE, _BINDS
)
_IMPERSONATES = Power("can impersonate users or groups")
_BECOMES = Power("can impersonate service accounts, so their RBAC decides", certain=False)
_RIGHTS = (
    _Right("*", "*", "*", _EVERYTHING),
    _Right(_RBAC_GROUP, "roles clusterroles", "bind escalate", _BINDS),
    _Right("", "users groups", "impersonate", _IMPERSONATES, cluster_wide=True),
    _Right(
        "admissionregistration.k8s.io",
        "mutatingwebhookconfigurations",
        _WRITE,
        _WEBHOOKS,
        cluster_wide=True,
    ),
    _Right("", "pods", "create", _RUNS_PODS),
    _Right("", "replicationcontrollers", _WRITE, _RUNS_PODS),
    _Right("apps", "daemonsets deployments replicasets statefulsets", _WRITE, _RUNS_PODS),
    _Right("batch", "jobs", "create", _RUNS_PODS),
    _Right("batch", "cronjobs", _WRITE, _RUNS_PODS),
    _Right("", "serviceaccounts/token", "create", Power("can create service account tokens")),
    _Right("", "pods/exec pods/attach", "create", _ENTERS),
    _Right("", "pods pods/ephemeralcontainers", "update patch", _ENTERS),
    _Right("", "nodes/proxy", "create", _KUBELET, cluster_wide=True),
    _Right("", "nodes/proxy", "get", _NEARBY_KUBELET, cluster_wide=True),
    _Right("", "pods/exec pods/attach", "get", _WEBSOCKET),
    _Right("", "serviceaccounts", "impersonate", _BECOMES),
    _Right("", "secrets", "create", _MINTS),
)


def powers_of(access: Access, policies: Mapping[str, AccessPolicy]) -> tuple[Power, ...]:
    """Returns the powers that the access gives. `policies` are its account's custom ones."""
    return powers_by(access.kind, access.subject, access.namespace, policies)


def powers_by(
    kind: str, subject: str, namespace: str | None, policies: Mapping[str, AccessPolicy]
) -> tuple[Power, ...]:
    """Returns the powers that access with these fields would give."""
    if kind == "access":
        power = _AWS_POLICIES.get(subject.partition("@")[0], _UNKNOWN)
        if power is _WEBHOOKS and namespace != EVERYWHERE:  # they belong to no namespace
            return ()
        return (replace(power, namespace=namespace, access=subject),) if power else ()
    if kind in ("pod-identity", "irsa", "node"):  # other checks cover these
        return ()
    what = f"{kind} {subject}".rstrip()
    if kind not in ("group", "username"):
        return (replace(_UNKNOWN_KIND, namespace=namespace, access=what),)
    name, scope = policy_of_group(subject)
    if kind == "group" and name in policies:
        return _custom(policies[name], scope)
    return (replace(_RBAC, access=what),)


@lru_cache(maxsize=4096)
def _custom(policy: AccessPolicy, namespace: str) -> tuple[Power, ...]:
    """The strongest power over all the service accounts, and any over named ones."""
    if policy.cluster_role == "cluster-admin":
        found = [_EVERYTHING]
    elif policy.cluster_role:
        how = f"is the ClusterRole {policy.cluster_role}, so RBAC that eksid cannot see decides"
        found = [Power(how, certain=False)]
    else:
        rules = json.loads(policy.rules)
        # `bind` and `escalate` only lift a check on writing RBAC.
        writes = any(next(_given(rule, _WRITES_RBAC), None) for rule in rules)
        found = [
            power
            for right in _RIGHTS
            if not (right.cluster_wide and namespace) and (writes or right.power is not _BINDS)
            for rule in rules
            for power in _given(rule, right)
        ]
    general = sorted((each for each in found if not each.names), key=lambda each: not each.certain)
    named = [] if general and general[0].certain else [each for each in found if each.names]
    access = f"{policy.name}@{namespace}" if namespace else policy.name
    return tuple(
        replace(power, namespace=namespace or EVERYWHERE, access=access)
        for power in (*general[:1], *named)
    )


def _given(rule: Mapping[str, list[str]], right: _Right) -> Iterator[Power]:
    """Matches as Kubernetes does: `*` and `*/SUBRESOURCE` are the only patterns."""
    verbs = [verb for verb in right.verbs.split() if {verb, "*"} & {*rule["verbs"]}]
    resources = [
        each
        for each in right.resources.split()
        if {each, "*", "*/" + each.partition("/")[2]} & {*rule.get("resources", ())}
    ]
    if not (verbs and resources and {right.group, "*"} & {*rule.get("apiGroups", ())}):
        return
    names = tuple(rule.get("resourceNames", ()))
    if not names or ("groups" in resources and "system:masters" in names):
        yield right.power
    elif resources[0].startswith("serviceaccounts"):
        yield replace(right.power, names=names)
    # A request to create an object carries no name, so a rule with names never allows it.
    elif right.power is not _EVERYTHING and (verbs != ["create"] or "/" in resources[0]):
        how = f"{right.power.how}, but only through {', '.join(names)}, which eksid cannot see"
        yield Power(how, certain=False)
