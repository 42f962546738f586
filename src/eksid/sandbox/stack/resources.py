"""Creates and deletes the resources that hold state. Hold moto's lock.

These go straight to moto's backends, so deploying emits no events and meets no latency.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy

from moto.dynamodb.models import dynamodb_backends
from moto.dynamodb.models.table import Table
from moto.iam.exceptions import NotFoundException
from moto.iam.models import ManagedPolicy, iam_backends
from moto.sqs.models import sqs_backends

from eksid.sandbox.aws.iam.tags import merged
from eksid.sandbox.stack.template import (
    MANAGED_POLICY,
    QUEUE,
    ROLE,
    STREAM_LABEL,
    TABLE,
    Place,
    Resource,
    StackError,
    Template,
)
from eksid.sandbox.stack.topics import backend_of, subscriptions_to

_QUEUE_ATTRIBUTES = ("DelaySeconds", "MessageRetentionPeriod", "RedrivePolicy", "VisibilityTimeout")


def converge(old: Template | None, new: Template | None) -> None:
    """Deletes what only the old template has, unless it is retained, and creates what is new."""
    before = {each.arn: each for each in old.resources.values()} if old else {}
    after = {each.arn: each for each in new.resources.values()} if new else {}
    named = {it.name: arn for arn, it in before.items() if "RoleName" in it.properties}
    for arn, resource in after.items():
        if resource.type == ROLE and named.get(resource.name, arn) != arn:
            raise StackError(f"A new path would replace {resource.name}, which has a custom name.")
    for arn, resource in before.items():
        if old and arn not in after and not resource.retained and resource.type in _DELETE:
            _DELETE[resource.type](resource, old.place)
    # A dead-letter queue must exist before the queue that names it.
    for resource in sorted(after.values(), key=lambda each: "RedrivePolicy" in each.properties):
        if new and resource.arn not in before and resource.type in _CREATE:
            _CREATE[resource.type](resource, new.place)
        if new and resource.type in _UPDATE:
            _UPDATE[resource.type](resource, new.place)
    _converge_subscriptions(_subscriptions(old), _subscriptions(new))


def _subscriptions(template: Template | None) -> set[tuple[str, str, str]]:
    found = (it.properties for it in template.of_type("AWS::SNS::Subscription")) if template else ()
    return {(it["TopicArn"], it["Endpoint"], it["Protocol"]) for it in found}


def _converge_subscriptions(old: set[tuple[str, str, str]], new: set[tuple[str, str, str]]) -> None:
    """Replaces each subscription whose properties have changed, as CloudFormation does."""
    for topic, endpoint, protocol in old - new:
        for subscription in subscriptions_to(topic):
            if (subscription.endpoint, subscription.protocol) == (endpoint, protocol):
                backend_of(topic).unsubscribe(subscription.arn)
    for topic, endpoint, protocol in new - old:
        backend_of(topic).subscribe(topic, endpoint, protocol)


def _create_table(resource: Resource, place: Place) -> None:
    body = {"Properties": deepcopy(resource.properties)}
    table = Table.create_from_cloudformation_json(resource.name, body, place.account, place.region)
    if table.stream_shard:
        table.latest_stream_label = STREAM_LABEL


def _update_table(resource: Resource, place: Place) -> None:
    if table := dynamodb_backends[place.account][place.region].tables.get(resource.name):
        protected = resource.properties.get("DeletionProtectionEnabled", False)
        table.deletion_protection_enabled = protected


def _create_queue(resource: Resource, place: Place) -> None:
    properties = deepcopy(resource.properties)
    attributes = {name: properties[name] for name in _QUEUE_ATTRIBUTES if name in properties}
    sqs_backends[place.account][place.region].create_queue(resource.name, **attributes)


def _create_role(resource: Resource, place: Place) -> None:
    iam_backends[place.account][place.partition].create_role(
        role_name=resource.name,
        assume_role_policy_document=json.dumps(resource.properties["AssumeRolePolicyDocument"]),
        path=resource.properties.get("Path", "/"),
        permissions_boundary=None,
        description="",
        tags=[],
        max_session_duration="3600",
    )


def _update_role(resource: Resource, place: Place) -> None:
    with suppress(NotFoundException):
        role = iam_backends[place.account][place.partition].get_role(resource.name)
        role.permissions_boundary_arn = resource.properties.get("PermissionsBoundary")
        role.tags = merged(role.tags, resource.properties.get("Tags", []))


def _delete_role(resource: Resource, place: Place) -> None:
    with suppress(NotFoundException):
        iam_backends[place.account][place.partition].delete_role(resource.name)


def _create_policy(resource: Resource, place: Place) -> None:
    policies = iam_backends[place.account][place.partition].managed_policies
    policies[resource.arn] = ManagedPolicy(  # type: ignore[abstract]
        resource.name,
        place.account,
        place.region,
        document=json.dumps(resource.properties["PolicyDocument"]),
        path=resource.properties.get("Path", "/"),
    )


def _delete_policy(resource: Resource, place: Place) -> None:
    iam_backends[place.account][place.partition].managed_policies.pop(resource.arn, None)


# Imported on use: each of moto's services takes a while to load.
def _create_bucket(resource: Resource, place: Place) -> None:
    from moto.s3.models import s3_backends

    s3_backends[place.account][place.partition].create_bucket(resource.name, place.region)


def _create_bucket_policy(resource: Resource, place: Place) -> None:
    from moto.s3.models import s3_backends

    document = json.dumps(resource.properties["PolicyDocument"]).encode()
    s3 = s3_backends[place.account][place.partition]
    s3.put_bucket_policy(resource.properties["Bucket"], document)


def _delete_bucket(resource: Resource, place: Place) -> None:
    from moto.s3.models import s3_backends

    s3_backends[place.account][place.partition].delete_bucket(resource.name)


def _create_topic(resource: Resource, place: Place) -> None:
    backend_of(resource.arn).create_topic(resource.name)


def _delete_topic(resource: Resource, place: Place) -> None:
    backend_of(resource.arn).delete_topic(resource.arn)


_CREATE: dict[str, Callable[[Resource, Place], object]] = {
    MANAGED_POLICY: _create_policy,
    QUEUE: _create_queue,
    ROLE: _create_role,
    TABLE: _create_table,
    "AWS::S3::Bucket": _create_bucket,
    "AWS::S3::BucketPolicy": _create_bucket_policy,
    "AWS::SNS::Topic": _create_topic,
}
_UPDATE: dict[str, Callable[[Resource, Place], object]] = {ROLE: _update_role, TABLE: _update_table}
_DELETE: dict[str, Callable[[Resource, Place], object]] = {
    MANAGED_POLICY: _delete_policy,
    QUEUE: lambda it, at: sqs_backends[at.account][at.region].queues.pop(it.name, None),
    ROLE: _delete_role,
    TABLE: lambda it, at: dynamodb_backends[at.account][at.region].tables.pop(it.name, None),
    "AWS::S3::Bucket": _delete_bucket,
    "AWS::SNS::Topic": _delete_topic,
}
