"""The WSGI app that answers AWS calls.

A request becomes a `Call`, passes the middleware and runs under one lock. The listeners get its
events before it is answered.
"""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from wsgiref.types import StartResponse, WSGIEnvironment

from moto.core.request import Request
from werkzeug import Response

from eksid.sandbox.aws import dynamodb, events, moto_services, signatures, sqs, trails, wire
from eksid.sandbox.aws.call import AwsError, Call, Json
from eksid.sandbox.aws.callers import Callers
from eksid.sandbox.aws.clock import Clock
from eksid.sandbox.aws.eks import Eks
from eksid.sandbox.aws.iam import Iam
from eksid.sandbox.aws.quotas import Quotas
from eksid.sandbox.aws.replicas import EksReplica

Middleware = Callable[[Call, Callable[[], Response]], Response]
Listener = Callable[[Json], None]

# moto is not thread-safe, and its state belongs to the process.
_LOCK = threading.RLock()


class FakeAws:
    """Every account and region of a fake AWS. A process has one at a time, since moto's state is
    global: making another empties it.

    Middleware runs first to last, and like the listeners, outside `lock`.
    """

    def __init__(
        self, *, create_seconds: float = 0.0, iam_lag_seconds: float = 0.0, latency_ms: float = 0.0
    ) -> None:
        self.create_seconds = create_seconds
        self.iam_lag_seconds = iam_lag_seconds
        self.latency_ms = latency_ms
        self.middleware: list[Middleware] = []
        self.listeners: list[Listener] = []
        self.lock = _LOCK
        self._callers = Callers()
        dynamodb.install()
        self.reset()

    def reset(self) -> None:
        """Forgets every resource and quota change. Settings, hooks and credentials stay."""
        with self.lock:
            moto_services.reset()
            self.quotas = Quotas()
            self._clock = Clock()
            self._outbox: list[Json] = []
            self._given_a_trail: set[str] = set()
            self._iam = Iam(self._clock, self.quotas, lambda: self.iam_lag_seconds)
            self._eks = Eks(
                self._clock,
                self.quotas,
                self._iam.directory,
                lambda: self.create_seconds,
                self._outbox.append,
            )

    def credentials(self, role_arn: str, session: str = "sandbox") -> dict[str, str]:
        """Returns the environment variables of a session of the role, which need not exist."""
        with self.lock:
            return self._callers.credentials(role_arn, session)

    def caller_is_deleted(self, call: Call) -> bool:
        """Returns whether the role or user that the call's keys were made for has been deleted."""
        with self.lock:
            return self._callers.is_deleted(call)

    def entry_works(self, account: str, region: str, cluster: str, principal_arn: str) -> bool:
        """Returns whether the access entry exists, and the principal it was made for too."""
        with self._turn():
            return self._eks.entry_works(account, region, cluster, principal_arn)

    def set_endpoint(
        self, account: str, region: str, cluster: str, url: str, certificate_authority: str
    ) -> None:
        """Makes DescribeCluster name a Kubernetes server of your own, and its CA, given as PEM."""
        with self._turn():
            self._eks.set_endpoint(account, region, cluster, url, certificate_authority)

    def eks_replica(self) -> EksReplica:
        """Copies EKS as it is now, to answer later reads with."""
        with self._turn():
            copy = self._eks.copy()

        def answer(call: Call) -> Response:
            with self.lock:
                return copy.handle(call)

        return EksReplica(answer)

    def skip(self, seconds: float) -> None:
        """Moves the fake's clock forward. Timestamps, queues and the process clock stay put."""
        with self._turn():
            self._clock.skip(seconds)

    def tick(self) -> None:
        """Fires the transitions that are due. Every EKS and IAM call does the same."""
        self.skip(0)

    def next_transition(self) -> float | None:
        """Returns the seconds until the next transition, or None if none is waiting."""
        with self.lock:
            return self._clock.until_next()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ)
        request.get_data()  # cached now, or parsing a form would use it up
        try:
            response = self._answer(wire.read_call(request, self._callers), request)
        except AwsError as error:
            response = wire.error_reply(request, error)
        start_response(response.status, response.headers.to_wsgi_list())
        return response.get_app_iter(environ)

    def _answer(self, call: Call, request: Request) -> Response:
        request.environ["HTTP_X_MOTO_ACCOUNT_ID"] = call.account
        if call.service == "sts" and signatures.is_presigned(request):
            with self.lock:
                signatures.check(call, request, self._callers.keys_of(call))
        if self.latency_ms and call.service in ("eks", "iam"):
            time.sleep(self.latency_ms / 1000)
        reached_service = False

        def run() -> Response:
            nonlocal reached_service
            reached_service = True
            return self._run(call, request)

        proceed: Callable[[], Response] = run
        for middleware in reversed(self.middleware):
            proceed = partial(middleware, call, proceed)
        try:
            return proceed()
        except AwsError as error:
            response = wire.error_reply(request, error)
            # A call whose reply was lost is on record already, with what really happened.
            if not reached_service and events.is_recorded(call):
                with self._turn():
                    self._record(call, request, response)
            return response

    def _run(self, call: Call, request: Request) -> Response:
        try:
            if call.service in ("eks", "iam"):
                return self._run_recorded(call, request)
            if call.service == "sqs":
                return sqs.handle(call, request, self.lock)
            with self.lock:
                if call.service == "dynamodb" and not wire.is_for_streams(request):
                    return dynamodb.handle(call, request)
                if call.action == "events:PutEvents":
                    return moto_services.put_events(call, request)
                if call.action == "sts:AssumeRole":
                    return wire.reply(call, self._callers.assume_role(call))
                if call.action == "sts:GetCallerIdentity":
                    return wire.reply(call, self._callers.get_caller_identity(call))
                if call.service == "cloudtrail" and call.account not in self._given_a_trail:
                    self._given_a_trail.add(call.account)
                    trails.create_first_trail(call)
                return moto_services.forward(call, request)
        except NotImplementedError:
            return wire.error_reply(request, moto_services.not_implemented(call))
        except AwsError as error:
            return wire.error_reply(request, error)

    def _run_recorded(self, call: Call, request: Request) -> Response:
        with self._turn():
            try:
                if call.service == "eks":
                    response = self._eks.handle(call)
                else:
                    response = self._iam.handle(call, request)
                    if call.operation == "CreateAccessKey":
                        self._callers.learn_user_keys(call)
            except AwsError as error:
                response = wire.error_reply(request, error)
            if events.is_recorded(call):
                self._record(call, request, response)
        return response

    def _record(self, call: Call, request: Request, response: Response) -> None:
        caller = self._callers.of(call.access_key, call.partition)
        self._outbox.append(events.api_call(call, caller, response, request.user_agent.string))

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Holds the lock with the clock caught up, then delivers the events that this caused."""
        with self.lock:
            self._clock.run_due()
            yield
            self._clock.run_due()
            caused = self._outbox.copy()
            self._outbox.clear()
        for event in caused:
            for listener in list(self.listeners):
                listener(event)
