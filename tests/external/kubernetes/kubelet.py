"""A stand-in for the scheduler and the kubelet. No container runs."""

import json
import threading
from contextlib import contextmanager, suppress

from urllib3.exceptions import ProtocolError

NODE = "node-1"


def is_ready(pod):
    conditions = pod["status"].get("conditions", [])
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]


class Kubelet:
    """Binds pods to nodes, marks them ready, and finishes their deletion."""

    def __init__(self, server):
        self.server = server
        self.history = []  # every version of every pod, in order
        self._pods = {}
        self._held = lambda pod: False
        self._lock = threading.Lock()

    def hold(self, which=lambda pod: True):
        """Leaves these pods as they are, until `release`: new ones pending, deleted ones there."""
        with self._lock:
            self._held = which

    def release(self):
        with self._lock:
            self._held = lambda pod: False
            for pod in self._pods.values():
                self._advance(pod)

    def follow(self, events):
        for event in map(json.loads, events):
            pod = event["object"]
            with self._lock:
                self.history.append(pod)
                self._pods[pod["metadata"]["uid"]] = pod
                if event["type"] == "DELETED":
                    del self._pods[pod["metadata"]["uid"]]
                elif not self._held(pod):
                    self._advance(pod)

    def _advance(self, pod):
        """Takes one step. If the pod has changed since, the call fails, and an event follows."""
        meta, request = pod["metadata"], self.server.request
        path = f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}"
        same = {key: meta[key] for key in ("name", "uid", "resourceVersion")}
        if "deletionTimestamp" in meta:
            request(
                "DELETE", path, {"gracePeriodSeconds": 0, "preconditions": {"uid": meta["uid"]}}
            )
        elif "nodeName" not in pod["spec"]:
            request("POST", f"{path}/binding", {"metadata": same, "target": {"name": _node(pod)}})
        elif pod["status"]["phase"] == "Pending":
            status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
            request("PATCH", f"{path}/status", {"metadata": same, "status": status})


def _node(pod):
    """Returns the node that a DaemonSet chose, or else the first."""
    match pod["spec"].get("affinity", {}).get("nodeAffinity", {}):
        case {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}:
            return term["matchFields"][0]["values"][0]
    return NODE


@contextmanager
def running_kubelet(server):
    kubelet = Kubelet(server)
    events = server.request("GET", "/api/v1/pods?watch=true", preload_content=False)

    def follow():
        with suppress(ProtocolError):  # the block has ended
            kubelet.follow(events)

    thread = threading.Thread(target=follow, daemon=True)
    thread.start()
    try:
        yield kubelet
    finally:
        events.shutdown()
        thread.join()
        events.close()
