"""Turns HTTP requests into calls and results into replies, by botocore's service models."""

import json
import re
import threading
import uuid
from typing import Any, cast
from xml.sax.saxutils import escape

from botocore.exceptions import DataNotFoundError
from botocore.validate import ParamValidator
from moto.core.model import OperationModel, ServiceModel
from moto.core.parse import PROTOCOL_PARSERS, JSONParser
from moto.core.request import Request, determine_request_protocol
from moto.core.routing import get_service_router
from moto.core.serialize import get_serializer_class
from moto.core.utils import get_service_model
from moto.utilities.utils import get_partition
from werkzeug import Response
from werkzeug.exceptions import HTTPException

from eksid.sandbox.aws.call import AwsError, Call, Json
from eksid.sandbox.aws.callers import Callers
from eksid_core.model.partitions import IAM_REGIONS

_SCOPE = re.compile(r"([^/=\s]+)/\d{8}/([^/]+)/([^/]+)/aws4_request")
_IAM_PREFIXES = {"monitoring": "cloudwatch", "tagging": "tag"}
_MODEL_NAMES = {"tag": "resourcegroupstaggingapi", "sso": "sso-admin"}
# A service's model and routes load on first use. Unguarded, each call of a first burst would load
# its own copy, and the callers would time out.
_ROUTING = threading.Lock()
# Most calls are DynamoDB's and SQS's, whose route does not depend on the body.
_ROUTED_BY = ("HTTP_X_AMZ_TARGET", "REQUEST_METHOD", "RAW_URI", "CONTENT_TYPE")
_BY_TARGET: dict[tuple[str | None, ...], OperationModel] = {}


class _DynamoDbParser(JSONParser):
    def _parse_structure(self, shape: Any, value: Any) -> Any:
        """Visits the members that were sent. moto tries all ten types on each value."""
        if value is None or shape.is_document_type:
            return value
        members, parse = shape.members, cast(Any, self)._parse_shape
        return {k: parse(members[k], v) for k, v in value.items() if k in members and v is not None}


def read_call(request: Request, callers: Callers) -> Call:
    """Returns the call that a request makes, or raises `AwsError`."""
    access_key, region, service = _scope(request)
    partition = get_partition(region)
    if service == "iam":
        region = IAM_REGIONS.get(partition, region)
    operation, protocol, path_params = _route(request, service)
    parser = (_DynamoDbParser if service == "dynamodb" else PROTOCOL_PARSERS[protocol])(operation)
    sent: Any = {
        "method": request.method,
        "headers": request.headers,
        "body": request.get_data(),
        "url_path": request.path,
        "url_params": path_params,
    }
    if protocol != "json":
        sent["values"] = request.values if protocol in ("query", "ec2") else request.args
    try:
        params = parser.parse(sent)
    except (AttributeError, TypeError, ValueError) as error:
        raise AwsError("SerializationException", f"Malformed request: {error}") from error
    caller = callers.of(access_key, partition)
    return Call(service, operation.name, params, caller.account, region, caller.arn, access_key)


def _route(request: Request, service: str) -> tuple[OperationModel, str, Json]:
    """Returns the request's operation, its protocol, and the parameters in its path."""
    target = service, *map(request.environ.get, _ROUTED_BY)
    if known := _BY_TARGET.get(target):
        return known, "json", {}
    try:
        with _ROUTING:
            model = _request_model(request, service)
            operation, path_params = get_service_router(model.service_name).match(request)
    except (DataNotFoundError, HTTPException, NotImplementedError):
        raise AwsError(
            "UnknownOperationException", f"No {service} operation matches this request.", 404
        ) from None
    if (protocol := determine_request_protocol(model, request)) == "json" and target[1]:
        _BY_TARGET[target] = operation
    return operation, protocol, path_params


def is_for_streams(request: Request) -> bool:
    """Returns whether the request is for DynamoDB Streams, which is signed as DynamoDB."""
    return str(request.environ.get("HTTP_X_AMZ_TARGET")).startswith("DynamoDBStreams")


def operation_model(call: Call) -> OperationModel:
    """Returns the model of the call's operation."""
    model: OperationModel = _model(call.service).operation_model(call.operation)
    return model


def invalid_params(call: Call) -> str:
    """Returns what an SDK would have objected to, for clients that send without checking."""
    shape = operation_model(call).input_shape
    return ParamValidator().validate(call.params, shape).generate_report() if shape else ""


def reply(call: Call, result: Json) -> Response:
    """Returns a successful reply to the call, from a result in boto3's shape."""
    model = _model(call.service)
    serializer = get_serializer_class(model.service_name, str(model.protocol))
    sent = serializer(operation_model(call)).serialize(result)
    return Response(sent["body"], sent["status_code"], {**sent["headers"], **_request_id()})


def json_reply(body: str, status: int = 200) -> Response:
    """Returns a reply whose body is JSON text."""
    return Response(body, status, _request_id(), content_type="application/json")


def error_reply(request: Request, error: AwsError) -> Response:
    """Returns the error as a reply in the protocol of the request's service."""
    service = _scope(request)[2]
    try:
        protocol = determine_request_protocol(_request_model(request, service), request)
    except (DataNotFoundError, NotImplementedError):
        protocol = "json"
    if protocol == "smithy-rpc-v2-cbor":
        return _cbor_error(request, service, error)
    if protocol in ("json", "rest-json"):
        body = json.dumps({"__type": error.code, "message": error.message})
        response = json_reply(body, error.status)
        response.headers["x-amzn-ErrorType"] = error.code
        return response
    fields = f"<Code>{escape(error.code)}</Code><Message>{escape(error.message)}</Message>"
    if service == "s3":
        body = f"<Error>{fields}</Error>"
    elif protocol == "ec2":
        body = f"<Response><Errors><Error>{fields}</Error></Errors></Response>"
    else:
        body = f"<ErrorResponse><Error><Type>Sender</Type>{fields}</Error></ErrorResponse>"
    return Response(body, error.status, _request_id(), content_type="text/xml")


def _cbor_error(request: Request, service: str, error: AwsError) -> Response:
    model = _request_model(request, service)
    serializer = get_serializer_class(model.service_name, "smithy-rpc-v2-cbor")
    sent = serializer(OperationModel({}, model)).serialize(error)
    return Response(sent["body"], error.status, dict(sent["headers"]))


def _scope(request: Request) -> tuple[str, str, str]:
    """Returns the access key, region and service that a request was signed for."""
    credential = request.headers.get("Authorization") or request.args.get("X-Amz-Credential", "")
    if found := _SCOPE.search(credential):
        access_key, region, service = found.groups()
        return access_key, region, _IAM_PREFIXES.get(service, service)
    # Only S3 serves anonymous readers.
    return "", "us-east-1", "s3"


def _request_model(request: Request, service: str) -> ServiceModel:
    return _model("dynamodbstreams" if is_for_streams(request) else service)


def _model(service: str) -> ServiceModel:
    return get_service_model(_MODEL_NAMES.get(service, service))


def _request_id() -> dict[str, Any]:
    return {"x-amzn-RequestId": str(uuid.uuid4())}
