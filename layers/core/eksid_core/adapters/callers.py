"""Asks STS who signed a request, as an EKS cluster does with a token.

The caller supplies a signature and nothing else. The address, the action and the signed header
are ours, so a signature that was made for any other purpose fails.
"""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple
from xml.etree.ElementTree import fromstring

import urllib3

from eksid_core.adapters.aws import Aws, Later, Refused

AUDIENCE_HEADER = "x-eksid-hub"  # what the proof is for: a function's ARN, and any message's digest
_SIGNATURE = ("X-Amz-Credential", "X-Amz-Date", "X-Amz-Signature")
_TOKEN = "X-Amz-Security-Token"  # a session has one, and a user's own key has none
_MOST_SKEW = timedelta(minutes=5)
_REQUEST = {
    "Action": "GetCallerIdentity",
    "Version": "2011-06-15",
    "X-Amz-Algorithm": "AWS4-HMAC-SHA256",
    "X-Amz-Expires": "60",
    "X-Amz-SignedHeaders": f"host;{AUDIENCE_HEADER}",
}


class Signer(NamedTuple):
    """Who signed a proof."""

    arn: str  # of a user or a session, which names its role without the path
    id: str  # of that user or role


def signer(aws: Aws, proof: object, audience: str) -> Signer:
    """Returns who signed the proof for this audience. Raises `Refused` if STS rejects it."""
    if not isinstance(proof, Mapping) or not all(isinstance(proof.get(k), str) for k in _SIGNATURE):
        raise Refused("The request has no proof of its account. Call the spoke's ready function.")
    signed = {name: str(proof[name]) for name in (*_SIGNATURE, _TOKEN) if name in proof}
    try:
        reply = urllib3.request(
            "GET",
            f"{aws.client('sts').meta.endpoint_url}/",
            fields=_REQUEST | signed,
            headers={AUDIENCE_HEADER: audience},
            timeout=3,
            retries=urllib3.Retry(2, redirect=False, status_forcelist=(429, 500, 503)),
        )
    except urllib3.exceptions.HTTPError as error:
        raise Later("STS did not answer when asked who the caller is. Try again.") from error
    if reply.status != 200 or not (arn := fromstring(reply.data).findtext(".//{*}Arn")):
        raise Refused(f"STS did not accept the proof of the caller's account ({reply.status}).")
    return Signer(arn, fromstring(reply.data).findtext(".//{*}UserId", "").partition(":")[0])


def is_recent(proof: Mapping[str, str], now: datetime) -> bool:
    """Whether the proof was signed about now. STS takes one for 15 minutes, whatever it says."""
    try:
        return abs(now - datetime.fromisoformat(proof.get("X-Amz-Date", ""))) <= _MOST_SKEW
    except (ValueError, TypeError):  # no time, or one without a zone
        return False
