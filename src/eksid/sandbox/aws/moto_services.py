"""Hands a call to moto."""

import io
from functools import cache
from typing import Any
from uuid import uuid4

import botocore.loaders
import moto.core.responses
import moto.core.utils
from moto.core.base_backend import BackendDict
from moto.core.model_instances import reset_model_data
from moto.core.request import Request
from moto.core.responses import BaseResponse
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug import Response

from eksid.sandbox.aws import wire
from eksid.sandbox.aws.call import AwsError, Call, Json

_BACKEND_NAMES = {"sso": "ssoadmin", "tag": "resourcegroupstaggingapi"}

# Parsing the SDK's models is most of a function's init, and they never change.
shared_loader = cache(botocore.loaders.create_loader)
# For each call, moto would list the handler's methods and draw an id letter by letter.
vars(moto.core.responses).update(
    method_names_from_class=cache(moto.core.utils.method_names_from_class),
    gen_amzn_requestid_long=lambda headers: headers.setdefault("x-amzn-requestid", str(uuid4())),
)


def forward(call: Call, request: Request) -> Response:
    """Answers a call through the service's Flask app, which works for any service."""
    try:
        backend = "dynamodbstreams" if wire.is_for_streams(request) else call.service
        app = _app(_BACKEND_NAMES.get(backend, backend))
    except ModuleNotFoundError:
        raise not_implemented(call) from None
    environ = {**request.environ, "wsgi.input": io.BytesIO(request.get_data())}
    return Response.from_app(app, environ, buffered=True)


def dispatch(handler: BaseResponse, request: Request, params: Json) -> Response:
    """Answers a call with moto's handler directly, which saves Flask and a second parse."""
    handler.automated_parameter_parsing = False
    handler.setup_class(request)
    handler.automated_parameter_parsing = True
    handler.params = params
    status, headers, body = handler.call_action()
    return Response(body, status, {k: str(v) for k, v in headers.items() if k != "status"})


def put_events(call: Call, request: Request) -> Response:
    """Answers PutEvents."""
    from moto.events.responses import EventsHandler  # on use, since it takes a while to load

    return dispatch(EventsHandler(), request, call.params)


def not_implemented(call: Call) -> AwsError:
    """Returns the error for a call that the sandbox does not serve."""
    # SDKs do not retry a 501.
    return AwsError("NotImplemented", f"The sandbox does not implement {call.action}.", 501)


def reset() -> None:
    """Empties every service of moto."""
    BackendDict.reset()
    reset_model_data()


@cache
def _app(backend: Any) -> Any:
    return create_backend_app(backend)
