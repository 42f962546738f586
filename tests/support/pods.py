"""Pods as Kubernetes shows them, and a small API server on loopback that lists them."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import yaml

SECRET = "hunter2-do-not-print"
POD_IDENTITY = {
    "AWS_CONTAINER_CREDENTIALS_FULL_URI": "http://169.254.170.23/v1/credentials",
    "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE": "/var/run/secrets/pods.eks.amazonaws.com/token",
}


def irsa(role):
    return {"AWS_ROLE_ARN": role, "AWS_WEB_IDENTITY_TOKEN_FILE": "/var/run/secrets/token"}


def container(env=None, name="app", **more):
    variables = [
        {"name": key, "value" if isinstance(value, str) else "valueFrom": value}
        for key, value in ({"PASSWORD": SECRET} | (env or {})).items()
    ]
    return {"name": name, "image": "example.com/app:1", "env": variables, **more}


def pod(name="api-1", env=None, subject="pay/api", metadata=None, status=None, **spec):
    """Returns a ready pod of a Deployment. It has Pod Identity's token if it has the variables."""
    namespace, account = subject.split("/")
    owner = {"kind": "ReplicaSet", "name": f"{account}-5d8", "uid": account, "controller": True}
    spec = {"serviceAccountName": account, "nodeName": "a", "containers": [container(env)]} | spec
    if "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE" in json.dumps(spec):
        spec.setdefault("volumes", [{"name": "eks-pod-identity-token"}])
    return {
        "metadata": {
            "name": name,
            "namespace": namespace,
            "uid": name,
            "ownerReferences": [owner],
            "labels": {"pod-template-hash": "5d8"},
            "creationTimestamp": "2020-01-01T00:00:00Z",
            **(metadata or {}),
        },
        "spec": spec,
        "status": status or {"conditions": [{"type": "Ready", "status": "True"}]},
    }


def agent(node="a", namespace="kube-system", **more):
    containers = [{"name": "agent", "image": "example.com/eks/eks-pod-identity-agent:v0.1.30"}]
    spec = {"nodeName": node, "hostNetwork": True, "containers": containers}
    return pod(f"agent-{node}", subject=f"{namespace}/agent", **spec, **more)


def service_account(subject, role=None):
    namespace, name = subject.split("/")
    annotations = {"annotations": {"eks.amazonaws.com/role-arn": role}} if role else {}
    return {"metadata": {"namespace": namespace, "name": name, **annotations}}


def node(name, labels=None):
    return {"metadata": {"name": name, "labels": labels or {}}}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        query, parts = dict(parse_qsl(url.query)), url.path.split("/")
        server.requests.append(url.path)
        server.authorization = self.headers["Authorization"]
        server.answering.wait()
        if status := server.refused.get(url.path):
            return self._answer(status, {"message": SECRET})
        if parts[-2] in ("secrets", "configmaps"):
            data = server.data.get("/".join(parts[-3:]))
            return self._answer(404, {}) if data is None else self._answer(200, {"data": data})
        items = server.objects[parts[-1]]
        if parts[-3] == "namespaces":
            items = [each for each in items if each["metadata"]["namespace"] == parts[-2]]
        start = int(query.get("continue", 0))
        stop = start + min(int(query["limit"]), server.page)
        more = {"continue": str(stop)} if stop < len(items) else {}
        return self._answer(200, {"metadata": more, "items": items[start:stop]})

    def _answer(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def api_server(page=2):
    """Serves `objects`, and answers the paths in `refused` with their status."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.objects = {"pods": [], "serviceaccounts": [], "nodes": []}
        server.data = {}  # by NAMESPACE/secrets/NAME or NAMESPACE/configmaps/NAME
        server.requests, server.refused, server.page = [], {}, page
        server.url, server.answering = f"http://127.0.0.1:{server.server_port}", threading.Event()
        server.handle_error = lambda *_: None  # a client that gave up
        server.answering.set()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.answering.set()
            server.shutdown()


def write_kubeconfig(path, servers, user=None, **cluster):
    """Writes a context for each name and URL."""
    document = {
        "clusters": [{"name": n, "cluster": {"server": u, **cluster}} for n, u in servers.items()],
        "contexts": [{"name": n, "context": {"cluster": n, "user": path.name}} for n in servers],
        "users": [{"name": path.name, "user": user or {"token": SECRET}}],
    }
    path.write_text(yaml.safe_dump(document))
    return str(path)
