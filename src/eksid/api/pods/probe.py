"""Asks a cluster what a new pod would get, with dry runs that create nothing."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import boto3

from eksid.api.connection import connect, users_session
from eksid.api.errors import READ_ERRORS, Failed, InvalidInput, StackNotFound
from eksid.api.operate.wait import TimedOut
from eksid.api.pods.connection import Connection, Json, Kubeconfig, KubernetesFailure
from eksid.api.pods.model import ROLE_ANNOTATION, Pod
from eksid_core.adapters.aws import Aws
from eksid_core.adapters.progress import busy
from eksid_core.adapters.retries import attempts
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import some
from eksid_core.readiness.verdict import Readiness
from eksid_core.readiness.waiting import Deadline

IN_A_ROW = 5  # EKS has several API servers, and each learns of an association by itself
_NOTHING = {"cpu": "0", "memory": "0"}
_CREATE_FIRST = "Create the namespace and the service account first, or leave --probe out."


def dry_run(connection: Connection, namespace: str, template: Json) -> Pod:
    """Returns the pod that the cluster would make of a template."""
    metadata = {key: template.get("metadata", {}).get(key) for key in ("labels", "annotations")}
    pod = {"metadata": metadata | {"generateName": "eksid-probe-"}, "spec": template["spec"]}
    return Pod.parse(connection.post(f"/api/v1/namespaces/{namespace}/pods", pod, dryRun="All"))


def looks(seconds: float) -> Iterator[None]:
    """Yields about once a second, and ends when the time is up."""
    with suppress(TimeoutError):
        yield from attempts(TimeoutError(), seconds=seconds, first_pause=0.25, longest_pause=1)


@dataclass
class _Probe:
    """One service account, and how many dry runs in a row have shown its injection."""

    cluster: ClusterId
    subject: str
    irsa_roles: set[str]  # empty if it has an association, which the webhook prefers
    streak: int = 0
    failure: str = ""  # of the last dry run

    def __str__(self) -> str:
        return f"{self.subject} on {self.cluster.name}"

    def run(self, connection: Connection) -> None:
        namespace, _, name = self.subject.partition("/")
        try:
            pod = dry_run(connection, namespace, _template(name, {}))
        except KubernetesFailure as failure:
            if failure.cause != "quota":
                raise
            # A quota demands resources, but a LimitRange may refuse these, so they come second.
            resources = {"requests": _NOTHING, "limits": _NOTHING}
            pod = dry_run(connection, namespace, _template(name, resources))
        wired = any(map(pod.has_irsa, self.irsa_roles)) if self.irsa_roles else pod.pod_identity
        self.streak, self.failure = self.streak + 1 if wired else 0, ""


def _template(service_account: str, resources: Json) -> Json:
    """Returns a pod that the Pod Security level `restricted` admits."""
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {"name": "probe", "image": "pause", "securityContext": security}
    containers = [container | {"resources": resources}]
    return {"spec": {"serviceAccountName": service_account, "containers": containers}}


def probe(
    result: Readiness,
    connection_to: Callable[[ClusterId], Connection],
    deadline: Deadline,
) -> Readiness:
    """Returns a gate's result once new pods are wired for its grants, or raises `TimedOut`.

    It is not ready if a cluster refuses the dry run, since then nothing was observed.
    """
    if not result.ready:
        return result
    waiting, warnings = _probes(result)
    result, refused = replace(result, warnings=result.warnings + warnings), []
    with busy("Probing"):
        for _ in looks(deadline.left):
            for each in list(waiting):
                try:
                    each.run(connection_to(each.cluster))
                except KubernetesFailure as failure:
                    each.streak, each.failure = 0, str(failure)
                    if failure.cause:
                        fix = f" {_CREATE_FIRST}" if failure.cause == "missing" else ""
                        refused.append(f"Could not probe {each}. {failure}{fix}")
                        waiting.remove(each)
                    elif failure.status not in (409, 429) and failure.status < 500:
                        raise Failed(f"Could not probe {each}. {failure}") from None
            if not (waiting := [each for each in waiting if each.streak < IN_A_ROW]):
                return replace(result, ready=not refused, hints=result.hints + refused)
    names = some([str(each) for each in waiting], "service account")
    text = f"Gave up after {deadline.seconds:g} s of waiting for new pods to be wired: {names}."
    if last := next((each.failure for each in waiting if each.failure), None):
        text += f" {last}"
    elif any(each.irsa_roles for each in waiting):
        text += f" For IRSA, check the service account's {ROLE_ANNOTATION}."
    late = TimedOut(text)
    late.result = replace(result, ready=False, hints=result.hints + refused)
    raise late


def _probes(result: Readiness) -> tuple[list[_Probe], list[str]]:
    """Returns a probe for each service account, and warnings of what no dry run can show."""
    roles: dict[tuple[ClusterId, str], set[str]] = defaultdict(set)
    associated = set()
    for row in result.grants:
        if row.kind in ("pod-identity", "irsa") and row.ready and row.cluster_id:
            roles[row.cluster_id, row.subject].add(row.principal or "")
            if row.kind == "pod-identity":
                associated.add((row.cluster_id, row.subject))
    every = [_Probe(*key, set() if key in associated else arns) for key, arns in roles.items()]
    warnings = [f"{each} is a pattern, so it was not probed." for each in every if "*" in str(each)]
    if not every:
        warnings.append("No grant names a service account, so nothing was probed.")
    return [each for each in every if "*" not in each.subject], warnings


class Connections:
    """Opens each cluster's connection once, for a gate whose caller may not read the stack."""

    def __init__(self, stack: str, session: boto3.Session | None, context: str | None) -> None:
        self._stack, self._session, self._context = stack, session, context
        self._kubeconfig = Kubeconfig(context)
        self._opened: dict[ClusterId, Connection] = {}

    def __call__(self, id: ClusterId) -> Connection:
        if id not in self._opened:
            if self._context is not None and self._opened:
                raise InvalidInput("--context is for one cluster. Name it with --cluster.")
            endpoint = None if id.self_managed else self._endpoint(id)
            self._opened[id] = self._kubeconfig.open(self._kubeconfig.context_of(id, endpoint))
        return self._opened[id]

    def _endpoint(self, id: ClusterId) -> str | None:
        """Asks EKS with the caller's own rights, or in another account with the stack's.

        Returns None if the caller has neither, as a pipeline may.
        """
        aws = Aws(self._session or users_session())
        with suppress(StackNotFound, *READ_ERRORS):
            if aws.client("sts").get_caller_identity()["Account"] == id.account:
                found = aws.client("eks", id.region).describe_cluster(name=id.name)
                return str(found["cluster"]["endpoint"])
            return (
                connect(self._stack, self._session)
                .stack.eks(id.account, id.region)
                .endpoint(id.name)
            )
        return None
