"""Looks for static keys in the Secrets and ConfigMaps that pods take variables from."""

from collections.abc import Sequence
from dataclasses import replace
from urllib.parse import quote

from eksid.api.pods.connection import Connection, KubernetesFailure
from eksid.api.pods.model import Container, EnvSource, Pod


class EnvReader:
    """Reads each source once, and keeps only whether it has the key."""

    def __init__(self, connection: Connection) -> None:
        self.failures: list[str] = []
        self._connection = connection
        self._has_key: dict[tuple[str, EnvSource], bool | None] = {}

    def resolved(self, pods: Sequence[Pod]) -> list[Pod]:
        """Returns the pods with the keys that were found. An unread source stays in `env_from`."""
        return [
            replace(pod, containers=tuple(self._resolved(pod.namespace, c) for c in pod.containers))
            for pod in pods
        ]

    def _resolved(self, namespace: str, container: Container) -> Container:
        for source in container.env_from:
            if (namespace, source) not in self._has_key:
                self._has_key[namespace, source] = self._read(namespace, source)
        found = {source: self._has_key[namespace, source] for source in container.env_from}
        return replace(
            container,
            keys_from=tuple(source for source in found if found[source]),
            env_from=tuple(source for source in found if found[source] is None),
        )

    def _read(self, namespace: str, source: EnvSource) -> bool | None:
        path = f"/api/v1/namespaces/{namespace}/{source.kind.lower()}s/{quote(source.name, '')}"
        try:
            return bool((self._connection.get(path).get("data") or {}).get(source.key))
        except KubernetesFailure as failure:
            if failure.status == 404:  # a required one was there when the container started
                return False if source.optional else None
            if failure.status != 403:  # the next would fail too, and as slowly
                raise
            self.failures.append(f"{source} in {namespace}: {failure}")
            return None
