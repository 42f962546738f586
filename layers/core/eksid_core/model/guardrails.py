"""Defines guardrails, which say what tags may ask for."""

from dataclasses import dataclass
from datetime import timedelta

from eksid_core.model.arns import Arn
from eksid_core.model.asks import Access, Ask, Group, Irsa, PodIdentity
from eksid_core.model.clusters import Cluster
from eksid_core.model.policies import short_name
from eksid_core.model.selectors import Selector
from eksid_core.model.text import matches_any, show_duration


@dataclass(frozen=True)
class Guardrail:
    """What the tags on some roles may ask for, and on which clusters."""

    name: str
    roles: tuple[str, ...]  # patterns over path and name, such as apps/payments/*
    selector: Selector
    namespaces: tuple[str, ...] = ()
    pod_identity: bool = False
    access: tuple[str, ...] = ()  # each `PolicyRef` as text, within `namespaces`
    cluster_access: tuple[str, ...] = ()  # the same, at any scope
    groups: tuple[str, ...] = ()
    irsa: bool = False
    edit_trust: bool = False  # whether eksid may write the role's trust for what this allows
    max_duration: timedelta | None = None
    requesters: tuple[str, ...] = ()  # patterns over role/PATH/NAME, user/PATH/NAME or a whole ARN
    description: str = ""

    def covers(self, path_and_name: str) -> bool:
        return matches_any(self.roles, path_and_name)

    def objection_to_caller(self, caller: str, account: str) -> tuple[str, str] | None:
        """Returns the same as `objection`, for a request by the role or user with this ARN.

        A pattern with no account is about `account`, the cluster's: anyone can name a role in
        their own. Case counts, as it does in the IAM policies that guard a path.
        """
        arn = Arn.parse(caller)
        names = (caller, arn.resource) if arn.account == account else (caller,)
        if any(matches_any(self.requesters, name) for name in names):
            return None
        return f"requests from {names[-1]}", ", ".join(self.requesters) or "no requesters"

    def objection_to_length(self, lasts: timedelta | None) -> tuple[str, str] | None:
        """Returns the same as `objection`, for a request that lasts this long, or for ever."""
        if self.max_duration is None or (lasts is not None and lasts <= self.max_duration):
            return None
        what = "tags with no eksid/expires" if lasts is None else "so late an eksid/expires"
        return what, f"at most {show_duration(self.max_duration)} from when eksid first sees it"

    def objection(self, ask: Ask, cluster: Cluster) -> tuple[str, str] | None:
        """Returns None if `ask` is allowed; otherwise what is not allowed, and what would be."""
        if not self.selector.matches(cluster):
            return f"cluster {cluster.id.name}", str(self.selector)
        match ask:
            case PodIdentity() if not self.pod_identity:
                return "Pod Identity", "no podIdentity"
            case Irsa() if not self.irsa:
                return "IRSA", "no irsa"
            case Access() if str(ask.ref) in self.cluster_access:
                return None
            case Access(namespace=None):
                return f"cluster-wide {ask.subject}", _listed(self.cluster_access, "clusterAccess")
            case Access() if str(ask.ref) not in self.access:
                return f"policy {short_name(str(ask.ref))}", _listed(self.access, "access")
            case (
                PodIdentity(namespace=namespace)
                | Irsa(namespace=namespace)
                | Access(namespace=str(namespace))
            ):
                if matches_any(self.namespaces, namespace):
                    return None
                return f"namespace {namespace}", _listed(self.namespaces, "namespaces")
            case Group() if matches_any(self.groups, ask.subject):
                return None
            case Group():
                return f"group {ask.subject}", _listed(self.groups, "groups")
        return ask.kind, "that only from a file"


def _listed(values: tuple[str, ...], field: str) -> str:
    return ", ".join(map(short_name, values)) or f"no {field}"
