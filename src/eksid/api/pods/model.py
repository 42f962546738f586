"""Small values for what Kubernetes shows. They keep no variable's value."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from hashlib import sha256
from typing import Any, Self

ROLE_ANNOTATION = "eks.amazonaws.com/role-arn"
SKIP_ANNOTATION = "eks.amazonaws.com/skip-containers"
SKIP_LABEL = "eks.amazonaws.com/skip-pod-identity-webhook"
_AGENT = "eks-pod-identity-agent"
# The webhook adds a pair only to a container that has neither variable.
POD_IDENTITY_PAIR = ("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE")
IRSA_PAIR = ("AWS_ROLE_ARN", "AWS_WEB_IDENTITY_TOKEN_FILE")
STATIC_KEY = "AWS_ACCESS_KEY_ID"


def digest(role: str) -> str:
    """Returns what stands for a role's ARN in `Container.irsa`."""
    return sha256(role.encode()).hexdigest()[:32]


@dataclass(frozen=True, slots=True)
class EnvSource:
    """A Secret or a ConfigMap in `envFrom`, of which one key would become `STATIC_KEY`."""

    kind: str
    name: str
    key: str
    optional: bool

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @classmethod
    def among(cls, items: Iterable[dict[str, Any]]) -> tuple[Self, ...]:
        """Returns those that their prefix does not rule out."""
        return tuple(
            cls(kind, ref.get("name", ""), STATIC_KEY[len(prefix) :], bool(ref.get("optional")))
            for item in items
            if STATIC_KEY[:-1].startswith(prefix := item.get("prefix") or "")
            for kind, field in (("Secret", "secretRef"), ("ConfigMap", "configMapRef"))
            if (ref := item.get(field))
        )


@dataclass(frozen=True, slots=True)
class Container:
    """How a container or an init container finds its credentials."""

    name: str
    pod_identity: bool = False
    irsa: str | None = None  # the `digest` of its role
    static_keys: bool = False
    sets: tuple[str, ...] = ()  # the names that it has of the two pairs, even with no value
    env_from: tuple[EnvSource, ...] = ()  # those that may give it keys, and were not read
    keys_from: tuple[EnvSource, ...] = ()  # those that do

    @classmethod
    def parse(cls, item: dict[str, Any], has_token: bool) -> Self:
        env = {e["name"]: e for e in item.get("env") or () if e.get("value") or e.get("valueFrom")}
        irsa = all(name in env for name in IRSA_PAIR)
        names = {each["name"] for each in item.get("env") or ()}
        return cls(
            item["name"],
            pod_identity=has_token and all(name in env for name in POD_IDENTITY_PAIR),
            irsa=digest(env["AWS_ROLE_ARN"].get("value", "")) if irsa else None,
            static_keys=STATIC_KEY in env,
            sets=tuple(name for name in POD_IDENTITY_PAIR + IRSA_PAIR if name in names),
            # Even an empty variable in `env` wins over `envFrom`.
            env_from=() if STATIC_KEY in names else EnvSource.among(item.get("envFrom") or ()),
        )


@dataclass(frozen=True, slots=True)
class Controller:
    """What would replace a pod, such as a ReplicaSet."""

    kind: str
    name: str
    uid: str


@dataclass(frozen=True, slots=True)
class Pod:
    """What eksid needs to know of a pod."""

    namespace: str
    name: str
    uid: str
    created: datetime | None
    service_account: str
    workload: str  # such as Deployment/api, or Pod/NAME if it has no controller
    controller: Controller | None
    containers: tuple[Container, ...]  # without those that the webhook is told to skip
    skipped: bool  # its label keeps the webhook from seeing it
    node: str | None
    unsupported: str | None  # Fargate or Windows, if the pod itself shows it
    ready: bool
    ending: bool  # it has finished, or is terminating
    agent: bool  # it is a Pod Identity agent

    @property
    def subject(self) -> str:
        return f"{self.namespace}/{self.service_account}"

    @property
    def pod_identity(self) -> bool:
        return any(container.pod_identity for container in self.containers)

    @property
    def unread(self) -> list[str]:
        """The sources in `envFrom` that may give a container keys."""
        return sorted({str(source) for each in self.containers for source in each.env_from})

    def has_irsa(self, role: str) -> bool:
        """Whether any container is wired for this role through IRSA."""
        return digest(role) in (container.irsa for container in self.containers)

    @classmethod
    def parse(cls, item: dict[str, Any]) -> Self:
        """Returns the pod in an API server's answer."""
        metadata, spec, status = item["metadata"], item["spec"], item.get("status") or {}
        labels, name = metadata.get("labels") or {}, metadata.get("name", "")
        owners = [each for each in metadata.get("ownerReferences") or () if each.get("controller")]
        controller = next((Controller(o["kind"], o["name"], o["uid"]) for o in owners), None)
        skipped = (metadata.get("annotations") or {}).get(SKIP_ANNOTATION, "").split(",")
        containers = [*(spec.get("initContainers") or ()), *spec["containers"]]
        token = any(map(_is_pod_identity_token, spec.get("volumes") or ()))
        conditions = {each["type"]: each["status"] for each in status.get("conditions") or ()}
        system = (spec.get("os") or {}).get("name")
        platform = Node.parse({"kubernetes.io/os": system} | (spec.get("nodeSelector") or {}))
        fargate = "eks.amazonaws.com/fargate-profile" in labels
        created = metadata.get("creationTimestamp")
        return cls(
            namespace=metadata["namespace"],
            name=name,
            uid=metadata.get("uid", ""),
            created=datetime.fromisoformat(created) if created else None,
            service_account=spec.get("serviceAccountName") or "default",
            workload=_workload(controller, labels) if controller else f"Pod/{name}",
            controller=controller,
            containers=tuple(
                Container.parse(each, token) for each in containers if each["name"] not in skipped
            ),
            skipped=SKIP_LABEL in labels,
            node=spec.get("nodeName"),
            unsupported="Fargate" if fargate else platform.unsupported,
            ready=conditions.get("Ready") == "True",
            ending="deletionTimestamp" in metadata
            or status.get("phase") in ("Succeeded", "Failed"),
            agent=bool(spec.get("hostNetwork")) and any(map(_is_agent, spec["containers"])),
        )


@dataclass(frozen=True, slots=True)
class Node:
    """Whether a node can serve Pod Identity."""

    unsupported: str | None = None  # Fargate or Windows
    hybrid: bool = False
    lacks_agent: bool = False  # it is known to need one, and to have none that is ready

    @classmethod
    def parse(cls, labels: dict[str, Any], lacks_agent: bool = False) -> Self:
        compute = labels.get("eks.amazonaws.com/compute-type")
        windows = "Windows" if labels.get("kubernetes.io/os") == "windows" else None
        unsupported = "Fargate" if compute == "fargate" else windows
        return cls(unsupported, compute == "hybrid", lacks_agent and compute != "auto")


def _is_pod_identity_token(volume: dict[str, Any]) -> bool:
    sources = (volume.get("projected") or {}).get("sources") or ()
    audiences = (each.get("serviceAccountToken", {}).get("audience") for each in sources)
    return volume["name"] == "eks-pod-identity-token" or "pods.eks.amazonaws.com" in audiences


def _is_agent(container: dict[str, Any]) -> bool:
    """Whether it runs the agent. Helm can rename the pod, and a mirror the image."""
    return any(_AGENT in container.get(key, "") for key in ("name", "image"))


def _workload(controller: Controller, labels: dict[str, str]) -> str:
    suffix = f"-{labels.get('pod-template-hash')}"
    if controller.kind == "ReplicaSet" and controller.name.endswith(suffix):
        return f"Deployment/{controller.name.removesuffix(suffix)}"
    return f"{controller.kind}/{controller.name}"
