"""Starts MiniStack, corrected where it differs from AWS in a way that bears on our template.

This runs in MiniStack's own environment. The policies and MiniStack's evaluator are untouched: the
corrections to IAM only put to it the questions that AWS would ask. README.md lists them all.
"""

import json
import sys
from contextvars import ContextVar
from urllib.parse import unquote

from ministack import app
from ministack.core import iam_actions, iam_evaluator
from ministack.core.responses import get_region
from ministack.services import eks, iam, lambda_svc
from ministack.services.cloudformation import engine

plain_resource_arn = iam_actions.extract_resource_arn
plain_dynamodb_context = iam_actions.dynamodb_service_context
plain_enforce = iam_evaluator.enforce
plain_conditions = engine._evaluate_conditions
plain_concurrency = lambda_svc._sqs_esm_concurrency

eks_body = ContextVar("eks_body")

CHILDREN = {"access-entries": "access-entry", "pod-identity-associations": "podidentityassociation"}


def issuer_url(oidc_id):
    """MiniStack's issuers are on its own host, where the template allows no provider.

    The URL is only a name: nothing fetches it.
    """
    return f"https://oidc.eks.{get_region()}.amazonaws.com/id/{oidc_id}"


def conditions(template, params):
    """MiniStack has no Fn::Split or Fn::Join in conditions."""

    def text(value):
        return params[value["Ref"]]["Value"] if isinstance(value, dict) else value

    def evaluate(node):
        match node:
            case {"Fn::Split": [separator, value]}:
                return text(value).split(separator)
            case {"Fn::Join": [separator, list(values)]}:
                return separator.join(map(text, values))
            case {"Fn::Join": [separator, parameter]}:
                return separator.join(text(parameter).split(","))
        return node

    section = json.dumps({"Conditions": template.get("Conditions", {})})
    return plain_conditions(json.loads(section, object_hook=evaluate), params)


def concurrency(mapping, *others):
    """A Number parameter is text, which CloudFormation converts and MiniStack does not."""
    scaling = {name: int(value) for name, value in (mapping.get("ScalingConfig") or {}).items()}
    return plain_concurrency({**mapping, "ScalingConfig": scaling}, *others)


def resource_arn(service, method, path, headers, body, params, region, account):
    """MiniStack takes entries and associations for their cluster, and providers for `*`."""
    if service == "eks":
        eks_body.set(json.loads(body or "{}"))
        match path.strip("/").split("/"):
            case ["clusters", cluster, kind, child, *_] if kind in CHILDREN:
                return f"arn:aws:eks:{region}:{account}:{CHILDREN[kind]}/{cluster}/{child}"
            case ["tags", *arn]:
                return unquote("/".join(arn))
    if service == "iam":
        # It also leaves a role's path out.
        if role := iam._roles.get(iam_actions._query_param(params, "RoleName")):
            return role["Arn"]
        if arn := iam_actions._query_param(params, "OpenIDConnectProviderArn"):
            return arn
        if url := iam_actions._query_param(params, "Url"):
            return f"arn:aws:iam::{account}:oidc-provider/{url.removeprefix('https://')}"
    return plain_resource_arn(service, method, path, headers, body, params, region, account)


def dynamodb_context(body):
    """Without dynamodb:LeadingKeys, a ForAllValues condition on it would allow every key."""
    keys = list(partition_keys(json.loads(body or "{}")))
    return {**plain_dynamodb_context(body), "dynamodb:LeadingKeys": keys}


def partition_keys(value):
    if isinstance(value, list):
        for each in value:
            yield from partition_keys(each)
    elif isinstance(value, dict):
        if "KeyConditionExpression" in value:
            # Of a query's values, the partition key is the one that comes first in the condition.
            placeholder = ":" + value["KeyConditionExpression"].split(":")[1].split()[0].strip(")")
            yield value["ExpressionAttributeValues"][placeholder]["S"]
        elif isinstance(value.get("pk"), dict):
            yield value["pk"]["S"]
        else:
            yield from partition_keys(list(value.values()))


def enforce(key, action, service, region, resource_arn="*", service_context=None):
    """MiniStack checks a call's own action, and not the others that AWS demands with it."""
    context = service_context or {}
    if service == "sqs":
        # IAM has no batch actions for SQS: sqs:SendMessage covers SendMessageBatch.
        action = action.removesuffix("Batch")
    checks = [(action, resource_arn, context)]
    if service == "eks":
        body = eks_body.get()
        if action.startswith("eks:Create") and body.get("tags"):
            checks.append(("eks:TagResource", resource_arn, context))
        if action.endswith("PodIdentityAssociation") and (role := body.get("roleArn")):
            checks.append(("iam:GetRole", role, {}))
            checks.append(("iam:PassRole", role, {"iam:PassedToService": "pods.eks.amazonaws.com"}))
    if action == "iam:CreateOpenIDConnectProvider":
        checks.append((action, "/".join(resource_arn.split("/")[:2]), context))  # the host alone
        if context.get("aws:TagKeys"):
            checks += [("iam:TagOpenIDConnectProvider", arn, context) for _, arn, _ in checks]
    for needed, arn, keys in checks:
        if denial := plain_enforce(key, needed, service, region, arn, keys):
            print(f"DENIED {needed} on {arn} {keys.get('dynamodb:LeadingKeys', '')}", flush=True)
            return denial
    return None


if __name__ == "__main__":
    for module in list(sys.modules.values()):
        if vars(module).get("_evaluate_conditions") is plain_conditions:
            module._evaluate_conditions = conditions
    lambda_svc._sqs_esm_concurrency = concurrency
    eks._issuer_url = issuer_url
    iam_actions.extract_resource_arn = resource_arn
    iam_actions.dynamodb_service_context = dynamodb_context
    iam_evaluator.enforce = enforce
    app.main()
