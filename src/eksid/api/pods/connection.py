"""Calls a cluster's Kubernetes API with the caller's kubeconfig.

The library's errors quote the kubeconfig, and a server's can quote a pod's variables. So no error
here repeats their text, or is chained to them.
"""

import json
import logging
import os
import re
import ssl
import sys
from collections.abc import Iterator, Mapping
from http.client import responses
from pathlib import Path
from typing import TYPE_CHECKING, Any

import urllib3

from eksid.api.errors import Failed, InvalidInput
from eksid_core.model.arns import Arn
from eksid_core.model.clusters import ClusterId
from eksid_core.model.text import did_you_mean
from eksid_core.stack import Stack

if TYPE_CHECKING:
    from kubernetes.client import ApiClient, Configuration

Json = dict[str, Any]

TIMEOUT = (5, 30)  # seconds to connect, and to wait for data
PLUGIN_TIMEOUT = 60  # seconds, in which a person may have to type a code
_PAGE = 250
_EKS_HOSTS = re.compile(r"\.(eks\.amazonaws\.com(\.cn)?|api\.aws|amazonwebservices\.com\.cn)$")
_RETRIES = urllib3.Retry(
    2, read=1, redirect=False, backoff_factor=0.2, status_forcelist=(429, 500, 502, 503, 504),
    allowed_methods=("GET",), raise_on_status=False, respect_retry_after_header=False,
)  # fmt: skip
_METADATA = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
# Why a pod or an eviction was refused: a pattern for the server's words, and what to say instead.
_CAUSES = {
    "admission": (
        rb"admission webhook|AdmissionPolicy|violates PodSecurity|usage per|Invalid value",
        "The cluster's admission rules refused it. `kubectl --dry-run=server` shows why.",
    ),
    "quota": (rb"(exceeded|failed|unknown for) quota", "The namespace's quota has no room for it."),
    "missing": (
        rb"looking up service account|namespaces \S+ not found|being terminated",
        "The namespace or the service account does not exist.",
    ),
    "budget": (
        rb"disruption budget|PodDisruptionBudget",
        "A disruption budget does not allow it. `kubectl describe pdb` shows why.",
    ),
}


class KubernetesFailure(Failed):
    """A call failed. The message has the fix, and `status` is HTTP's, or 0 if there is none."""

    def __init__(self, message: str, status: int = 0, cause: str | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.cause = cause  # a key of `_CAUSES`


class Connection:
    """One context's API server. Every method raises `KubernetesFailure`."""

    def __init__(self, client: "ApiClient", context: str) -> None:
        self._client, self.context = client, context

    def get(self, path: str, **query: str) -> Json:
        """Returns the object at a path such as `/api/v1/namespaces/web/pods/api`."""
        return self._call("GET", path, query)

    def post(self, path: str, body: Json, **query: str) -> Json:
        """Creates an object, with no retry once it was sent."""
        return self._call("POST", path, query, body)

    def items(self, path: str, *, only_metadata: bool = False, **query: str) -> Iterator[Json]:
        """Yields a list's items, and holds only one page at a time."""
        query["limit"] = str(_PAGE)
        while True:
            page = self._call("GET", path, query, accept=_METADATA if only_metadata else None)
            if "items" not in page:
                raise self._not_kubernetes()
            yield from page.pop("items") or ()
            if not (token := page.get("metadata", {}).get("continue")):
                return
            query["continue"] = token

    def _call(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        body: Json | None = None,
        accept: str | None = None,
    ) -> Json:
        headers = {"Accept": accept or "application/json", "Accept-Encoding": "gzip"}
        # An open connection would take every dry run to the same one of the API servers.
        headers |= {"Content-Type": "application/json", "Connection": "close"} if body else {}
        try:
            request = self._client.param_serialize(
                method, path, None, list(query.items()), headers, body,
                auth_settings=["BearerToken"],
            )  # fmt: skip
            response = self._client.call_api(*request, _request_timeout=TIMEOUT)
            data = response.read()  # type: ignore[no-untyped-call]
        except Exception as error:  # noqa: BLE001 (a bad token, for one, is quoted in a ValueError)
            kind = type(getattr(error, "reason", None) or error).__name__
            raise KubernetesFailure(
                f"The context {self.context} got no answer ({kind}). Check the network and the "
                "certificate. For a private endpoint, name a tunnel's context with --context."
            ) from None
        if response.status >= 300:
            raise self._refusal(method, path, response.status, data if body else b"")
        try:
            return dict(json.loads(data))
        except (ValueError, TypeError):
            raise self._not_kubernetes() from None

    def _not_kubernetes(self) -> KubernetesFailure:
        return KubernetesFailure(
            f"The context {self.context} does not answer as Kubernetes does. Check its server."
        )

    def _refusal(self, method: str, path: str, status: int, said: bytes) -> KubernetesFailure:
        for cause, (pattern, text) in _CAUSES.items():
            if re.search(pattern, said):
                return KubernetesFailure(f"POST {path} failed. {text}", status, cause)
        fix = {
            401: "Sign in again, as a principal that has an access entry.",
            403: "docs/pods.md lists the RBAC that this needs.",
        }.get(status, "Try again.")
        answer = f"{status} {responses.get(status, '')}".strip()
        text = f"The context {self.context} got {answer} for {method} {path}. {fix}"
        return KubernetesFailure(text, status)


class Kubeconfig:
    """The files that KUBECONFIG lists, or else ~/.kube/config. `context` overrides the search."""

    def __init__(self, context: str | None = None) -> None:
        from kubernetes.config import kube_config  # slow, so only when it is used

        logging.getLogger().addFilter(_not_the_loaders)
        paths = os.environ.get("KUBECONFIG") or "~/.kube/config"
        files = [os.path.expanduser(path) for path in paths.split(os.pathsep)]  # noqa: PTH111
        # kubectl passes over an empty file, which the library refuses.
        files = [file for file in files if os.path.isfile(file) and os.stat(file).st_size]  # noqa: PTH113, PTH116
        try:
            self._config = kube_config.KubeConfigMerger(os.pathsep.join(files)).config  # type: ignore[no-untyped-call]
            merged = self._config.value if self._config else {}
            clusters, contexts, users = (
                {each["name"]: each.value.get(kind) or {} for each in merged.get(f"{kind}s", ())}
                for kind in ("cluster", "context", "user")
            )
            self._servers = {
                name: _address(clusters.get(each.get("cluster"), {}).get("server", ""))
                for name, each in contexts.items()
            }
            self._ids = {name: _id_in(each.get("cluster", "")) for name, each in contexts.items()}
            for user in users.values():
                _limit_plugin(user.get("exec") or {})
            self._users = {name: users.get(each.get("user"), {}) for name, each in contexts.items()}
        except Exception:  # noqa: BLE001 (whatever it is, it may quote the file)
            raise InvalidInput(
                f"The kubeconfig {paths} cannot be read. `kubectl config view` shows why."
            ) from None
        self._current, self._chosen = merged.get("current-context"), context
        if context is not None and context not in self._servers:
            near = did_you_mean(context, self._servers)
            raise InvalidInput(f"The kubeconfig {paths} has no context {context!r}. {near}".strip())

    def connect(self, stack: Stack, id: ClusterId) -> Connection:
        """Returns a connection to the cluster. It asks EKS for the endpoint."""
        if id.self_managed:
            return self.open(self.context_of(id, None))
        return self.open(self.context_of(id, stack.eks(id.account, id.region).endpoint(id.name)))

    def context_of(self, id: ClusterId, endpoint: str | None) -> str:
        """Returns the chosen context, or else one for the cluster, preferring the current one.

        Where the endpoint is not known, the ARN by which the kubeconfig names a cluster decides.
        """
        address = _address(endpoint or "")
        if (chosen := self._chosen) is not None:
            server = self._servers[chosen]
            by_address = address and _EKS_HOSTS.search(server)
            if server != address if by_address else self._ids[chosen] not in (None, id):
                raise KubernetesFailure(
                    f"The context {chosen} is another cluster's. Leave --context out."
                )
            return chosen
        known, wanted = (self._servers, address) if address else (self._ids, id)
        if found := [name for name, value in known.items() if value == wanted]:
            return str(self._current if self._current in found else found[0])
        if id.self_managed:
            raise KubernetesFailure("It is self-managed, so name it with --cluster and --context.")
        raise KubernetesFailure(
            "The kubeconfig has no context for it. "
            f"Run `aws eks update-kubeconfig --region {id.region} --name {id.name}`."
        )

    def open(self, context: str) -> Connection:
        """Signs in as the context says, which may run its exec plugin."""
        from kubernetes.client import Configuration
        from kubernetes.config.kube_config import KubeConfigLoader

        settings = Configuration(retries=_RETRIES)
        try:
            KubeConfigLoader(self._config, context, config_base_path=None).load_and_set(settings)  # type: ignore[no-untyped-call]
            if settings.api_key or settings.cert_file or "exec" not in self._users[context]:
                return Connection(_client(settings), context)
            problem = f"its exec plugin gave no credentials within {PLUGIN_TIMEOUT} seconds"
        except Exception:  # noqa: BLE001 (as above)
            problem = "its entry in the kubeconfig is wrong"
        raise KubernetesFailure(
            f"The context {context} cannot sign in: {problem}. "
            "kubectl shows why, with the same context."
        )


def _client(settings: "Configuration") -> "ApiClient":
    """Returns a client that checks certificates as kubectl does.

    Python 3.13 is stricter, and refuses the authority of an older EKS cluster.
    """
    from kubernetes.client import ApiClient

    required = ssl.CERT_REQUIRED if settings.verify_ssl else ssl.CERT_NONE
    tls = urllib3.util.create_urllib3_context(cert_reqs=required)
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not settings.ssl_ca_cert:
        tls.load_default_certs()
    client = ApiClient(settings)
    client.rest_client.pool_manager.connection_pool_kw["ssl_context"] = tls
    return client


def _limit_plugin(plugin: Json) -> None:
    """Makes an exec plugin run under plugin.py, also when it renews a token."""
    if "command" in plugin:
        runner = ["-I", str(Path(__file__).with_name("plugin.py")), str(PLUGIN_TIMEOUT)]
        plugin["args"] = [*runner, plugin["command"], *(plugin.get("args") or ())]
        plugin["command"] = sys.executable


def _id_in(name: str) -> ClusterId | None:
    """Returns the cluster of a kubeconfig's entry that is named as `update-kubeconfig` does."""
    arn = Arn.parse(name)
    return ClusterId(arn.account, arn.region, arn.name) if arn.service == "eks" else None


def _address(server: str) -> str:
    return server.lower().rstrip("/").removesuffix(":443")


def _not_the_loaders(record: logging.LogRecord) -> bool:
    """Drops what the library logs of a failed exec plugin, which is all that the plugin said."""
    return record.module != "kube_config"
