"""Judges what access lets its holder do: act as service accounts, or administer the cluster."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Literal, NamedTuple

from eksid_core.kinds.access import EVERYWHERE
from eksid_core.model.asks import Access, Ask, Group, Username
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.mappings import AccessPolicy
from eksid_core.model.policies import CLUSTER_ADMIN, policy_group, policy_of_group, short_name
from eksid_core.model.text import matches

# uncertain: it depends on RBAC in the cluster, which eksid does not read.
Admin = Literal["yes", "uncertain", "no"]
_Rule = Mapping[str, list[str]]  # of Kubernetes' RBAC

SYSTEM = "kube-system"  # Kubernetes lets some of the service accounts there write any RBAC


@dataclass(frozen=True)
class Power:
    """A means of acting as the service accounts of a namespace."""

    how: str  # follows the name of the access, as in "edit@payments can run pods"
    certain: bool = True
    administers: bool = False  # it allows every verb on every resource of the whole cluster
    names: tuple[str, ...] = ()  # if any, only these service accounts
    namespace: str | None = EVERYWHERE  # a pattern; None if RBAC decides even that
    access: str = ""
    requested: bool = False  # its holder must first ask for it, with `eksid grant`
    binds: tuple[str, ...] = ()  # if any, it only gives these roles to the service accounts

    @property
    def escalates(self) -> bool:
        """Whether it reaches every service account of kube-system."""
        return not (self.names or self.binds) and matches(self.namespace or "", SYSTEM)

    def given_by(self, access: str, namespace: str | None) -> "Power":
        """Returns the power as some access gives it, on a namespace or else the whole cluster."""
        whole = self.administers and not namespace
        return replace(self, access=access, namespace=namespace or EVERYWHERE, administers=whole)


_EVERYTHING = Power("allows everything", administers=True)
_RUNS_PODS = Power("can run pods")
_WEBSOCKET = Power("can `get` pods/exec, which opens a shell before Kubernetes 1.35", certain=False)
_RBAC = Power("gives whatever RBAC binds to it, and eksid cannot see RBAC", False, namespace=None)
_UNKNOWN = Power("is an AWS policy whose rules eksid does not know", certain=False)
_UNKNOWN_KIND = Power("is a kind of access whose reach eksid does not know", certain=False)
_BINDS = Power("can bind or widen roles")
_MAY_BIND = Power("can bind or widen roles, if other access lets it write RBAC", certain=False)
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


def admin_by(powers: Iterable[Power]) -> Admin:
    """Returns whether the powers make their holder an administrator, or may let it become one."""
    risks = [power for power in powers if power.escalates or power.namespace is None]
    return "yes" if any(power.administers for power in risks) else "uncertain" if risks else "no"


def powers_asked(ask: Ask, policies: Mapping[str, AccessPolicy]) -> tuple[Power, ...]:
    """Returns the powers that an ask for a policy, a group or a username would give."""
    if isinstance(ask, Access) and ask.custom:
        return powers_of("group", policy_group(ask.policy, ask.namespace), None, policies)
    by_entry = isinstance(ask, Access | Group | Username)
    return powers_of(ask.kind, ask.subject, None, policies) if by_entry else ()


def powers_allowed(guardrail: Guardrail, policies: Mapping[str, AccessPolicy]) -> Iterator[Power]:
    """Yields the powers of the policies and groups that a guardrail allows."""
    scoped = [(policy, name) for policy in guardrail.access for name in guardrail.namespaces]
    for policy, namespace in (*((policy, None) for policy in guardrail.cluster_access), *scoped):
        yield from powers_asked(Access(policy, namespace, policy in policies), policies)
    for group in guardrail.groups:
        yield from powers_of("group", group, None, policies)


def powers_of(
    kind: str, subject: str, namespace: str | None, policies: Mapping[str, AccessPolicy]
) -> tuple[Power, ...]:
    """Returns the powers that such access gives. `policies` are its account's custom ones."""
    if kind == "access":
        name, _, scope = subject.partition("@")
        power = _AWS_POLICIES.get(name, _UNKNOWN)
        if power is _WEBHOOKS and scope:  # they belong to no namespace
            return ()
        return (power.given_by(subject, scope),) if power else ()
    if kind in ("pod-identity", "irsa", "node"):  # other checks cover these
        return ()
    what = f"{kind} {subject}".rstrip()
    if kind not in ("group", "username"):
        return (replace(_UNKNOWN_KIND, namespace=namespace, access=what),)
    name, scope = policy_of_group(subject)
    if kind == "group" and name in policies:
        return custom_powers(policies[name], scope)
    return (replace(_RBAC, access=what),)


@lru_cache(maxsize=4096)
def custom_powers(policy: AccessPolicy, namespace: str = "") -> tuple[Power, ...]:
    """Returns a custom policy's strongest power over all service accounts, and any over some."""
    if policy.cluster_role == "cluster-admin":
        found = [_EVERYTHING]
    elif policy.cluster_role:
        how = f"is the ClusterRole {policy.cluster_role}, so RBAC that eksid cannot see decides"
        found = [Power(how, certain=False)]
    else:
        rules = json.loads(policy.rules)
        # `bind` and `escalate` only lift a check on writing RBAC, which other access may allow.
        writes = any(next(_given(rule, _WRITES_RBAC), None) for rule in rules)
        found = [
            power if writes or right.power is not _BINDS else _MAY_BIND
            for right in _RIGHTS
            if not (namespace and (right.cluster_wide or (right.power is _BINDS and not writes)))
            for rule in rules
            for power in _given(rule, right)
        ]
    general = sorted((each for each in found if not each.names), key=lambda each: not each.certain)
    named = [] if general and general[0].certain else [each for each in found if each.names]
    access = f"{policy.name}@{namespace}" if namespace else policy.name
    return tuple(power.given_by(access, namespace) for power in (*general[:1], *named))


def rules_within(rules: Iterable[_Rule], wider: Sequence[_Rule]) -> bool:
    """Whether each Kubernetes rule is part of one of the `wider` ones."""

    def is_part(rule: _Rule, whole: _Rule) -> bool:
        names, allowed = rule.get("resourceNames"), whole.get("resourceNames")
        return (not allowed or bool(names and {*names} <= {*allowed})) and all(
            "*" in whole.get(field, ()) or {*values} <= {*whole.get(field, ())}
            for field, values in rule.items()
            if field != "resourceNames"
        )

    return all(any(is_part(rule, whole) for whole in wider) for rule in rules)


def _given(rule: _Rule, right: _Right) -> Iterator[Power]:
    """Matches as Kubernetes does: `*` and `*/SUBRESOURCE` are the only patterns."""
    verbs = [verb for verb in right.verbs.split() if {verb, "*"} & {*rule["verbs"]}]
    resources = [
        each
        for each in right.resources.split()
        if {each, "*", re.sub(".+/", "*/", each)} & {*rule.get("resources", ())}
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
