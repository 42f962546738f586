"""Takes moto's repeated work on each call out of the tests. It checks and answers as before."""

import json
from datetime import datetime
from functools import cache

from moto.core.base_backend import BackendDict
from moto.core.responses import BaseResponse
from moto.core.serialize import ResponseSerializer
from moto.core.utils import camelcase_to_underscores
from moto.moto_api._internal import mock_random

from tests.support.quick_memory import remembered

# A request that stands for many calls has their operation under this name in its environment.
REUSED_FOR = "tests.operation"


def share_what_never_changes(monkeypatch):
    patch = monkeypatch.setattr
    patch(BaseResponse, "setup_class", _set_up_once_for_each_request)
    patch(ResponseSerializer, "serialize", _serialize_plain_data_once)
    patch(BaseResponse, "_enrich_response", staticmethod(_put_the_id_in_xml_only))
    patch(BackendDict, "__getitem__", _backends_of_account)
    for module in ("moto.core.responses", "moto.sqs.models"):
        patch(f"{module}.camelcase_to_underscores", cache(camelcase_to_underscores))
    # moto draws these letter by letter.
    patch("moto.sqs.models.generate_receipt_handle", lambda: mock_random.randbytes(92).hex())


_set_up = BaseResponse.setup_class


def _set_up_once_for_each_request(handler, request, *more, **named):
    if REUSED_FOR not in request.environ:
        _set_up(handler, request, *more, **named)
        return
    if "tests.handler" not in request.environ:
        _set_up(handler, request)
        handler._get_action = lambda: request.environ[REUSED_FOR]
        request.environ["tests.handler"] = dict(vars(handler))
    vars(handler).update(request.environ["tests.handler"], response_headers={})


_serialize = ResponseSerializer.serialize
_serialize_once = remembered(
    lambda serializer, result, text: _serialize(serializer, result),
    lambda it, result, text: (type(it), type(it._value_picker), it.operation_model, text),
)


def _serialize_plain_data_once(serializer, result):
    try:
        text = json.dumps(result, default=datetime.isoformat)
    except TypeError:  # an error, a file, or one of moto's objects, which may change unseen
        return _serialize(serializer, result)
    reply = _serialize_once(serializer, result, text)
    return reply | {"headers": dict(reply["headers"])}


def _put_the_id_in_xml_only(headers, body, enrich=BaseResponse._enrich_response):
    if isinstance(body, str) and "<RequestId>" not in body:
        return enrich(headers, "")[0], body
    return enrich(headers, body)


def _backends_of_account(backends, account, find_or_make=BackendDict.__getitem__):
    found = dict.get(backends, account)
    return find_or_make(backends, account) if found is None else found
