"""Checks the signature of a presigned request as STS does, by signing it again with botocore."""

from datetime import UTC, datetime, timedelta

from botocore.auth import SIGV4_TIMESTAMP, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from moto.core.request import Request

from eksid.sandbox.aws.call import AwsError, Call

_SIGNATURE = "X-Amz-Signature"
_REQUIRED = ("X-Amz-Algorithm", "X-Amz-Credential", "X-Amz-Date", "X-Amz-SignedHeaders", _SIGNATURE)
# STS ignores X-Amz-Expires, and allows this long on either side of X-Amz-Date.
_VALID_FOR = timedelta(minutes=15)


def is_presigned(request: Request) -> bool:
    """Returns whether the request carries its credential in the URL."""
    return "X-Amz-Credential" in request.args


def check(call: Call, request: Request, keys: Credentials | None) -> None:
    """Raises STS's error unless these keys signed exactly this request, and lately."""
    query = request.args
    if missing := [name for name in _REQUIRED if name not in query]:
        raise AwsError("IncompleteSignature", f"The query must include {', '.join(missing)}.")
    if keys is None or query.get("X-Amz-Security-Token") != keys.token:
        raise invalid_token()
    _check_time(query["X-Amz-Date"])
    names = query["X-Amz-SignedHeaders"].split(";")
    if "host" not in names or any(name not in request.headers for name in names):
        raise _mismatch("Host must be signed, and each signed header must be in the request.")

    signed = AWSRequest(
        request.method,
        request.base_url,
        {name: request.headers[name] for name in names},
        request.get_data(),
        [(name, value) for name, value in query.items(multi=True) if name != _SIGNATURE],  # type: ignore[arg-type]
    )
    signed.context["timestamp"] = query["X-Amz-Date"]
    signer = SigV4Auth(keys, call.service, call.region)
    text = signer.string_to_sign(signed, signer.canonical_request(signed))
    if query.getlist(_SIGNATURE) != [signer.signature(text, signed)]:
        raise _mismatch("The signature that was calculated does not match the one provided.")


def invalid_token() -> AwsError:
    """Returns the error for keys that AWS does not know, or no longer accepts."""
    message = "The security token included in the request is invalid."
    return AwsError("InvalidClientTokenId", message, 403)


def _check_time(written: str) -> None:
    try:
        age = datetime.now(UTC) - datetime.strptime(written, SIGV4_TIMESTAMP).replace(tzinfo=UTC)
    except ValueError:
        raise AwsError("IncompleteSignature", "Date must be in ISO-8601 basic format.") from None
    if age > _VALID_FOR:
        raise _mismatch(f"Signature expired: {written} is more than 15 minutes ago.")
    if -age > _VALID_FOR:
        raise _mismatch(f"Signature not yet current: {written} is more than 15 minutes ahead.")


def _mismatch(message: str) -> AwsError:
    return AwsError("SignatureDoesNotMatch", message, 403)
