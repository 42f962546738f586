"""Decides whether a pod has its credentials. It does no I/O."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal

from eksid.api.pods.model import (
    IRSA_PAIR,
    POD_IDENTITY_PAIR,
    SKIP_ANNOTATION,
    SKIP_LABEL,
    STATIC_KEY,
    Container,
    Node,
    Pod,
)
from eksid_core.model.reasons import NO_REASON, Reason

Code = Literal[
    "ok", "not-injected", "uses-irsa", "no-association", "static-keys", "no-agent",
    "unsupported-node",
]  # fmt: skip

_AGENT = "Install the eks-pod-identity-agent add-on, and let its pods run on this node."
_HYBRID = "Set daemonsets.hybrid.create in the configuration of the eks-pod-identity-agent add-on."
_ENDED = "Give the access again, or else replace the pod to end its credentials."
_UNCHECKED = "The role's trust policy was not read, so STS may refuse it."


@dataclass(frozen=True)
class Roles:
    """The roles of a pod's service account, as ARNs."""

    association: str | None = None
    dead: Reason = NO_REASON  # why the association gives no credentials
    annotation: str | None = None  # the service account's, for IRSA
    refused: Reason = NO_REASON  # why STS would not accept the annotation
    unchecked: bool = False  # the annotation's account was not read
    trusting: tuple[str, ...] = ()  # those that admit it through IRSA
    former: tuple[str, ...] = ()  # those of its past associations, the latest first
    former_irsa: tuple[tuple[str, datetime], ...] = ()  # each with the end of its trust
    recent: tuple[tuple[str, datetime], ...] = ()  # those of `former` that may last, with ends

    @property
    def irsa(self) -> str | None:
        """The annotation's role, if it works."""
        return self.annotation if self.annotation in self.trusting else None

    def associations_kept_by(self, pod: Pod) -> list[str]:
        """Returns the roles of past associations that the pod may hold, the latest first."""
        return [
            role
            for role, ended in self.recent
            if pod.pod_identity and pod.created and pod.created < ended
        ]

    def irsa_kept_by(self, pod: Pod) -> list[str]:
        """Returns the former IRSA roles that the pod may hold. A later pod never got them."""
        return [
            role
            for role, ended in self.former_irsa
            if pod.has_irsa(role) and pod.created and pod.created < ended
        ]


@dataclass(frozen=True)
class Verdict:
    """Whether a pod has its credentials, and if not, why."""

    code: Code
    role: str | None
    reason: str
    fix: str | None = None
    curable: bool = False  # a new pod would be `ok`


def judge(pod: Pod, roles: Roles, node: Node) -> Verdict | None:
    """Returns the pod's verdict, or None if it is ending or has nothing to do with a role.

    What a restart would not cure comes first. `Node()` stands for a node that is not known.
    """
    if pod.ending:
        return None
    if pod.pod_identity and not roles.association:
        reason = "Its association has gone. Its credentials last up to 6 hours."
        fix = _restart(pod) if roles.irsa else _ENDED
        return Verdict(
            "no-association", next(iter(roles.former), None), reason, fix, bool(roles.irsa)
        )
    role = roles.association or roles.irsa or next(filter(pod.has_irsa, roles.trusting), None)
    unchecked = roles.unchecked and not role
    role = roles.annotation if unchecked else role
    if not role:
        return _without_role(pod, roles)
    if keyed := [container.name for container in pod.containers if container.static_keys]:
        reason = f"{STATIC_KEY} is set in {', '.join(keyed)}, and the SDKs prefer it."
        return Verdict("static-keys", role, reason, "Remove the keys from the pod's template.")
    if sources := ", ".join(sorted({str(s) for each in pod.containers for s in each.keys_from})):
        reason = f"It takes {STATIC_KEY} from {sources}, and the SDKs prefer it."
        fix = f"Remove the keys from {sources}, and replace the pod."
        return Verdict("static-keys", role, reason, fix)
    if roles.association and (obstacle := _obstacle(pod, roles, node)):
        return obstacle
    if kept := roles.associations_kept_by(pod):
        reason = "Its association now has another role. It keeps this one for up to 6 hours."
        return Verdict("no-association", kept[0], reason, _restart(pod), curable=True)
    verdict = _wiring(pod, role, roles)
    if verdict.curable and pod.skipped:
        verdict = replace(verdict, fix=f"Remove the label {SKIP_LABEL}.", curable=False)
    if unchecked:  # a new pod that the role refuses could be worse off
        advice = "If the role trusts it, replace the pod." if verdict.curable else verdict.fix
        return Verdict(verdict.code, role, f"{verdict.reason} {_UNCHECKED}", advice)
    return verdict


def _without_role(pod: Pod, roles: Roles) -> Verdict | None:
    """Returns the verdict of a pod that had an IRSA role, or asks for one in vain."""
    if kept := roles.irsa_kept_by(pod):
        reason = "Its IRSA role no longer trusts it. Its credentials last until they expire."
        return Verdict("no-association", kept[0], reason, _ENDED)
    has_irsa = any(container.irsa for container in pod.containers)
    if roles.refused and (pod.has_irsa(roles.annotation or "") or not has_irsa):
        reason = f"Its IRSA annotation gives no credentials. {roles.refused.text}"
        return Verdict("no-association", roles.annotation, reason, roles.refused.fix)
    return None


def _restart(pod: Pod) -> str:
    if pod.controller is None or pod.controller.kind == "Job":
        return "Delete it and create it again, when its work allows."
    return "Run `eksid pods --restart`."


def _obstacle(pod: Pod, roles: Roles, node: Node) -> Verdict | None:
    """Returns what keeps an association from serving the pod, however it is wired."""
    role = roles.association
    if platform := pod.unsupported or node.unsupported:
        reason = f"It runs on {platform}, where Pod Identity does not work."
        return Verdict("unsupported-node", role, reason, "Use IRSA in place of the association.")
    if roles.dead:
        reason = f"Its association gives no credentials. {roles.dead.text}"
        return Verdict("no-association", role, reason, roles.dead.fix)
    if node.lacks_agent:
        reason = "Its node has no ready Pod Identity agent."
        return Verdict("no-agent", role, reason, _HYBRID if node.hybrid else _AGENT)
    return None


def _wiring(pod: Pod, role: str, roles: Roles) -> Verdict:
    way = "Pod Identity" if roles.association else "IRSA"

    def wired(container: Container) -> bool:
        return container.pod_identity if roles.association else container.irsa is not None

    if not pod.containers:
        reason, fix = "The webhook skips all its containers.", f"Correct {SKIP_ANNOTATION}."
        return Verdict("not-injected", role, reason, fix)
    pair = POD_IDENTITY_PAIR if roles.association else IRSA_PAIR
    for container in pod.containers:
        if not wired(container) and (own := [name for name in container.sets if name in pair]):
            reason = f"{container.name} sets {own[0]} itself, so the webhook does not wire it."
            return Verdict("not-injected", role, reason, "Remove that from the pod's template.")
    has_irsa = any(container.irsa for container in pod.containers)
    if roles.association and has_irsa and not pod.pod_identity:
        reason = "It still has IRSA, although there is now an association."
        return Verdict("uses-irsa", role, reason, _restart(pod), curable=True)
    if roles.association and has_irsa:  # the webhook gives one or the other, never both
        reason = "Its template sets IRSA's variables, which the SDKs prefer to Pod Identity."
        return Verdict("uses-irsa", role, reason, "Remove AWS_ROLE_ARN from the pod's template.")
    if not any(map(wired, pod.containers)):
        return Verdict("not-injected", role, f"It was created without {way}.", _restart(pod), True)
    if not roles.association and not pod.has_irsa(role):
        reason = "It is wired for another role than its service account's annotation names."
        return Verdict("not-injected", role, reason, _restart(pod), curable=True)
    if missed := [container.name for container in pod.containers if not wired(container)]:
        reason = f"{way} is missing from {', '.join(missed)}, which came after the webhook ran."
        fix = f"Put it in the pod's template, or in {SKIP_ANNOTATION} if it needs no role."
        return Verdict("not-injected", role, reason, fix)
    unread = ", ".join(pod.unread)
    unless = f" Keys in its envFrom would win, and eksid has not read {unread}." if unread else ""
    return Verdict("ok", role, f"It is wired for {way}.{unless}")
