"""The EventBridge events that AWS sends: CloudTrail's record of a call, and EKS's own."""

import json
import uuid
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

from botocore.parsers import QueryParser
from werkzeug import Response

from eksid.sandbox.aws import wire
from eksid.sandbox.aws.call import Call, Json
from eksid.sandbox.aws.callers import Caller

_READS = ("Describe", "Get", "List", "Simulate")


def is_recorded(call: Call) -> bool:
    """Returns whether the call causes an event. Rules see write calls only."""
    return call.service in ("eks", "iam") and not call.operation.startswith(_READS)


def api_call(call: Call, caller: Caller, response: Response, user_agent: str) -> Json:
    """Returns CloudTrail's event for a call."""
    elements = _eks_elements if call.service == "eks" else _iam_elements
    detail = {
        "eventVersion": "1.11",
        "userIdentity": _user_identity(caller, call.access_key),
        "eventTime": _now(),
        "eventSource": f"{call.service}.amazonaws.com",
        "eventName": call.operation,
        "awsRegion": call.region,
        "sourceIPAddress": "127.0.0.1",
        "userAgent": user_agent,
        **elements(call, response),
        "requestID": response.headers.get("x-amzn-RequestId") or str(uuid.uuid4()),
        "eventID": str(uuid.uuid4()),
        "readOnly": False,
        "eventType": "AwsApiCall",
        "managementEvent": True,
        "recipientAccountId": call.account,
        "eventCategory": "Management",
    }
    return _envelope(
        call.service, "AWS API Call via CloudTrail", call.account, call.region, [], detail
    )


def call_by_eks(call: Call, result: Json) -> Json:
    """Returns CloudTrail's event for a call that EKS makes under its service-linked role."""
    service, caller = "eks.amazonaws.com", Caller(call.caller, "eks-event-service")
    event = api_call(call, caller, wire.json_reply(json.dumps(result)), service)
    event["detail"]["sourceIPAddress"] = event["detail"]["userIdentity"]["invokedBy"] = service
    return event


def cluster_lifecycle(cluster_arn: str, what: str, detail: Json) -> Json:
    """Returns EKS's own event about a cluster.

    AWS publishes no schema for `detail`, so the ARN is in `resources` alone.
    """
    region, account = cluster_arn.split(":")[3:5]
    return _envelope("eks", f"EKS Cluster {what}", account, region, [cluster_arn], detail)


def _envelope(
    service: str, detail_type: str, account: str, region: str, resources: list[str], detail: Json
) -> Json:
    return {
        "version": "0",
        "id": str(uuid.uuid4()),
        "detail-type": detail_type,
        "source": f"aws.{service}",
        "account": account,
        "time": _now(),
        "region": region,
        "resources": resources,
        "detail": detail,
    }


def _user_identity(caller: Caller, access_key: str) -> Json:
    identity = {
        "principalId": caller.session_id,
        "arn": caller.session_arn,
        "accountId": caller.account,
        "accessKeyId": access_key,
    }
    if not caller.session:
        return {"type": "IAMUser", **identity, "userName": caller.name}
    issuer = {
        "type": "Role",
        "principalId": caller.principal_id,
        "arn": caller.arn,
        "accountId": caller.account,
        "userName": caller.name,
    }
    attributes = {"creationDate": _now(), "mfaAuthenticated": "false"}
    context = {"sessionIssuer": issuer, "attributes": attributes}
    return {"type": "AssumedRole", **identity, "sessionContext": context}


def _eks_elements(call: Call, response: Response) -> Json:
    """Returns a call's elements as EKS logs them: wire names, and paths percent-encoded."""
    shape: Any = wire.operation_model(call).input_shape
    request = {}
    for name, value in json.loads(json.dumps(call.params)).items():
        where = shape.members[name].serialization
        in_path = where.get("location") == "uri"
        request[where.get("name", name)] = quote(value, safe="") if in_path else value
    body = json.loads(response.get_data() or "{}")
    if response.status_code < 400:
        return {"requestParameters": request, "responseElements": body or None}
    code = response.headers.get("x-amzn-ErrorType") or body.get("__type", "InternalFailure")
    return {
        "errorCode": "AccessDenied" if code == "AccessDeniedException" else code,
        "requestParameters": request,
        "responseElements": {"message": body.get("message", "")},
    }


def _iam_elements(call: Call, response: Response) -> Json:
    http: Any = {"body": response.get_data(), "headers": {}, "status_code": response.status_code}
    shape: Any = wire.operation_model(call).output_shape
    result = dict(QueryParser().parse(http, shape))
    del result["ResponseMetadata"]
    request = _lower_camel(call.params)
    if response.status_code < 400:
        return {"requestParameters": request, "responseElements": _lower_camel(result) or None}
    code = result["Error"]["Code"]
    denied = code.startswith("AccessDenied")
    return {
        "errorCode": "AccessDenied" if denied else code.removesuffix("Exception") + "Exception",
        "errorMessage": result["Error"]["Message"],
        "requestParameters": None if denied else request,
        "responseElements": None,
    }


def _lower_camel(value: Any) -> Any:
    match value:
        case dict():
            return {
                key[0].lower() + key[1:]: _lower_camel(item)
                for key, item in value.items()
                if key not in ("Password", "NewPassword", "OldPassword", "SecretAccessKey")
            }
        case list():
            return [_lower_camel(item) for item in value]
        case datetime():
            return f"{value:%b} {value.day}, {value:%Y} {value.hour % 12 or 12}:{value:%M:%S %p}"
        case _:
            return value


def _now() -> str:
    return f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
