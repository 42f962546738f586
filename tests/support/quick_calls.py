"""Nearly all the cost of a call to the sandbox is the SDK's request and the server's reading of it.

Here the SDK checks the parameters, and they go as they are to the sandbox's middleware and service.
Any reply but a success is handed to the whole SDK, which retries and raises as it always does.
"""

import contextvars
import json
import re
from base64 import b64decode
from functools import cache, lru_cache

from botocore.client import BaseClient
from botocore.handlers import generate_idempotent_uuid, json_decode_policies
from botocore.parsers import create_parser
from botocore.validate import validate_parameters
from moto.core.request import Request

from eksid.sandbox.aws import Call, wire
from tests.support.quick_memory import remembered
from tests.support.quick_moto import REUSED_FOR

# The operations that take the shortcut, by service. These are three in four of the stack's calls.
BOOKKEEPING = {
    "dynamodb": "(Get|Put|Update|Delete|BatchGet|BatchWrite)Item|Query|Scan|TransactWriteItems",
    "events": "PutEvents",
    "sqs": "SendMessageBatch|ChangeMessageVisibility(Batch)?",
}
# The shortcut runs none of a client's hooks, so with these, calls to EKS and IAM are not paced.
NEARLY_ALL = BOOKKEEPING | {"eks": ".+", "iam": ".+", "sts": "AssumeRole"}
_CONTENT_TYPES = {
    "json": "application/x-amz-json-1.0",
    "query": "application/x-www-form-urlencoded",
    "rest-json": "application/json",
}
# What the SDK's next attempt gets in place of a call: a list of one reply or error, or of none.
answered = contextvars.ContextVar("answered", default=())


def skip_the_encoding(monkeypatch, sandbox, operations=BOOKKEEPING):
    @cache
    def takes_shortcut(service, operation):
        return re.fullmatch(operations.get(service, ""), operation)

    def make_api_call(client, operation, params):
        service, credentials = client._service_model.service_name, client._get_credentials()
        ours = client.meta.endpoint_url == sandbox.url and credentials
        if not (ours and takes_shortcut(service, operation)):
            return _whole_sdk(client, operation, params)
        model = client._service_model.operation_model(operation)
        generate_idempotent_uuid(params, model)  # here, so that a retry has the same token
        if model.input_shape:
            _validate(params, model.input_shape)
        call = _call(sandbox, client.meta, credentials.access_key, operation, params)
        request = _request(model, call.access_key, call.region, call.account)
        try:
            reply = contextvars.Context().run(sandbox.aws._answer, call, request)
        except ConnectionError as error:
            reply = error
        else:
            if reply.status_code == 200:
                return _result(model, reply)
        answered.set([reply])
        return _whole_sdk(client, operation, params)

    monkeypatch.setattr(BaseClient, "_make_api_call", make_api_call)


_whole_sdk = BaseClient._make_api_call
_validate = remembered(validate_parameters, lambda params, shape: (repr(params), shape))


def _call(sandbox, meta, key, operation, params):
    service, region = meta.service_model.service_name, meta.region_name
    if service == "iam":
        region = wire.IAM_HOME_REGIONS[meta.partition]
    caller = sandbox.aws._callers.of(key, meta.partition)
    return Call(service, operation, _copy(params), caller.account, region, caller.arn, key)


@cache
def _request(model, key, region, _account):
    """What the sandbox and moto read of a request, besides its parameters."""
    service = model.service_model
    scope = f"{key}/20300101/{region}/{service.signing_name}/aws4_request"
    headers = {"Authorization": f"AWS4-HMAC-SHA256 Credential={scope}"}
    body = "{}"
    if service.protocol == "json":
        headers["X-Amz-Target"] = f"{service.metadata['targetPrefix']}.{model.name}"
    elif service.protocol == "query":
        body = f"Action={model.name}"
    content_type = _CONTENT_TYPES[service.protocol]
    request = Request.from_values(
        method="POST", headers=headers, content_type=content_type, data=body
    )
    request.environ[REUSED_FOR] = model.name
    return request


def _result(model, reply):
    body = reply.get_data()
    if model.service_model.service_name == "dynamodb":
        fields = json.loads(body, object_hook=_binary if b'"B"' in body else None)
        return {name: value for name, value in fields.items() if value is not None}
    # Without its id, a reply is often one that was parsed before.
    request_id = reply.headers.get("x-amzn-RequestId", "")
    return _copy(_parsed(model, body.replace(request_id.encode(), b"")))


@lru_cache(maxsize=4096)
def _parsed(model, body):
    http = {"status_code": 200, "headers": {}, "body": body}
    result = create_parser(model.service_model.protocol).parse(http, model.output_shape)
    if model.service_model.service_name == "iam":
        json_decode_policies(result, model)
    return result


def _copy(value):
    if isinstance(value, dict):
        return {name: it if type(it) is str else _copy(it) for name, it in value.items()}
    return [_copy(each) for each in value] if isinstance(value, (list, tuple)) else value


def _binary(value):
    return {"B": b64decode(value["B"])} if isinstance(value.get("B"), str) else value
