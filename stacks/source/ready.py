"""Passes a gate on to the hub with proof of this account, or a team's request with its own."""

import json
import os
import random
import time
from collections.abc import Iterable
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import boto3
import urllib3
from botocore.config import Config

HUB, ROLE = os.environ["HUB_FUNCTION"], os.environ["HUB_ROLE"]
REQUESTS = os.environ["HUB_REQUESTS"]
WHERE: dict[str, Any] = {
    "region_name": HUB.split(":")[3],
    "endpoint_url": os.getenv("AWS_ENDPOINT_URL"),
}
QUICK = Config(connect_timeout=2, read_timeout=3, retries={"total_max_attempts": 2})
# The hub answers within 860 s. A second try would outlast this function.
SLOW = Config(
    connect_timeout=3, read_timeout=865, tcp_keepalive=True, retries={"total_max_attempts": 1}
)

session = boto3.Session()
sts = session.client("sts", config=QUICK, **WHERE)
sts.meta.events.register(
    "before-sign.sts.GetCallerIdentity",
    lambda request, **_: request.headers.add_header("x-eksid-hub", HUB),
)


def ask(request: Any) -> Any:
    """Returns the hub's answer to one gate."""
    resume = request.get("Resume") if isinstance(request, dict) else None
    if not ROLE:
        return invoke(HUB, request, resume)
    url = sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET")
    proven = {"Request": request, "Proof": dict(parse_qsl(urlsplit(url).query))}
    return invoke(f"{HUB}:members", proven, resume)


def invoke(function: str, request: Any, resume: str | None = None) -> Any:
    """Returns the answer of one of the hub's functions."""
    keys: Iterable[tuple[str, Any]] = ()
    if ROLE:
        given = sts.assume_role(RoleArn=ROLE, RoleSessionName="eksid")["Credentials"]
        keys = zip(
            ("aws_access_key_id", "aws_secret_access_key", "aws_session_token"),
            (given["AccessKeyId"], given["SecretAccessKey"], given["SessionToken"]),
            strict=True,
        )
    hub = session.client("lambda", config=SLOW, **WHERE, **dict(keys))
    try:
        reply = hub.invoke(FunctionName=function, Payload=json.dumps(request))
    except hub.exceptions.TooManyRequestsException as error:
        if resume is None:
            raise
        return {"outcome": "waiting", "reason": str(error), "resume": resume}
    answer = json.load(reply["Payload"])
    if "FunctionError" in reply:
        raise RuntimeError(answer["errorMessage"])
    return answer


def wait(properties: dict[str, Any], context: Any) -> Any:
    """Asks until the hub has an outcome. Pausing here leaves the hub its concurrency."""
    started, resume = time.monotonic(), ""
    while True:
        waited = time.monotonic() - started
        answer = ask(properties | {"Report": True, "Resume": resume, "Waited": waited})
        if answer["outcome"] != "waiting" or context.get_remaining_time_in_millis() < 40_000:
            return answer
        resume = answer["resume"]
        time.sleep(random.uniform(0.5, 2 + min(waited / 5, 8)))


def handler(event: Any, context: Any) -> Any:
    """Answers a direct call, or a CloudFormation custom resource."""
    if context.invoked_function_arn.endswith(":requests"):
        return invoke(REQUESTS, event)
    if not isinstance(event, dict) or "ResponseURL" not in event:
        return ask(event)
    response = {name: event.get(name) for name in ("StackId", "RequestId", "LogicalResourceId")}
    response |= {
        "PhysicalResourceId": event.get("PhysicalResourceId", "ready"),
        "Status": "SUCCESS",
    }
    # Nothing may raise from here on, or Lambda would run this again for a second answer.
    try:
        if event.get("RequestType") != "Delete":
            answer = wait(event["ResourceProperties"], context)
            response["Reason"] = answer["reason"]
            if answer["outcome"] != "ready":
                response["Status"] = "FAILED"
    except Exception as error:  # noqa: BLE001
        response |= {"Status": "FAILED", "Reason": f"Could not ask the eksid hub: {error!r:.900}"}
    try:
        # Lambda's urllib3 may be 1.x, which has no request().
        urllib3.PoolManager().request(
            "PUT",
            event["ResponseURL"],
            body=json.dumps(response, ensure_ascii=False).encode(errors="replace"),
            headers={"Content-Type": ""},
            timeout=4,
            retries=urllib3.Retry(3, redirect=False, status_forcelist=(500, 502, 503, 504)),
        )
    except Exception as error:  # noqa: BLE001
        print("Could not answer CloudFormation:", type(error).__name__)
    return None
