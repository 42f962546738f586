"""A stand-in for EKS's mutating webhook, which wires a pod for its role as the pod is created.

It injects what aws/amazon-eks-pod-identity-webhook does at commit 3bf80a34, given a region and
regional STS. Tokens always last a day, and their paths are Linux's.
"""

import base64
import csv
import json
import ssl
import time
from contextlib import contextmanager
from typing import NamedTuple

from tests.external.deployed.support import REGION, eventually
from tests.external.kubernetes.server import answering

EKS = "eks.amazonaws.com/"


class Method(NamedTuple):
    source_variable: str
    token_variable: str
    volume: str
    folder: str
    file: str


POD_IDENTITY = Method(
    "AWS_CONTAINER_CREDENTIALS_FULL_URI",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE",
    "eks-pod-identity-token",
    "/var/run/secrets/pods.eks.amazonaws.com/serviceaccount",
    "eks-pod-identity-token",
)
IRSA = Method(
    "AWS_ROLE_ARN",
    "AWS_WEB_IDENTITY_TOKEN_FILE",
    "aws-iam-token",
    "/var/run/secrets/eks.amazonaws.com/serviceaccount",
    "token",
)
AGENT_URI = "http://169.254.170.23/v1/credentials"  # only ever a variable's value


def names(items):
    return {item["name"] for item in items or ()}


def wiring(pod):
    """Returns "pod-identity", "irsa" or None, by the pod's volumes."""
    volumes = names(pod["spec"].get("volumes"))
    if POD_IDENTITY.volume in volumes:
        return "pod-identity"
    return "irsa" if IRSA.volume in volumes else None


def inject(pod, method, source, audience):
    spec, annotations = pod["spec"], pod["metadata"].get("annotations", {})
    (skipped,) = csv.reader([annotations.get(EKS + "skip-containers", "")])
    groups = (
        {"AWS_STS_REGIONAL_ENDPOINTS": "regional"},
        {"AWS_DEFAULT_REGION": REGION, "AWS_REGION": REGION},
        {method.source_variable: source, method.token_variable: f"{method.folder}/{method.file}"},
    )
    for container in spec.get("initContainers", []) + spec["containers"]:
        # A container that sets one variable of a group gets none of that group.
        missing = [group for group in groups if not group.keys() & names(container.get("env"))]
        if container["name"] in skipped or not missing:
            continue
        added = [{"name": name, "value": group[name]} for group in missing for name in group]
        container.setdefault("env", []).extend(added)
        if method.volume not in names(container.get("volumeMounts")):
            mount = {"name": method.volume, "readOnly": True, "mountPath": method.folder}
            container.setdefault("volumeMounts", []).append(mount)
    if method.volume not in names(spec.get("volumes")):
        token = {"audience": audience, "expirationSeconds": 86400, "path": method.file}
        volume = {"name": method.volume, "projected": {"sources": [{"serviceAccountToken": token}]}}
        spec.setdefault("volumes", []).insert(0, volume)
    if method is POD_IDENTITY:
        pod["metadata"].setdefault("labels", {})[EKS + "pod-identity"] = "enabled"


class Injector:
    def __init__(self, server):
        self.server = server
        self.reset(None)

    def reset(self, fleet):
        self.fleet = fleet
        self.delay = 0  # seconds until it learns of a new association; math.inf is never
        self.failures = []  # one item is taken for each pod or dry run: True fails that call
        self.reviews = []  # every request, dry runs too

    def answer(self, review):
        request = review["request"]
        self.reviews.append(request)
        if not self.fleet or (self.failures and self.failures.pop(0)):
            return None
        pod, namespace = request["object"], request["namespace"]
        account = pod["spec"]["serviceAccountName"]
        reply = self.server.request(
            "GET", f"/api/v1/namespaces/{namespace}/serviceaccounts/{account}"
        )
        annotations = reply.json()["metadata"].get("annotations", {})
        if self._knows(namespace, account):
            inject(pod, POD_IDENTITY, AGENT_URI, "pods.eks.amazonaws.com")
        elif role := annotations.get(EKS + "role-arn"):
            inject(pod, IRSA, role, annotations.get(EKS + "audience", "sts.amazonaws.com"))
        patch = [
            {"op": "add", "path": f"/{key}", "value": pod[key]} for key in ("metadata", "spec")
        ]
        response = {
            "uid": request["uid"],
            "allowed": True,
            "patchType": "JSONPatch",
            "patch": base64.b64encode(json.dumps(patch).encode()).decode(),
        }
        return {"apiVersion": review["apiVersion"], "kind": review["kind"], "response": response}

    def _knows(self, namespace, account):
        association = self.fleet.association_details("prod").get(f"{namespace}/{account}")
        return association and association["createdAt"].timestamp() + self.delay <= time.time()


@contextmanager
def injecting(server):
    """Yields an injector, once the server asks it about new pods."""
    injector, tls = Injector(server), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(server.folder / "tls.crt", server.folder / "tls.key")
    with answering(injector.answer, tls) as url:
        pods = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
        unskipped = {"key": EKS + "skip-pod-identity-webhook", "operator": "DoesNotExist"}
        authority = base64.b64encode(server.authority.encode()).decode()
        webhook = {
            "name": "pod-identity-webhook.amazonaws.com",
            "clientConfig": {"url": url, "caBundle": authority},
            "rules": [pods | {"operations": ["CREATE"]}],
            "objectSelector": {"matchExpressions": [unskipped]},
            "failurePolicy": "Ignore",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
        server.call(
            "POST",
            "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
            {"metadata": {"name": "pod-identity-webhook"}, "webhooks": [webhook]},
        )

        def is_asked():
            spec = {"containers": [{"name": "app", "image": "app"}]}
            pod = {"metadata": {"name": "probe"}, "spec": spec}
            server.call("POST", "/api/v1/namespaces/default/pods?dryRun=All", pod)
            assert injector.reviews

        eventually(is_asked)
        yield injector
