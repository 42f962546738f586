"""Replaces the pods that a restart would cure, one at a time, through the Eviction API."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import groupby
from typing import Literal

from eksid.api.pods.connection import Connection, KubernetesFailure
from eksid.api.pods.model import Node, Pod
from eksid.api.pods.probe import IN_A_ROW, dry_run, looks
from eksid.api.pods.report import PodRow, Pods
from eksid.api.pods.verdicts import Code, judge
from eksid.api.pods.workloads import KINDS, Workload
from eksid_core.adapters.progress import progress
from eksid_core.model.clusters import ClusterId
from eksid_core.model.results import NotInJson

_SCALE_DOWN = "To end its credentials, scale its workload down."
State = Literal["planned", "left", "gone", "replaced", "evicted"]


@dataclass(frozen=True)
class RestartRow:
    """A pod that is not `ok`, and what becomes of it. `evicted` means no better replacement."""

    cluster: str
    namespace: str
    name: str
    workload: str
    role: str | None
    code: Code
    state: State
    reason: str
    found: NotInJson[PodRow]


@dataclass(frozen=True)
class Restart:
    """The pods to replace in order, or what became of them."""

    pods: list[RestartRow]
    failures: list[str]
    hints: NotInJson[list[str]] = field(default_factory=list)
    connections: NotInJson[dict[ClusterId, Connection]] = field(default_factory=dict)

    @property
    def planned(self) -> list[RestartRow]:
        return [row for row in self.pods if row.state == "planned"]

    @property
    def needs_attention(self) -> bool:
        return any(row.state not in ("replaced", "gone") for row in self.pods)


class _Stop(Exception):
    """The reason why work on a pod cannot go on."""


def plan_restart(found: Pods, revoked: bool) -> Restart:
    """Returns what a restart would do. `revoked` adds the pods that hold a role they have lost."""
    # Pods that are not ready go first, since they cost nothing. Then a StatefulSet's order.
    faulty = sorted(
        (row for row in found.pods if row.code != "ok"),
        key=lambda row: (_workload(row), row.pod.ready, len(row.name), row.name),
    )
    groups = [list(rows) for _, rows in groupby(faulty, _workload)]
    rows = [
        row
        for group in progress(groups, len(groups), "Reading workloads")
        for row in _plan_workload(found.connections[group[0].cluster_id], group, revoked)
    ]
    return Restart(rows, found.failures, found.hints, found.connections)


def _workload(row: PodRow) -> tuple[str, str, str]:
    return row.cluster, row.namespace, row.workload


def _plan_workload(
    connection: Connection, rows: list[PodRow], revoked: bool
) -> Iterator[RestartRow]:
    reasons = {row.name: _not_for_restart(row, revoked) for row in rows}
    first = next((row for row in rows if not reasons[row.name]), None)
    obstacle = _Replacement(connection, first, 0).obstacle() if first else None
    for row in rows:
        reason = reasons[row.name] or obstacle
        place = row.cluster, row.namespace, row.name, row.workload, row.role, row.code
        yield RestartRow(*place, "left" if reason else "planned", reason or row.reason, row)


def _not_for_restart(row: PodRow, revoked: bool) -> str | None:
    """Returns why the pod is never evicted, if it is not."""
    if not row.curable:
        holds = row.pod.pod_identity or row.roles.irsa_kept_by(row.pod)
        if row.code != "no-association" or row.roles.association or not holds:
            return f"A restart would not help. {row.reason} {row.fix or ''}".strip()
        if not revoked:
            return f"{row.reason} To end them now, name the role with --principal."
    kind = row.pod.controller.kind if row.pod.controller else None
    if kind in (None, "Node"):
        return "No controller would replace it. Create it again yourself."
    if kind not in KINDS:
        return f"It belongs to a {kind}, which could lose its work. Replace it yourself."
    return None


def restart(plan: Restart, timeout: float) -> Restart:
    """Replaces the planned pods. Each wait lasts at most `timeout` seconds.

    A pod that cannot be evicted ends its workload's turn, and a bad replacement ends everything.
    """
    rows, failures = [], list(plan.failures)
    left: dict[tuple[str, str, str], str] = {}
    stopped = None
    for row in progress(plan.pods, len(plan.pods), "Replacing pods"):
        if row.state != "planned":
            rows.append(row)
        elif earlier := stopped or left.get(_workload(row.found)):
            rows.append(replace(row, state="left", reason=earlier))
        else:
            work = _Replacement(plan.connections[row.found.cluster_id], row.found, timeout)
            state, reason = work.run()
            rows.append(replace(row, state=state, reason=reason))
            if state == "left":
                left[_workload(row.found)] = reason
            if state == "evicted":
                stopped = f"The restart stopped at {row.namespace}/{row.name}."
                failures.append(f"replacing {row.namespace}/{row.name} on {row.cluster}: {reason}")
    return replace(plan, pods=rows, failures=failures)


class _Replacement:
    """Replaces one pod."""

    def __init__(self, connection: Connection, row: PodRow, timeout: float) -> None:
        self._connection, self._row, self._timeout = connection, row, timeout
        self._workload = Workload(connection, row.pod)
        self._streak = 0
        self._before: set[str] = set()  # the workload's pods when the eviction was sent

    def obstacle(self) -> str | None:
        """Returns why the workload must be left alone, as far as reading can tell."""
        row = self._row
        try:
            template = Pod.parse(self._workload.template())
            if row.curable and any(container.irsa for container in template.containers):
                return "A restart would not help. Remove AWS_ROLE_ARN from the pod's template."
            return self._node_fault(row.pod) or (
                self._workload.read()[1] if row.pod.ready else None
            )
        except KubernetesFailure as failure:
            return str(failure)

    def run(self) -> tuple[State, str]:
        try:
            self._until(self._evict)
            if not self._before:
                return "gone", "It had already gone."
            self._until(self._replaced)
        except (_Stop, KubernetesFailure) as failure:
            return "evicted" if self._before else "left", str(failure)
        return "replaced", "Its replacement is ready."

    def _until(self, step: Callable[[], str | None]) -> None:
        """Repeats a step until it gives no reason to wait."""
        reason = None
        for _ in looks(self._timeout):
            if not (reason := step()):
                return
        raise _Stop(f"Gave up after {self._timeout:g} s. {reason}")

    def _evict(self) -> str | None:
        """Evicts the pod if all is well now, and otherwise returns what to wait for."""
        old = self._row.pod
        unproven = self._node_fault(old) or self._dry_run()
        pods, degraded = self._workload.read()  # last, so that it is fresh
        if not (now := next((pod for pod in pods if pod.uid == old.uid), None)):
            return None
        if now.ending:
            return "It has not finished terminating."
        if reason := unproven or (degraded if now.ready else None):
            return reason
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": old.name},
            "deleteOptions": {"preconditions": {"uid": old.uid}},
        }
        self._before = {pod.uid for pod in pods}
        try:
            path = f"/api/v1/namespaces/{old.namespace}/pods/{old.name}/eviction"
            self._connection.post(path, eviction)
        except KubernetesFailure as failure:
            if failure.cause or 400 <= failure.status < 500:  # otherwise it may have been evicted
                self._before = set()
            if failure.status not in (404, 409, 429):
                raise
            return str(failure)
        return None

    def _dry_run(self) -> str | None:
        """Returns a reason until enough dry runs in a row show that a new pod would be better."""
        streak, self._streak = self._streak, 0
        try:
            pod = dry_run(self._connection, self._row.namespace, self._workload.template())
        except KubernetesFailure as failure:
            if failure.cause != "admission":
                raise
            if not self._row.curable:  # a policy may refuse a pod until it is wired: never, here
                raise _Stop(f"Nothing could replace it. {failure} {_SCALE_DOWN}") from None
            return str(failure)
        if fault := self._fault(pod):
            return f"A dry run shows that a new pod would be no better. {fault}"
        self._streak = streak + 1
        return None if self._streak >= IN_A_ROW else "Too few dry runs in a row were good."

    def _replaced(self) -> str | None:
        """Returns what to wait for, until the pod has gone and a better one is ready."""
        pods, _ = self._workload.read()
        new = [pod for pod in pods if pod.uid not in self._before and not pod.ending]
        for pod in new:
            if fault := self._fault(pod):
                raise _Stop(f"Its replacement {pod.name} is no better. {fault}")
        if any(pod.uid == self._row.pod.uid for pod in pods):
            return "It has not finished terminating."
        if not (ready := next((pod for pod in new if pod.ready), None)):
            return f"Its replacement {new[0].name} is not ready." if new else "Nothing replaced it."
        fault = self._node_fault(ready)
        return fault and f"Its replacement {ready.name} is no better. {fault}"

    def _fault(self, pod: Pod) -> str | None:
        """Returns why a new pod is no better than the old one."""
        if not self._row.curable:  # it is to lose a role
            return "It is still wired for Pod Identity." if pod.pod_identity else None
        verdict = judge(pod, replace(self._row.roles, recent=()), Node())
        if not verdict:
            return "It has no role."
        return None if verdict.code == "ok" else verdict.reason

    def _node_fault(self, pod: Pod) -> str | None:
        """Returns why Pod Identity, if it is needed, would not work on the pod's node."""
        if not (self._row.roles.association and pod.node):
            return None
        node = self._workload.node(pod.node)
        if node.unsupported or node.lacks_agent:
            return f"The node {pod.node} has no ready Pod Identity agent."
        return None
