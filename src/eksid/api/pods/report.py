"""Compares the running pods of a fleet with its associations and IRSA grants."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from eksid.api.access.inventory import Question, who
from eksid.api.errors import InvalidInput
from eksid.api.fleet import FleetReader
from eksid.api.pods.connection import Connection, Kubeconfig, KubernetesFailure
from eksid.api.pods.env_from import EnvReader
from eksid.api.pods.irsa import Annotation
from eksid.api.pods.model import Node, Pod
from eksid.api.pods.roles import Annotations, ClusterRoles, ServiceAccountRow
from eksid.api.pods.verdicts import Code, Roles, judge
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import check_path, cluster_labels, count, no_such_principal
from eksid_core.model.results import NotInJson
from eksid_core.stack import Stack


@dataclass(frozen=True)
class PodRow:
    """A pod that has a role, or had one, with its verdict."""

    cluster: str  # the shortest name that tells it from the others
    namespace: str
    name: str
    service_account: str
    workload: str
    role: str | None
    code: Code
    reason: str
    fix: str | None
    curable: NotInJson[bool]
    cluster_id: NotInJson[ClusterId]
    pod: NotInJson[Pod]
    roles: NotInJson[Roles]
    node: NotInJson[Node]


@dataclass
class Pods:
    """Whether pods have their credentials. What could not be read is in `failures`."""

    pods: list[PodRow] = field(default_factory=list)
    service_accounts: list[ServiceAccountRow] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    hints: NotInJson[list[str]] = field(default_factory=list)
    connections: NotInJson[dict[ClusterId, Connection]] = field(default_factory=dict)

    @property
    def needs_attention(self) -> bool:
        return bool(self.service_accounts) or any(row.code != "ok" for row in self.pods)


def pods(
    stack: Stack, question: Question, context: str | None, attention: bool, read_env_from: bool
) -> Pods:
    """Returns the pods that the question is about. `attention` leaves out those that are `ok`."""
    kubeconfig, principal = Kubeconfig(context), question.principal
    # Another principal's association decides what this one's pods get, so all are read.
    inventory = who(stack, replace(question, principal=None, whole_iam=True, for_pods=True))
    if context is not None and len(inventory.clusters) > 1:
        raise InvalidInput("--context is for one cluster. Name it with --cluster.")
    if not inventory.failures:
        check_path(principal, inventory.existing, (line.principal for line in inventory.history))
    ids = [id for id, cluster in inventory.described.items() if cluster.status != "CREATING"]
    labels, result = cluster_labels(ids), Pods(failures=inventory.failures)

    def read(id: ClusterId) -> Pods | None:
        roles, namespaces = ClusterRoles(stack, inventory, id), {question.namespace or "*"}
        if principal is not None:
            if not (theirs := roles.namespaces(principal)):
                return None
            namespaces = namespaces if question.namespace else theirs
        try:
            connection = kubeconfig.connect(stack, id)
            reader = _ClusterReader(connection, id, labels[id], namespaces)
            return reader.read(roles, principal, read_env_from)
        except KubernetesFailure as failure:
            return Pods(failures=[f"the pods of {id}: {failure}"])

    found = FleetReader(result.failures).map(read, ids, "Reading pods")
    for each in found.values():
        result.pods += [row for row in each.pods if row.code != "ok" or not attention]
        result.service_accounts += each.service_accounts
        result.failures += each.failures
        result.connections |= each.connections
    unread = sum(r.code == "ok" and bool(r.pod.unread) for e in found.values() for r in e.pods)
    if unread and not read_env_from:
        result.hints.append(
            f"{count(unread, 'pod')} with the code ok may have keys from envFrom, which the SDKs "
            "would prefer. --read-env-from looks for them in those Secrets and ConfigMaps."
        )
    if principal is not None and not found:
        names = {name for access in inventory.access for name in access.names}
        result.hints.append(no_such_principal(principal, names))
    elif inventory.unmatched and not any(each.pods for each in found.values()):
        result.hints.append(inventory.unmatched)
    return result


class _ClusterReader:
    """Reads these namespaces of one cluster, or all of them if one is a pattern."""

    def __init__(
        self, connection: Connection, id: ClusterId, label: str, namespaces: set[str]
    ) -> None:
        self._connection, self._id, self._label = connection, id, label
        self._whole = any("*" in each for each in namespaces)
        scoped = [f"/api/v1/namespaces/{each}" for each in sorted(namespaces)]
        self._paths = ["/api/v1"] if self._whole else scoped
        self._result = Pods(connections={id: connection})

    def read(self, known: ClusterRoles, principal: str | None, read_env_from: bool) -> Pods:
        annotations = self._annotations()
        running = [
            Pod.parse(item)
            for path in self._paths
            for item in self._connection.items(f"{path}/pods")
        ]
        subjects = {pod.subject for pod in running}
        roles = {each: known.of(each, annotations.get(each, Annotation())) for each in subjects}
        asked = [
            pod
            for pod in running
            if (verdict := judge(pod, roles[pod.subject], Node()))
            and known.concerns(principal, pod, roles[pod.subject], verdict.role)
        ]
        if read_env_from:
            sources = EnvReader(self._connection)
            asked = sources.resolved(asked)
            self._result.failures += [f"{self._id}: {gap}" for gap in sources.failures]
        nodes = self._nodes([pod for pod in asked if roles[pod.subject].association], running)
        for pod in sorted(asked, key=lambda pod: (pod.namespace, pod.workload, pod.name)):
            node = nodes.get(pod.node or "", Node())
            if verdict := judge(pod, roles[pod.subject], node):
                row = PodRow(
                    *(self._label, pod.namespace, pod.name, pod.service_account, pod.workload),
                    *(verdict.role, verdict.code, verdict.reason, verdict.fix, verdict.curable),
                    *(self._id, pod, roles[pod.subject], node),
                )
                self._result.pods.append(row)
        self._result.service_accounts += known.faults(self._label, annotations, principal)
        return self._result

    def _annotations(self) -> Annotations:
        found = (
            item["metadata"]
            for path in self._paths
            for item in self._connection.items(f"{path}/serviceaccounts", only_metadata=True)
        )
        return {
            f"{each['namespace']}/{each['name']}": Annotation.parse(each.get("annotations", {}))
            for each in found
        }

    def _nodes(self, associated: Sequence[Pod], running: Sequence[Pod]) -> dict[str, Node]:
        """Returns the pods' nodes that are not known to have a ready agent. It reads no others."""
        doubted = {pod.node for pod in associated if pod.node and not pod.unsupported}
        agents_known = True
        try:
            if doubted and not self._whole:
                found = self._connection.items(
                    "/api/v1/pods", fieldSelector="spec.hostNetwork=true"
                )
                running = [Pod.parse(item) for item in found]
        except KubernetesFailure as failure:
            agents_known = False
            self._result.failures.append(f"the agents of {self._id}, so none is checked: {failure}")
        doubted -= {pod.node for pod in running if pod.agent and pod.ready and not pod.ending}
        try:
            items = self._connection.items("/api/v1/nodes", only_metadata=True) if doubted else ()
            return {
                each["name"]: Node.parse(each.get("labels", {}), lacks_agent=agents_known)
                for each in (item["metadata"] for item in items)
                if each["name"] in doubted
            }
        except KubernetesFailure as failure:
            self._result.failures.append(f"the nodes of {self._id}, so none is checked: {failure}")
            return {}
