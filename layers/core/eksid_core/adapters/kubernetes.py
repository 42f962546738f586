"""Connects to an EKS cluster's Kubernetes API, and reads and writes RBAC objects."""

import base64
import json
import ssl
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import quote, urlencode

import urllib3
from urllib3.exceptions import ConnectTimeoutError, HTTPError, SSLError

from eksid_core.adapters.aws import Aws, Later, Missing, Refused, translated
from eksid_core.model.clusters import ClusterId
from eksid_core.model.manifests import API_GROUP, Manifest, scope_of

PAGE_SIZE = 250

_TIMEOUT = urllib3.Timeout(connect=3, read=8)
_CLUSTER_HEADER = "x-k8s-aws-id"


def eks_token(aws: Aws, cluster: ClusterId) -> str:
    """Returns a bearer token for the cluster.

    It is a signed GetCallerIdentity request, which the cluster sends to STS to learn who we are.
    """
    sts = aws.client("sts", cluster.region)
    for event, hook in (("provide-client-params", _take_header), ("before-sign", _add_header)):
        sts.meta.events.register(f"{event}.sts.GetCallerIdentity", hook, f"eksid-{event}")
    with translated():
        url = sts.generate_presigned_url(
            "get_caller_identity", {_CLUSTER_HEADER: cluster.name}, ExpiresIn=60, HttpMethod="GET"
        )
    return "k8s-aws-v1." + base64.urlsafe_b64encode(url.encode()).decode().rstrip("=")


# botocore presigns no extra headers, so ours travels as a parameter, then in the call's context.
def _take_header(params: dict[str, str], context: dict[str, str], **_: object) -> None:
    if _CLUSTER_HEADER in params:
        context[_CLUSTER_HEADER] = params.pop(_CLUSTER_HEADER)


def _add_header(request: Any, **_: object) -> None:
    if _CLUSTER_HEADER in request.context:
        request.headers[_CLUSTER_HEADER] = request.context[_CLUSTER_HEADER]


@contextmanager
def connect(aws: Aws, cluster: ClusterId) -> Iterator["Kubernetes"]:
    """Opens a connection to the cluster's Kubernetes API.

    It describes the cluster every time, since its certificate authority can be rotated.
    """
    with translated():
        found = aws.client("eks", cluster.region).describe_cluster(name=cluster.name)["cluster"]
    endpoint, authority = found.get("endpoint"), found.get("certificateAuthority", {}).get("data")
    if not endpoint or not authority:
        raise Later(f"The cluster is {found['status']}, and has no Kubernetes endpoint yet.")
    with urllib3.PoolManager(
        ssl_context=_trusting(authority), timeout=_TIMEOUT, retries=False
    ) as pool:
        yield Kubernetes(pool, endpoint, eks_token(aws, cluster))


def _trusting(authority: str) -> ssl.SSLContext:
    # This checks the chain and the host name. The default context would also trust the system's
    # authorities and, from Python 3.13, reject older clusters' for lacking key identifiers.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context.load_verify_locations(cadata=base64.b64decode(authority).decode("ascii"))
    except (ValueError, ssl.SSLError) as error:
        raise Refused(
            "The certificate authority that EKS gives for the cluster is not a certificate. "
            "Check certificateAuthority in `aws eks describe-cluster`."
        ) from error
    return context


def title(found: Manifest) -> str:
    """Returns an object's kind, name and namespace, for messages."""
    where = f" in {scope_of(found)}" if scope_of(found) else ""
    return f"{found['kind']} {found['metadata']['name']}{where}"


class Kubernetes:
    """A client for one cluster's RBAC objects."""

    def __init__(self, pool: urllib3.PoolManager, endpoint: str, token: str) -> None:
        self._pool = pool
        self._endpoint = endpoint
        self._token = token

    def labelled(self, kind: str, labels: Mapping[str, str]) -> Iterator[Manifest]:
        """Yields the objects of a kind that have these labels, from every namespace."""
        selector = ",".join(f"{key}={value}" for key, value in labels.items())
        query = {"labelSelector": selector, "limit": str(PAGE_SIZE)}
        while True:
            page = self._request("GET", _path(kind), query)
            yield from ({**item, "kind": kind} for item in page.get("items") or ())
            if not page["metadata"].get("continue"):
                return
            query["continue"] = page["metadata"]["continue"]

    def get(self, kind: str, name: str, namespace: str = "") -> Manifest | None:
        """Returns an object, or None if it does not exist."""
        with suppress(Missing):
            return self._request("GET", _path(kind, name, namespace))
        return None

    def apply(self, wanted: Manifest, *, over: Manifest | None) -> None:
        """Writes an object by server-side apply.

        It takes fields by force only from `over`, the version that was read.
        """
        query = {"fieldManager": "eksid", "force": "true" if over else "false"}
        if over:
            wanted = wanted | {"metadata": wanted["metadata"] | _version_of(over)}
        self._request("PATCH", _path_of(wanted), query, wanted, "application/apply-patch+yaml")

    def delete(self, found: Manifest) -> None:
        """Deletes an object, unless it has changed since it was read."""
        options = {"apiVersion": "v1", "kind": "DeleteOptions", "preconditions": _version_of(found)}
        with suppress(Missing):
            self._request("DELETE", _path_of(found), body=options)

    def _request(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None = None,
        body: Manifest | None = None,
        content_type: str = "application/json",
    ) -> Manifest:
        try:
            reply = self._pool.request(
                method,
                f"{self._endpoint}{path}?{urlencode(query or {})}",
                body=json.dumps(body) if body else None,
                headers={
                    "Authorization": f"Bearer {self._token}",
                    "Accept": "application/json",
                    "Content-Type": content_type,
                    "User-Agent": "eksid",
                },
                redirect=False,
            )
        except HTTPError as error:
            raise self._unanswered(error) from error
        try:
            document: Manifest = json.loads(reply.data)
        except ValueError as error:
            raise Later(f"Kubernetes answered {reply.status}, and not in JSON.") from error
        if reply.status >= 300:
            raise _refusal(reply.status, document)
        return document

    def _unanswered(self, error: HTTPError) -> Later | Refused:
        # urllib3 counts a refused connection and an unknown host among these.
        if isinstance(error, ConnectTimeoutError):
            return Refused(
                f"The stack cannot reach the Kubernetes API at {self._endpoint}. If it is private "
                "or limited to some addresses, set the stack's RbacSubnets and RbacSecurityGroups, "
                "or set ManageRbac to false and apply the manifests yourself."
            )
        cause = error.args[0] if isinstance(error, SSLError) else None
        if isinstance(cause, ssl.SSLCertVerificationError):
            return Refused(
                f"The certificate of {self._endpoint} does not verify against the cluster's "
                f"authority ({cause.verify_message}). Let the stack past any proxy that opens TLS."
            )
        return Later(f"{self._endpoint} did not finish its answer ({type(error).__name__}).")


def _refusal(status: int, document: Manifest) -> Later | Refused:
    details, message = document.get("details") or {}, document.get("message", "")
    if any(cause.get("reason") == "NamespaceTerminating" for cause in details.get("causes") or ()):
        return Refused(f"Kubernetes said: {message}. Create the namespace again once it has gone.")
    if status == 404 and details.get("kind") == "namespaces":
        return Refused(
            f"The namespace {details['name']} does not exist. "
            "Create it, and the next sweep finishes this."
        )
    if status == 404:
        return Missing(f"Kubernetes said: {message}.")
    if status in (401, 403):
        return Refused(
            f"Kubernetes does not let the stack's RBAC role in ({message}). "
            "The role needs its cluster-admin access entry: look for it among the grants.",
            for_now=True,  # a new entry takes some seconds to work
        )
    # 409 and 410 say that something changed since it was read.
    if status in (409, 410, 429) or status >= 500:
        return Later(f"Kubernetes answered {status}: {message}")
    return Refused(f"Kubernetes refused with {status}: {message}")


def _version_of(found: Manifest) -> dict[str, str]:
    return {key: found["metadata"][key] for key in ("uid", "resourceVersion")}


def _path_of(found: Manifest) -> str:
    return _path(found["kind"], found["metadata"]["name"], scope_of(found))


def _path(kind: str, name: str = "", namespace: str = "") -> str:
    parts = ("namespaces" if namespace else "", namespace, f"{kind.lower()}s", name)
    return f"/apis/{API_GROUP}/v1/" + "/".join(quote(part, safe="") for part in parts if part)
