"""A self-managed cluster's discovery document and JWKS, in S3."""

from typing import Any

from eksid_core.adapters.aws import Later, Refused, translated
from eksid_core.kinds.documents.issuer import DISCOVERY_PATH, JWKS_PATH
from eksid_core.kinds.documents.spec import Documents
from eksid_core.kinds.driver import Driver
from eksid_core.planning.resources import Live, Step

# More than any document of ours, and little enough that two strange ones fit in a table item.
_MOST_BYTES = 40_000


class DocumentsDriver(Driver[Documents]):
    """Publishes and deletes an issuer's two documents.

    The discovery document points at the keys, so it is written last and deleted first.
    """

    @property
    def _s3(self) -> Any:
        return self.aws.client("s3")

    def _object(self, path: str) -> dict[str, str]:
        return {
            "Bucket": self.stack.settings.issuer_bucket,
            "Key": f"{self.cluster.id.name}/{path}",
            # Bucket names are global, and anyone can register one that was deleted.
            "ExpectedBucketOwner": self.cluster.id.account,
        }

    def _get(self, path: str) -> str | None:
        try:
            with self._s3.get_object(**self._object(path))["Body"] as body:
                return str(body.read(_MOST_BYTES).decode(errors="replace"))
        except self._s3.exceptions.NoSuchKey:
            return None

    def _read(self, name: str, ref: str) -> Live | None:
        discovery, jwks = self._get(DISCOVERY_PATH), self._get(JWKS_PATH)
        if discovery is None and jwks is None:
            return None
        return Live(Documents(discovery or "", jwks or ""))

    def _put(self, path: str, text: str) -> None:
        with translated():
            self._s3.put_object(
                **self._object(path),
                Body=text.encode(),
                ContentType="application/json",
                CacheControl="max-age=60",
            )

    def _create(self, name: str, want: Documents) -> Live:
        self._put(JWKS_PATH, want.jwks)
        try:
            self._put(DISCOVERY_PATH, want.discovery)
        except Refused as error:
            # A refusal would mean that nothing was made, and so drop our claim on the keys.
            raise Later(str(error)) from error
        return Live(want)

    def _change(self, step: Step, name: str, want: Documents, live: Live) -> Live:
        self._put(JWKS_PATH, want.jwks)
        self._put(DISCOVERY_PATH, want.discovery)
        return Live(want)

    def _delete(self, name: str, live: Live) -> None:
        for path in (DISCOVERY_PATH, JWKS_PATH):
            self._s3.delete_object(**self._object(path))
