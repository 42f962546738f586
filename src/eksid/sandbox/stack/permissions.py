"""Works out which permissions a call needs. Reads moto, so hold its lock."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from moto.dynamodb.models import dynamodb_backends
from moto.iam.models import iam_backends

from eksid.sandbox.aws import AwsError, Call
from eksid.sandbox.aws.call import listed
from eksid.sandbox.stack.policies import Need
from eksid.sandbox.stack.template import Place, stack_id

_EKS_CONDITION_KEYS = {
    "principalArn": "eks:principalArn",
    "kubernetesGroups": "eks:kubernetesGroups",
    "username": "eks:username",
    "policyArn": "eks:policyArn",
}
_TRANSACTION_ACTIONS = {
    "ConditionCheck": "ConditionCheckItem",
    "Delete": "DeleteItem",
    "Get": "GetItem",
    "Put": "PutItem",
    "Update": "UpdateItem",
}
_S3_ACTIONS = {
    "DeleteObjects": "DeleteObject",
    "HeadBucket": "ListBucket",
    "HeadObject": "GetObject",
    "ListObjectsV2": "ListBucket",
}


def needs_of(call: Call) -> list[Need]:
    """Returns the permissions that a call needs: its own, and others such as iam:PassRole."""
    if call.action == "sts:GetCallerIdentity":
        return []
    everywhere = {"aws:RequestedRegion": [call.region]}
    return [
        Need(need.action, need.resource, everywhere | dict(need.context))
        for need in _SERVICES.get(call.service, _other)(call)
    ]


def refusal(call: Call, need: Need) -> AwsError:
    """Returns the error for a call that lacks a permission."""
    service = call.service
    message = (
        f"User: {call.caller} is not authorized to perform: {need.action} on resource: "
        f"{need.resource} because no identity-based policy allows the {need.action} action"
    )
    if service == "eks" and need.action == "iam:GetRole":
        message = f"Caller does not have permission to perform `{need.action}`"
    if service in ("iam", "s3", "sqs", "sts"):
        return AwsError("AccessDenied", message, 403)
    return AwsError("AccessDeniedException", message, 400 if service == "dynamodb" else 403)


def _arn(call: Call, service: str, resource: str) -> str:
    region = "" if service == "iam" else call.region
    return f"arn:{call.partition}:{service}:{region}:{call.account}:{resource}"


def _tag_keys(params: Mapping[str, Any]) -> dict[str, list[str]]:
    tags = params.get("tags") or {tag["Key"]: tag["Value"] for tag in params.get("Tags") or []}
    keys = list(tags) or params.get("tagKeys") or params.get("TagKeys")
    if not keys:
        return {}
    return {"aws:TagKeys": keys} | {f"aws:RequestTag/{key}": [tags[key]] for key in tags}


def _eks(call: Call) -> Iterator[Need]:
    params, creating = call.params, call.operation.startswith("Create")
    cluster = params.get("clusterName") or params.get("name")
    target = _eks_resource(call, cluster) if cluster else params.get("resourceArn", "*")
    context = _tag_keys(params)
    context |= {
        key: listed(params[name]) for name, key in _EKS_CONDITION_KEYS.items() if name in params
    }
    if scope := params.get("accessScope"):
        context["eks:accessScope"] = [scope.get("type", "")]
        context["eks:namespaces"] = scope.get("namespaces", [])
    if mode := params.get("accessConfig", {}).get("authenticationMode"):
        context["eks:authenticationMode"] = [mode]
    if call.operation == "CreateAccessEntry":
        context["eks:accessEntryType"] = [params.get("type", "STANDARD")]

    # What a create makes has no ARN yet, so it is authorised on the cluster.
    on_cluster = creating and cluster
    yield Need(
        call.action, _arn(call, "eks", f"cluster/{cluster}") if on_cluster else target, context
    )
    if creating and params.get("tags"):
        yield Need("eks:TagResource", target, _tag_keys(params))
    if call.operation.endswith("PodIdentityAssociation") and params.get("roleArn"):
        yield Need(
            "iam:PassRole", params["roleArn"], {"iam:PassedToService": ["pods.eks.amazonaws.com"]}
        )
        yield Need("iam:GetRole", params["roleArn"])
    if call.operation == "CreateAccessEntry" and params.get("type") in ("EC2_LINUX", "EC2_WINDOWS"):
        yield Need(
            "iam:PassRole", params["principalArn"], {"iam:PassedToService": ["eks.amazonaws.com"]}
        )


def _eks_resource(call: Call, cluster: str) -> str:
    params = call.params
    if call.operation.endswith("PodIdentityAssociation"):
        resource = f"podidentityassociation/{cluster}/{params.get('associationId', '*')}"
    elif parts := re.fullmatch(r".*:(\d+):(\w+)/(?:.*/)?(.+)", params.get("principalArn", "")):
        resource = f"access-entry/{cluster}/{parts[2]}/{parts[1]}/{parts[3]}/*"
    elif "nodegroupName" in params:
        resource = f"nodegroup/{cluster}/{params['nodegroupName']}/*"
    elif "fargateProfileName" in params:
        resource = f"fargateprofile/{cluster}/{params['fargateProfileName']}/*"
    elif "addonName" in params:
        resource = f"addon/{cluster}/{params['addonName']}/*"
    else:
        resource = f"cluster/{cluster}"
    return _arn(call, "eks", resource)


def _iam(call: Call) -> Iterator[Need]:
    target, context = _iam_resource(call), _tag_keys(call.params)
    if "PolicyArn" in call.params:
        context["iam:PolicyARN"] = [call.params["PolicyArn"]]
    targets = [target]
    if "Url" in call.params:
        # AWS's refusals name a new provider sometimes in full, and sometimes by its host alone.
        targets.append("/".join(target.split("/")[:2]))
    if name := call.params.get("RoleName"):
        # AWS does not say whether it matches the request's spelling or the stored one.
        targets.append(f"{target.rpartition('/')[0]}/{name}")
    for each in dict.fromkeys(targets):
        yield Need(call.action, each, context)
        if call.operation.startswith("Create") and call.params.get("Tags"):
            yield Need(call.action.replace(":Create", ":Tag"), each, context)


def _iam_resource(call: Call) -> str:
    params = call.params
    backend = iam_backends[call.account][call.partition]
    known: dict[str, Mapping[str, Any]] = {
        "Role": backend.roles,
        "Group": backend.groups,
        "User": backend.users,
    }
    for kind, principals in known.items():
        if name := params.get(f"{kind}Name"):
            # The ARN has the path, which the call leaves out.
            found = (each.arn for each in principals.values() if each.name.lower() == name.lower())
            return next(found, _arn(call, "iam", f"{kind.lower()}{params.get('Path', '/')}{name}"))
    if "Url" in params:
        return _arn(call, "iam", f"oidc-provider/{params['Url'].removeprefix('https://')}")
    return str(params.get("OpenIDConnectProviderArn") or params.get("PolicyArn") or "*")


def _dynamodb(call: Call) -> Iterator[Need]:
    params = call.params
    if "TransactItems" in params:
        for item in params["TransactItems"]:
            for kind, request in item.items():
                action = f"dynamodb:{_TRANSACTION_ACTIONS[kind]}"
                yield _on_table(call, action, request["TableName"], [request])
    elif "RequestItems" in params:
        for table, batch in params["RequestItems"].items():
            if call.operation == "BatchGetItem":
                requests = [{"Key": key} for key in batch["Keys"]]
            else:
                requests = [request for write in batch for request in write.values()]
            yield _on_table(call, call.action, table, requests)
    elif "TableName" in params:
        yield _on_table(call, call.action, params["TableName"], [params])
    else:
        yield Need(call.action, "*")


def _on_table(call: Call, action: str, name: str, requests: list[Any]) -> Need:
    name = name.rpartition("/")[2]
    table = dynamodb_backends[call.account][call.region].tables.get(name)
    keys = (
        [key for each in requests for key in _leading_key(each, table.hash_key_attr)]
        if table
        else []
    )
    index = f"/index/{call.params['IndexName']}" if "IndexName" in call.params else ""
    return Need(
        action, _arn(call, "dynamodb", f"table/{name}{index}"), {"dynamodb:LeadingKeys": keys}
    )


def _leading_key(request: Mapping[str, Any], attribute: str) -> list[str]:
    value = (request.get("Key") or request.get("Item") or {}).get(attribute, {})
    condition = request.get("KeyConditionExpression", "")
    for name, placeholder in re.findall(r"([#\w]+)\s*=\s*(:\w+)", condition):
        if request.get("ExpressionAttributeNames", {}).get(name, name) == attribute:
            value = request.get("ExpressionAttributeValues", {}).get(placeholder, {})
    return [str(each) for each in value.values()]


def _sqs(call: Call) -> Iterator[Need]:
    name = call.params.get("QueueUrl", "").rpartition("/")[2] or call.params.get("QueueName", "*")
    yield Need(call.action.removesuffix("Batch"), _arn(call, "sqs", name))


def _s3(call: Call) -> Iterator[Need]:
    path = "/".join(call.params[part] for part in ("Bucket", "Key") if part in call.params)
    action = _S3_ACTIONS.get(call.operation, call.operation)
    yield Need(f"s3:{action}", f"arn:{call.partition}:s3:::{path}")


def _events(call: Call) -> Iterator[Need]:
    if "Entries" not in call.params:
        rule = call.params.get("Name") if call.operation.endswith("Rule") else None
        yield Need(call.action, _arn(call, "events", f"rule/{rule}") if rule else "*")
    for entry in call.params.get("Entries", ()):
        bus = entry.get("EventBusName", "default").rpartition("/")[2]
        context = {"events:source": [entry["Source"]]} if "Source" in entry else {}
        yield Need(call.action, _arn(call, "events", f"event-bus/{bus}"), context)


def invoked(call: Call) -> tuple[str, str]:
    """Returns the function's name, and the alias or version if the call has one."""
    written = call.params.get("FunctionName", "*").rpartition("function:")[2]
    name, _, qualifier = written.partition(":")
    return name, call.params.get("Qualifier", qualifier)


def _lambda(call: Call) -> Iterator[Need]:
    if "FunctionName" not in call.params:
        yield Need(call.action, "*")
        return
    action = "lambda:InvokeFunction" if call.operation == "Invoke" else call.action
    yield Need(action, _arn(call, "lambda", ":".join(filter(None, ("function", *invoked(call))))))


def _cloudformation(call: Call) -> Iterator[Need]:
    name = call.params.get("StackName", "*")
    yield Need(call.action, stack_id(Place(name, call.account, call.region, "", call.partition)))


def _cloudtrail(call: Call) -> Iterator[Need]:
    trail = call.params.get("TrailName") or call.params.get("Name") or "*"
    is_name = trail != "*" and not trail.startswith("arn:")
    yield Need(call.action, _arn(call, "cloudtrail", f"trail/{trail}") if is_name else trail)


def _other(call: Call) -> Iterator[Need]:
    yield Need(call.action, call.params.get("RoleArn") or call.params.get("TopicArn") or "*")


_SERVICES: dict[str, Callable[[Call], Iterator[Need]]] = {
    "cloudformation": _cloudformation,
    "cloudtrail": _cloudtrail,
    "dynamodb": _dynamodb,
    "eks": _eks,
    "events": _events,
    "iam": _iam,
    "lambda": _lambda,
    "s3": _s3,
    "sqs": _sqs,
}
