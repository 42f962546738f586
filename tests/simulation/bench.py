"""Puts the sandbox on one thread and one clock, so that a seed gives the same history again."""

import random
import uuid
from concurrent.futures import Executor, Future
from contextlib import nullcontext

from botocore.httpsession import URLLib3Session

from eksid_core.adapters.aws import Aws
from eksid_core.controller import jobs, passes
from eksid_core.planning import work

ids = random.Random()
_clients = {}


class Inline(Executor):
    def __init__(self, *_, **__):
        pass

    def submit(self, task, *arguments, **named):
        future = Future()
        try:
            future.set_result(task(*arguments, **named))
        except Exception as error:  # noqa: BLE001 (the future raises it again)
            future.set_exception(error)
        return future


def as_if_large(monkeypatch):
    """Lowers the thresholds, so that a few resources take the paths that hundreds would."""
    for module in (work, jobs, passes):  # all imported already, or one would keep the lower size
        monkeypatch.setattr(module, "PASS_SIZE", 2)
    for module in ("controller.observing", "adapters.iam"):
        monkeypatch.setattr(f"eksid_core.{module}._LIST_FROM", 1)
    monkeypatch.setattr("eksid_core.planning.holds.losses.MOST_LOST", 1)


def single_threaded(monkeypatch):
    make_client, send = Aws.client, URLLib3Session.send

    def client(aws, service, region=None):
        if aws._credentials:  # a member account's, which are new each time
            return make_client(aws, service, region)
        key = (aws._session.get_credentials().access_key, service, region)
        if key not in _clients:
            _clients[key] = make_client(aws, service, region)
        return _clients[key]

    def send_whole(session, request):
        """An upload from a stream would go over HTTP, and be answered on the server's thread."""
        if hasattr(request.body, "read"):
            request.body = request.body.read()
        return send(session, request)

    patch = monkeypatch.setattr
    patch("concurrent.futures.ThreadPoolExecutor", Inline)
    patch("eksid_core.adapters.aws.ThreadPoolExecutor", Inline)
    patch("eksid_core.stack.ThreadPoolExecutor", Inline)
    patch("eksid.api.fleet.ThreadPoolExecutor", Inline)
    # A worker that runs inside another's call would wait for ever. The lease still keeps it out.
    patch("eksid_core.kinds.role_driver.Lock", nullcontext)
    # Workers share this one only here, and the list of changes corrects an overwritten cache.
    patch("eksid_core.store.requests.Lock", nullcontext)
    # A reused client would otherwise carry its spent retries into the next history.
    patch("botocore.retries.quota.RetryQuota.acquire", lambda *_: True)
    patch("eksid_core.adapters.pacing.Pacer.wait", lambda *_, **__: None)
    patch("eksid_core.adapters.retries.sleep", lambda _: None)
    patch(Aws, "client", client)
    patch(URLLib3Session, "send", send_whole)
    patch(uuid, "uuid4", lambda: uuid.UUID(int=ids.getrandbits(128), version=4))
