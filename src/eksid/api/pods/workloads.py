"""Reads a workload as it is now, to say whether it can spare a pod."""

from dataclasses import dataclass

from eksid.api.pods.connection import Connection, Json
from eksid.api.pods.model import Node, Pod

KINDS = ("ReplicaSet", "StatefulSet", "DaemonSet")  # the controllers known to replace a pod


@dataclass(frozen=True)
class Workload:
    """The workload of a pod whose controller is one of `KINDS`."""

    connection: Connection
    pod: Pod

    def _get(self, kind: str, name: str) -> Json:
        path = f"/apis/apps/v1/namespaces/{self.pod.namespace}/{kind.lower()}s/{name}"
        return self.connection.get(path)

    def template(self) -> Json:
        """Returns what the pod's controller would make its replacement from."""
        controller = self.pod.controller
        spec = self._get(controller.kind, controller.name)["spec"] if controller else {}
        template: Json = spec["template"]
        claims = {each["metadata"]["name"] for each in spec.get("volumeClaimTemplates", ())}
        volumes = [v for v in template["spec"].get("volumes", ()) if v["name"] not in claims]
        volumes += [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in claims]
        template["spec"]["volumes"] = volumes
        template.setdefault("metadata", {})["namespace"] = self.pod.namespace
        return template

    def read(self) -> tuple[list[Pod], str | None]:
        """Returns its pods, and the reason if it cannot spare a ready one."""
        found = self._get(*self.pod.workload.split("/"))
        spec, status = found["spec"], found["status"]
        labels = spec["selector"].get("matchLabels", {})
        items = self.connection.items(
            f"/api/v1/namespaces/{self.pod.namespace}/pods",
            labelSelector=",".join(f"{key}={value}" for key, value in labels.items()),
        )
        pods = [pod for pod in map(Pod.parse, items) if pod.workload == self.pod.workload]
        running = [pod for pod in pods if not pod.ending]
        wanted = max(len(running), spec.get("replicas", status.get("desiredNumberScheduled", 0)))
        # The status honours minReadySeconds, but it lags, so the pods are counted too.
        available = status.get("availableReplicas", status.get("numberAvailable", 0))
        if (ready := min(available, sum(pod.ready for pod in running))) < wanted:
            return pods, f"Only {ready} of its workload's {wanted} pods are ready."
        updated = status.get("updatedReplicas", status.get("updatedNumberScheduled", 0))
        behind = found["kind"] != "ReplicaSet" and updated < wanted
        if behind or status.get("observedGeneration") != found["metadata"]["generation"]:
            return pods, "Its workload has a rollout to finish."
        return pods, None

    def node(self, name: str) -> Node:
        """Returns whether a node can serve Pod Identity. It is read only if no agent runs there."""
        there = self.connection.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name}")
        if any(pod.agent and pod.ready and not pod.ending for pod in map(Pod.parse, there)):
            return Node()
        found = self.connection.items("/api/v1/nodes", fieldSelector=f"metadata.name={name}")
        labels: Json = next((each["metadata"].get("labels", {}) for each in found), {})
        return Node.parse(labels, lacks_agent=True)
