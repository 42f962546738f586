"""Establishes who sent a message, and that it has not been sent before."""

from datetime import UTC, datetime

from eksid_core.adapters.aws import Refused
from eksid_core.adapters.callers import Signer, is_recent, signer
from eksid_core.model.arns import Arn
from eksid_core.model.names import principal_name
from eksid_core.model.principals import Identity, principal_key
from eksid_core.model.reasons import Reason
from eksid_core.requests.messages import Envelope, audience
from eksid_core.stack import Stack


class NotAllowed(Exception):
    """The message is refused."""

    def __init__(self, reason: Reason) -> None:
        super().__init__(reason.text)
        self.reason = reason


def signer_of(stack: Stack, envelope: Envelope, function_arn: str) -> Signer:
    """Returns who has just signed this very message for this function, or raises `NotAllowed`."""
    fix = "Check this machine's clock and credentials, and run the command again."
    if not is_recent(envelope.proof, datetime.now(UTC)):
        raise NotAllowed(Reason("bad-signature", "The signature has expired, or has no time.", fix))
    try:
        return signer(stack.home, envelope.proof, audience(function_arn, envelope.message))
    except Refused as error:
        text = "STS does not accept the signature for this message and this stack."
        raise NotAllowed(Reason("bad-signature", text, fix)) from error


def caller_behind(stack: Stack, signed: Signer, envelope: Envelope) -> Identity:
    """Returns the signer's role or user as IAM has it, and uses the message up."""
    account, named = Arn.parse(signed.arn).account, principal_name(signed.arn)
    if not stack.admits(account):
        text = f"The stack does not manage the account {account}."
        raise NotAllowed(Reason("unknown-caller", text, "A new member joins at the next sweep."))
    if not stack.store.files.requests(account).take_once(audience(signed.id, envelope.message)):
        text = "This message has been sent before, and a signature works once."
        raise NotAllowed(Reason("bad-signature", text, "Run the command again."))
    keys = [principal_key(named.kind, named.name)] if named else []
    # A session outlives its role, and another role may have taken the name since.
    for identity in stack.iam(account).each(keys).values():
        if identity.id == signed.id:
            return identity
    text = f"IAM has no role or user with the id {signed.id} behind {signed.arn}."
    raise NotAllowed(
        Reason("unknown-caller", text, "Assume a role that a guardrail's requesters name.")
    )
