"""A cluster with workloads, as a test works with it."""

import json

from tests.external.deployed.support import REGION, eventually
from tests.external.kubernetes.injector import EKS
from tests.external.kubernetes.kubelet import NODE, is_ready

AGENT = "eks-pod-identity-agent"
RBAC = "/apis/rbac.authorization.k8s.io/v1"
# In the order in which they are cleared away.
APIS = {
    "Deployment": "/apis/apps/v1",
    "ReplicaSet": "/apis/apps/v1",
    "StatefulSet": "/apis/apps/v1",
    "DaemonSet": "/apis/apps/v1",
    "Job": "/apis/batch/v1",
    "PodDisruptionBudget": "/apis/policy/v1",
    "ResourceQuota": "/api/v1",
    "Pod": "/api/v1",
    "ServiceAccount": "/api/v1",
}
NAMESPACES = ("payments", "shop", "kube-system")


def path(kind, namespace="payments"):
    return f"{APIS[kind]}/namespaces/{namespace}/{kind.lower()}s"


def container(name="app", **variables):
    env = [{"name": key, "value": value} for key, value in variables.items()]
    return {"name": name, "image": name, "env": env}


def template(name, labels=None, annotations=None, **spec):
    """Returns a pod whose service account and label `app` are `name`. Keywords go in its spec."""
    return {
        "metadata": {"labels": {"app": name} | (labels or {}), "annotations": annotations},
        "spec": {"serviceAccountName": name, "containers": [container()]} | spec,
    }


class Cluster:
    def __init__(self, server, webhook, kubelet, kubeconfig):
        self.server = server
        self.webhook = webhook
        self.kubelet = kubelet
        self.kubeconfig = kubeconfig

    def start(self):
        self.kubeconfig.write_text(json.dumps(self.server.kubeconfig()))
        self.node(NODE)
        # Like the add-on, this agent keeps to Linux on EC2 nodes outside Auto Mode.
        term = [
            {"key": "kubernetes.io/os", "operator": "In", "values": ["linux"]},
            {
                "key": EKS + "compute-type",
                "operator": "NotIn",
                "values": ["fargate", "hybrid", "auto"],
            },
        ]
        required = {"nodeSelectorTerms": [{"matchExpressions": term}]}
        self.deploy(
            *(AGENT, "DaemonSet", 1, "kube-system"),
            labels={"app.kubernetes.io/name": AGENT},
            containers=[{"name": AGENT, "image": f"registry.invalid/eks/{AGENT}:v0.1.30"}],
            hostNetwork=True,
            affinity={"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
        )

    def clear(self):
        self.kubelet.release()
        now = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}

        def is_empty():
            deleted = [
                self.server.call("DELETE", f"{path(kind, namespace)}?{ours}", now)["items"]
                for kind in APIS
                for namespace in NAMESPACES
            ]
            assert not any(deleted)

        ours = "fieldSelector=metadata.name!=default"
        eventually(is_empty)
        self.server.call("DELETE", "/api/v1/nodes")

    # ---- What users do ----

    def node(self, name, labels=None):
        metadata = {"name": name, "labels": {"kubernetes.io/os": "linux"} | (labels or {})}
        status = {"conditions": [{"type": "Ready", "status": "True"}]}
        self.server.call("POST", "/api/v1/nodes", {"metadata": metadata, "status": status})

    def service_account(self, name, namespace="payments", irsa=None):
        """Makes it if need be. `irsa` is a role's ARN for its annotation."""
        accounts = path("ServiceAccount", namespace)
        self.server.request("POST", accounts, {"metadata": {"name": name}})
        if irsa:
            annotated = {"metadata": {"annotations": {EKS + "role-arn": irsa}}}
            self.server.call("PATCH", f"{accounts}/{name}", annotated)

    def deploy(self, name, kind="Deployment", replicas=1, namespace="payments", wait=True, **pod):
        """Makes a workload or a bare Pod, with its service account. Keywords are `template`'s."""
        body = template(name, **pod)
        self.service_account(body["spec"]["serviceAccountName"], namespace)
        if kind == "Job":
            body["spec"]["restartPolicy"] = "Never"
            body = {"metadata": {}, "spec": {"template": body, "parallelism": replicas}}
        elif kind != "Pod":
            spec = {"template": body, "selector": {"matchLabels": {"app": name}}}
            size = {} if kind == "DaemonSet" else {"replicas": replicas}
            body = {"metadata": {}, "spec": spec | size}
        body["metadata"]["name"] = name
        self.server.call("POST", path(kind, namespace), body)
        if wait and kind not in ("Pod", "Job"):
            self.available(name, kind, replicas, namespace)
        return self.ready(name, replicas, namespace) if wait else None

    def budget(self, name, namespace="payments", **spec):
        """Gives a workload a disruption budget, such as minAvailable=2, and awaits its status."""
        budgets, selector = path("PodDisruptionBudget", namespace), {"matchLabels": {"app": name}}
        body = {"metadata": {"name": name}, "spec": spec | {"selector": selector}}
        self.server.call("POST", budgets, body)

        def is_counted():
            assert self.server.call("GET", f"{budgets}/{name}")["status"]["expectedPods"]

        eventually(is_counted)

    def sign_in(self, *rules):
        """Makes KUBECONFIG a user's who may only do this, such as "list pods,nodes"."""
        metadata = {"name": "tester", "labels": {"eksid/policy": "tester"}}  # so it is cleared away
        parsed = [[words.split(",") for words in rule.split()] for rule in rules]
        allowed = [{"apiGroups": ["*"], "verbs": verbs, "resources": on} for verbs, on in parsed]
        self.server.call("POST", f"{RBAC}/clusterroles", {"metadata": metadata, "rules": allowed})
        binding = {
            "metadata": metadata,
            "roleRef": {"kind": "ClusterRole", "name": "tester"},
            "subjects": [{"kind": "User", "name": "tester"}],
        }
        self.server.call("POST", f"{RBAC}/clusterrolebindings", binding)
        self.kubeconfig.write_text(json.dumps(self.server.kubeconfig(token=self.server.user_token)))

    def name_by_arn(self, account):
        """Names the cluster in KUBECONFIG as `aws eks update-kubeconfig` does."""
        name = f"arn:aws:eks:{REGION}:{account}:cluster/prod"
        self.kubeconfig.write_text(json.dumps(self.server.kubeconfig(name)))

    # ---- What is there ----

    def pods(self, name, namespace="payments"):
        return self.server.call("GET", f"{path('Pod', namespace)}?labelSelector=app={name}")[
            "items"
        ]

    def ready(self, name, replicas=1, namespace="payments"):
        """Returns a workload's pods, once there are so many and all are ready."""

        def all_ready():
            pods = self.pods(name, namespace)
            assert [is_ready(pod) for pod in pods] == [True] * replicas
            return pods

        return eventually(all_ready)

    def available(self, name, kind="Deployment", replicas=1, namespace="payments"):
        """Waits until a workload's status, which lags behind its pods, counts so many."""

        def is_counted():
            status = self.server.call("GET", f"{path(kind, namespace)}/{name}")["status"]
            assert status.get("availableReplicas", status.get("numberAvailable")) == replicas

        eventually(is_counted)

    def admitted(self, name, namespace="payments"):
        """Returns the last version of every pod that a workload ever had, oldest first."""
        pods = self._history(name, namespace) + self.pods(name, namespace)
        return list({pod["metadata"]["uid"]: pod for pod in pods}.values())

    def ready_counts(self, name, namespace="payments"):
        """Returns how many of a workload's pods were ready, after each change of that number."""
        ready, counts = {}, [0]
        for pod in self._history(name, namespace):
            ready[pod["metadata"]["uid"]] = is_ready(pod)
            if sum(ready.values()) != counts[-1]:
                counts.append(sum(ready.values()))
        return counts

    def _history(self, name, namespace):
        return [
            pod
            for pod in self.kubelet.history
            if pod["metadata"]["namespace"] == namespace
            and pod["metadata"].get("labels", {}).get("app") == name
        ]
