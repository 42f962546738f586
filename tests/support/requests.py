"""Makes requests without a signature, for tests of what comes after one."""

import uuid
from datetime import UTC, datetime

from eksid.api.choices import DEFAULT_STACK
from eksid.api.connection import connect
from eksid_core.model.causes import Cause
from eksid_core.requests.actions import Requester
from eksid_core.requests.messages import AskMessage


def requester(caller):
    """Returns what the function uses once it knows that the role of this name has called."""
    stack = connect(DEFAULT_STACK).stack
    account = stack.settings.account
    session = f"arn:aws:sts::{account}:assumed-role/{caller}/run"
    cause = Cause("grant", session, uuid.uuid4().hex, datetime.now(UTC))
    return Requester(stack, stack.iam(account).read(f"role/{caller}").identity, cause)


def request(caller, role, **fields):
    """Stores a request, which must be allowed, and returns its source. It does not settle."""
    fields = {"clusters": "all", "duration": "1d", "reason": "PR 1"} | fields
    answer = requester(caller).ask(AskMessage(nonce=uuid.uuid4().hex, role=role, **fields))
    assert answer.outcome == "done", answer
    return f"request/{answer.requests[0].id}"
