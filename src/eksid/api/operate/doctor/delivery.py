"""Checks that events can get from an account to the stack."""

import json
from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from botocore.exceptions import ClientError

from eksid.api.connection import Connection
from eksid.api.operate.doctor.findings import DoctorFinding, attempt, ok
from eksid_core.adapters.aws import Aws
from eksid_core.model.arns import Arn
from eksid_core.model.partitions import IAM_REGIONS

_WRITE_EVENT = {"eventCategory": "Management", "readOnly": "false"}


def rules(connection: Connection) -> Iterator[DoctorFinding]:
    """Checks that the stack's own EventBridge rules are enabled."""
    events, region = connection.stack.home.client("events"), connection.stack.settings.region
    names = connection.outputs.get("EventRules", "").split()
    found = connection.stack.pool.map(lambda name: events.describe_rule(Name=name), names)
    disabled = [rule for rule in found if rule["State"] == "DISABLED"]
    for rule in disabled:
        yield DoctorFinding(
            "problem",
            "rule-disabled",
            f"The stack's rule {rule['Name']} is disabled, so the work that it starts comes late.",
            f"aws events enable-rule --region {region} --name {rule['Name']}",
        )
    if names and not disabled:
        yield ok("The stack's EventBridge rules are enabled.")


def trail(connection: Connection, account: str) -> Iterator[DoctorFinding]:
    """Checks that a trail logs IAM's write calls, and EKS's in each region."""
    settings, aws = connection.stack.settings, connection.stack.aws(account)
    wanted = [(region, "eks") for region in settings.regions]
    if home := IAM_REGIONS.get(settings.partition):
        wanted.insert(0, (home, "iam"))
    for region, service in wanted:
        yield from attempt(f"the trails in {region}", partial(_trail_for, aws, region, service))


def _trail_for(aws: Aws, region: str, service: str) -> Iterator[DoctorFinding]:
    calls = f"{service.upper()} calls in {region}"
    trails = aws.client("cloudtrail", region).describe_trails(includeShadowTrails=True)["trailList"]
    faults, unread = [], None
    for candidate in trails:
        try:
            fault = _fault(aws, candidate, service)
        except ClientError as error:
            unread = candidate, error  # another may do
            continue
        if fault is None:
            yield ok(f"The trail {candidate['Name']} is logging {calls}.")
            return
        faults.append(fault)
    if unread and unread[0].get("IsOrganizationTrail"):
        name = unread[0]["Name"]
        yield DoctorFinding(
            "warning",
            "trail-closed",
            f"The organization's trail {name} may log {calls}, but is closed to this account.",
            "Check in the management account that it is logging management write events.",
        )
        return
    if unread:
        raise unread[1]
    why, fix = faults[0] if faults else ("none covers that region", _new_trail(region))
    yield DoctorFinding(
        "problem", "no-trail", f"No trail logs {calls}, so they wait for the sweep: {why}.", fix
    )


def _new_trail(region: str) -> str:
    return (
        f"aws cloudtrail create-trail --region {region} --name management "
        "--is-multi-region-trail --s3-bucket-name BUCKET\n"
        f"aws cloudtrail start-logging --region {region} --name management"
    )


def _fault(aws: Aws, trail: Mapping[str, Any], service: str) -> tuple[str, str] | None:
    """Returns why the trail misses the service's write calls, and the fix."""
    name, arn = trail["Name"], trail["TrailARN"]
    home = Arn.parse(arn).region
    client = aws.client("cloudtrail", home)
    if not client.get_trail_status(Name=arn)["IsLogging"]:
        return f"{name} is stopped", f"aws cloudtrail start-logging --region {home} --name {arn}"
    if service == "iam" and not trail.get("IncludeGlobalServiceEvents"):
        return (
            f"{name} leaves out global service events",
            f"aws cloudtrail update-trail --region {home} --name {arn} "
            "--include-global-service-events",
        )
    if not _selects_writes(client.get_event_selectors(TrailName=arn), service):
        return (
            f"{name} leaves out management write events",
            f"Add them to its selectors, which this shows: aws cloudtrail get-event-selectors "
            f"--region {home} --trail-name {arn}",
        )
    return None


def _selects_writes(selectors: Mapping[str, Any], service: str) -> bool:
    if advanced := selectors.get("AdvancedEventSelectors"):
        event = _WRITE_EVENT | {"eventSource": f"{service}.amazonaws.com"}
        return any(
            all(
                value in field.get("Equals", [value]) and value not in field.get("NotEquals", ())
                for field in selector["FieldSelectors"]
                if (value := event.get(field["Field"]))
            )
            for selector in advanced
        )
    return any(
        selector.get("IncludeManagementEvents", True)
        and selector.get("ReadWriteType") != "ReadOnly"
        for selector in selectors.get("EventSelectors") or [{}]
    )


def iam_events(connection: Connection, account: str) -> Iterator[DoctorFinding]:
    """Checks that a rule forwards IAM's events to the stack's region."""
    settings = connection.stack.settings
    home = IAM_REGIONS.get(settings.partition)
    if home is None:
        yield DoctorFinding(
            "warning",
            "unknown-partition",
            f"eksid does not know where IAM's events appear in {settings.partition}.",
            f"Tag a role, and see whether `eksid status` shows it within a minute. If not, forward "
            f"aws.iam events to the default bus in {settings.region}.",
        )
    elif _reaches(connection, account, home, "aws.iam", "UntagRole"):
        yield ok(f"IAM's events reach {settings.region}.")
    else:
        yield DoctorFinding(
            "problem",
            "no-iam-forwarder",
            f"IAM's events appear only in {home}, and no rule forwards them to the stack in "
            f"{settings.region}. Changes to roles, revocations too, wait for the sweep.",
            _forwarder(connection, account, home),
        )


def cluster_events(connection: Connection, account: str) -> Iterator[DoctorFinding]:
    """Checks that a rule forwards EKS's events from each region."""

    def check(region: str) -> Iterator[DoctorFinding]:
        if _reaches(connection, account, region, "aws.eks", "CreateCluster"):
            yield ok(f"EKS's events in {region} reach the stack.")
        else:
            yield DoctorFinding(
                "warning",
                "no-eks-forwarder",
                f"No rule forwards EKS's events from {region}, so changes to clusters there wait "
                "for the sweep.",
                _forwarder(connection, account, region),
            )

    for region in connection.stack.settings.regions:
        yield from attempt(f"the rules in {region}", partial(check, region))


def _bus(connection: Connection) -> str:
    settings = connection.stack.settings
    return f"arn:{settings.partition}:events:{settings.region}:{settings.account}:event-bus/default"


def _reaches(connection: Connection, account: str, region: str, source: str, call: str) -> bool:
    """Whether an enabled rule forwards this call's event. A spoke has other rules for others."""
    settings = connection.stack.settings
    if (account, region) == (settings.account, settings.region):
        return True
    events = connection.stack.aws(account).client("events", region)
    pages = events.get_paginator("list_rule_names_by_target").paginate(TargetArn=_bus(connection))
    for name in (name for page in pages for name in page["RuleNames"]):
        rule = events.describe_rule(Name=name)
        if rule["State"] != "DISABLED" and rule.get("EventPattern"):
            pattern = json.loads(rule["EventPattern"])
            if (
                _admits(pattern.get("source"), source)
                and _admits(pattern.get("detail-type"), "AWS API Call via CloudTrail")
                and _admits(pattern.get("detail", {}).get("eventName"), call)
            ):
                return True
    return False


def _admits(values: list[Any] | None, value: str) -> bool:
    """Whether one field of an event pattern is left out, or has the value or a prefix of it."""
    prefixes = (str(v["prefix"]) for v in values or () if isinstance(v, dict) and "prefix" in v)
    return values is None or value in values or value.startswith(tuple(prefixes))


def _forwarder(connection: Connection, account: str, region: str) -> str:
    if account != connection.stack.settings.account:
        return (
            f"Deploy stacks/spoke.yaml in this account in {region}, with "
            f"HubBusArn={_bus(connection)}. If it is there, enable its rules."
        )
    return (
        f"aws cloudformation deploy --region {region} --stack-name {connection.name}-spoke "
        "--template-file stacks/spoke.yaml --capabilities CAPABILITY_NAMED_IAM "
        f"--parameter-overrides HubBusArn={_bus(connection)}"
    )
