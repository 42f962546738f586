"""Works out each service account's roles on a cluster, and the faults in service accounts."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from eksid.api.access.inventory import Inventory
from eksid.api.access.model import Access
from eksid.api.pods.irsa import Annotation, IrsaCheck
from eksid.api.pods.model import ROLE_ANNOTATION, Pod
from eksid.api.pods.verdicts import Roles
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import names_principal
from eksid_core.model.principals import account_of
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.model.text import matches, nearest
from eksid_core.planning.history import HistoryEntry
from eksid_core.stack import Stack

Annotations = Mapping[str, Annotation]  # of every service account, by NAMESPACE/NAME
_CREDENTIALS_LAST = timedelta(hours=6)
_IAM_LAG = timedelta(minutes=1)  # STS may go on trusting for a moment


@dataclass(frozen=True)
class ServiceAccountRow:
    """A service account that a grant names, and that cannot use it."""

    cluster: str
    namespace: str
    name: str
    role: str
    code: Literal["missing", "no-annotation", "wrong-annotation"]
    reason: str
    fix: str


class ClusterRoles:
    """What the inventory says of one cluster's service accounts."""

    def __init__(self, stack: Stack, inventory: Inventory, id: ClusterId) -> None:
        self._inventory, self._check = (
            inventory,
            IrsaCheck(stack, inventory, inventory.described[id]),
        )
        self._access = [each for each in inventory.access if each.cluster_id == id]
        self._associations = {a.subject: a for a in self._access if a.kind == "pod-identity"}
        self._irsa = [each for each in self._access if each.kind == "irsa"]
        self._ended: dict[str, list[HistoryEntry]] = defaultdict(list)  # the latest first
        for line in reversed(inventory.history):
            if ClusterId(line.account, line.region, line.cluster) == id and _is_ending(line):
                self._ended[line.subject].append(line)

    def of(self, subject: str, annotation: Annotation) -> Roles:
        """Returns the roles of NAMESPACE/NAME."""
        found = self._associations.get(subject)
        lines = self._ended.get(subject, [])
        associated = [line for line in lines if line.kind != "irsa"]
        since = self._inventory.taken - _CREDENTIALS_LAST
        role = found.principal if found else None
        recent = [line for line in associated if line.principal != role and line.time > since]
        refused = NO_REASON if found else self._check.refusal(subject, annotation)
        trusting = [each.principal for each in self._irsa if matches(each.subject, subject)]
        dead = found and found.dead and Reason(found.code or "", found.dead, found.fix or "")
        return Roles(
            association=role,
            dead=dead or NO_REASON,
            annotation=annotation.role,
            refused=refused,
            unchecked=self._check.is_outside(annotation.role),
            trusting=tuple(each for each in trusting if not (refused and each == annotation.role)),
            former=tuple(line.principal for line in associated),
            former_irsa=tuple(
                (line.principal, line.time + _IAM_LAG)
                for line in lines
                if line.kind == "irsa" and account_of(line.principal) in self._inventory.iam
            ),
            recent=tuple((line.principal, line.time) for line in recent),
        )

    def namespaces(self, principal: str) -> set[str]:
        """Returns the namespaces, or patterns, in which the principal has or had a pod's role."""
        subjects = [each.subject for each in self._access if _is_of(principal, each)]
        for subject, lines in self._ended.items():
            subjects += [subject for line in lines if names_principal(principal, line.principal)]
        return {subject.partition("/")[0] for subject in subjects}

    def concerns(self, principal: str | None, pod: Pod, roles: Roles, role: str | None) -> bool:
        """Whether `--principal` names the verdict's role, or another that the pod may hold."""
        if principal is None:
            return True
        found = self._associations.get(pod.subject)
        held = [role, *(found.roles if found else ()), *roles.associations_kept_by(pod)]
        held += [each for each in roles.trusting if pod.has_irsa(each)] + roles.irsa_kept_by(pod)
        return any(names_principal(principal, each) for each in held if each)

    def faults(
        self, cluster: str, annotations: Annotations, principal: str | None
    ) -> Iterator[ServiceAccountRow]:
        """Yields the granted service accounts that are missing, or lack their IRSA annotation."""
        granted: dict[str, list[Access]] = defaultdict(list)
        for each in self._access:
            if each.behind and "*" not in each.subject:
                granted[each.subject].append(each)
        for subject, access in sorted(granted.items()):
            if not (asked := [each.principal for each in access if _is_of(principal, each)]):
                continue
            namespace, _, name = subject.partition("/")
            role, annotation = asked[0], annotations.get(subject, Annotation()).role
            place = cluster, namespace, name, role
            if subject not in annotations:
                near = nearest(subject, annotations)
                reason = "It does not exist." + (f" Did you mean {near}?" if near else "")
                fix = "Create the service account, or correct the name in the grant."
                yield ServiceAccountRow(*place, "missing", reason, fix)
            elif subject not in self._associations and all(
                each.principal != annotation for each in access
            ):
                words = ["-n", namespace, name, f"{ROLE_ANNOTATION}={role}"]
                fix = f"Run `kubectl annotate serviceaccount --overwrite {shlex.join(words)}`."
                if annotation:
                    reason = f"Its IRSA annotation names {annotation}."
                    yield ServiceAccountRow(*place, "wrong-annotation", reason, fix)
                else:
                    yield ServiceAccountRow(
                        *place, "no-annotation", "It has no IRSA annotation.", fix
                    )


def _is_of(principal: str | None, access: Access) -> bool:
    return any(names_principal(principal, role) for role in access.roles)


def _is_ending(line: HistoryEntry) -> bool:
    """Whether the line says that a service account lost a role."""
    if line.action == "foreign":
        return (line.kind, line.state) == ("association", "gone") and bool(line.principal)
    return line.action == "revoked" and line.kind in ("pod-identity", "irsa")
