"""What the stack tells the world: metrics, the alarms on them, and events."""

import json
from datetime import UTC, datetime, timedelta

import pytest

from eksid.api.connection import connect
from eksid.sandbox import ACCOUNT
from eksid.sandbox.stack.template import Place, default_template, resolve
from tests.support.fleet import OPEN_GUARDRAIL, arn

TEMPLATE = resolve(
    default_template(),
    Place("eksid", ACCOUNT, "us-east-1", ""),
    {"PassableRoles": "arn:aws:iam::*:role/*"},
)
ALARMS = {each.logical_id: each.properties for each in TEMPLATE.of_type("AWS::CloudWatch::Alarm")}
STATISTICS = {"Sum": sum, "Maximum": max, "Minimum": min}


@pytest.fixture
def prod(fleet):
    fleet.cluster("prod")
    fleet.allow_everything()
    return fleet


def samples(fleet, metric):
    lines = [line for line in fleet.sandbox.logs if "_aws" in line and metric in line]
    return [value for line in lines for value in line[metric]]


def breached(fleet):
    """The alarms whose metric has passed its threshold since this was last asked."""
    names = {
        name
        for name, alarm in ALARMS.items()
        if alarm["ComparisonOperator"] == "GreaterThanThreshold"
        and STATISTICS[alarm["Statistic"]](samples(fleet, alarm["MetricName"]) or [0])
        > alarm["Threshold"]
    }
    fleet.sandbox.logs.clear()
    return names


def published(fleet, detail_type):
    return [e["detail"] for e in fleet.sandbox.published if e["detail-type"] == detail_type]


def test_a_grant_and_its_revocation_are_published_and_timed(prod):
    prod.role("api", clusters="all", pod_identity="pay/api")
    prod.settle()
    prod.untag("api", "clusters", "pod_identity")
    prod.settle()

    granted, revoked = published(prod, "Grant Changed")
    assert (granted["action"], revoked["action"]) == ("granted", "revoked")
    assert (granted["principal"], granted["subject"]) == (arn("api"), "pay/api")
    assert granted["cluster"] == "prod"
    assert "open" in granted["rule"]
    causes = [each["cause"]["what"] for each in published(prod, "Cluster Settled")]
    assert causes == ["CreateRole", "UntagRole"]
    assert len(samples(prod, "EventToApplied")) == 2
    assert [prod.sandbox.deliver(event) for event in prod.sandbox.published] == [[]] * 4
    runbook = (default_template().parent / "docs/runbook.md").read_text()
    assert [field for field in granted if f"`{field}`" not in runbook] == []


def test_a_denied_request_alarms_once_and_sweeps_that_change_nothing_publish_nothing(prod):
    prod.role("api", clusters="all", pod_identity="pay/api", access="admin")
    prod.settle()
    assert breached(prod) == {"DeniedAlarm"}
    prod.sandbox.published.clear()
    prod.sweep()
    prod.sweep(deep=True)
    assert (prod.sandbox.published, breached(prod)) == ([], set())


def test_a_cluster_settles_only_when_its_last_retry_is_done(prod):
    with prod.failing("eks:CreateAccessEntry", "ResourceInUseException", 409):
        prod.role("api", clusters="all", pod_identity="pay/api", access="view")
        prod.sandbox.run_ready()
        assert len(published(prod, "Grant Changed")) == 1
        assert published(prod, "Cluster Settled") == []
    prod.settle()
    assert len(published(prod, "Cluster Settled")) == 1
    assert prod.sandbox.published[-1]["detail-type"] == "Cluster Settled"


def test_a_failure_to_publish_fails_no_job(prod):
    with prod.failing("events:PutEvents"):
        prod.role("api", clusters="all", pod_identity="pay/api")
        prod.settle()
    assert prod.associations("prod") == {"pay/api": "api"}
    assert sum(samples(prod, "UnpublishedEvents")) == 2
    assert prod.errors() == samples(prod, "FailedJobs") == []


def test_the_held_alarm_is_fed_by_every_sweep_until_the_hold_ends(prod):
    prod.role("admin", clusters="all", access="cluster-admin")
    prod.settle()
    prod.untag("admin", "clusters", "access")
    prod.settle()
    assert breached(prod) == {"HeldAlarm"}
    prod.sweep()
    assert breached(prod) == {"HeldAlarm"}
    prod.run("approve", prod.row(state="held")["hold"])
    prod.sweep()
    assert breached(prod) == set()


@pytest.mark.parametrize(
    ("call", "take_away"),
    [
        ("DeletePodIdentityAssociation", lambda prod: prod.untag("api", "pod_identity")),
        ("DescribePodIdentityAssociation", lambda prod: prod.untag("api", "pod_identity")),
        ("DeleteAccessEntry", lambda prod: prod.untag("api", "access")),
        ("DisassociateAccessPolicy", lambda prod: prod.tag("api", access="view")),
    ],
)
def test_every_sweep_alarms_on_a_revocation_that_aws_refuses(prod, minutes_pass, call, take_away):
    prod.role("api", clusters="all", pod_identity="pay/api", access="view edit@pay")
    prod.settle()
    with prod.failing(f"eks:{call}"):
        take_away(prod)
        prod.settle()
        unread = {"SweepFailingAlarm"} if call.startswith("Describe") else set()
        assert breached(prod) == unread
        for _ in range(3):
            minutes_pass(15)
            prod.sweep()
            assert breached(prod) == {"NotRevokedAlarm"} | unread
    prod.sweep()
    assert breached(prod) == set()
    assert {row["state"] for row in prod.rows()} == {"active"}


def test_a_refused_grant_or_a_throttled_or_frozen_revocation_raises_no_alarm(prod):
    with prod.failing("eks:CreateAccessEntry"):
        prod.role("api", clusters="all", pod_identity="pay/api", access="view")
        prod.settle()
    with prod.failing("eks:DeletePodIdentityAssociation", "ThrottlingException", 429):
        prod.untag("api", "pod_identity")
        prod.sandbox.run_ready()
        assert prod.row(kind="pod-identity")["code"] == "not-revoked"
    prod.settle()
    prod.retag("prod", **{"eksid/ignore": "true"})
    prod.settle()
    prod.untag("api", "clusters", "access")
    prod.sweep()
    assert prod.row()["code"] == "not-revoked"
    assert breached(prod) == set()


@pytest.mark.parametrize("lag", [5, 45])
def test_a_role_used_a_moment_after_it_is_made_raises_no_alarm_and_its_tags_are_not_refused(
    prod, lag
):
    prod.sandbox.aws.iam_lag_seconds = lag
    prod.role("tagged", clusters="all", pod_identity="pay/api", access="view")
    prod.role("filed")
    prod.apply(mappings=[{"name": "m", "role": "filed", "clusters": "all", "access": ["view"]}])
    assert set(prod.entries("prod")) == {"tagged", "filed"}
    assert prod.associations("prod") == {"pay/api": "tagged"}
    assert {row["state"] for row in prod.rows()} == {"active"}
    refusals = [line for line in prod.sandbox.logs if line.get("message") == "refused"]
    assert arn("tagged") not in str(refusals)
    assert breached(prod) == set()


@pytest.mark.parametrize("monitoring", ["full", "alarms"])
def test_a_sweep_that_cannot_read_feeds_its_alarm(fleet, monitoring):
    fleet.sandbox.update_stack({"Monitoring": monitoring})
    with fleet.failing("eks:ListClusters"):
        fleet.sweep()
    assert samples(fleet, ALARMS["SweepStoppedAlarm"]["MetricName"]) == [1]
    assert breached(fleet) == {"SweepFailingAlarm"}


def test_the_dashboard_and_the_runbook_cover_every_metric_and_alarm():
    body = json.loads(TEMPLATE.resources["Dashboard"].properties["DashboardBody"])
    shown = [row for each in body["widgets"] for row in each["properties"].get("metrics", ())]
    metrics = {row[1] for row in shown if row[0] == "eksid"}
    assert len(metrics) <= 15  # each is billed
    assert {alarm["MetricName"] for alarm in ALARMS.values()} <= {row[1] for row in shown}
    assert all(a["AlarmActions"] == [TEMPLATE.outputs["AlarmTopicArn"]] for a in ALARMS.values())
    runbook = (default_template().parent / "docs/runbook.md").read_text()
    assert [name for name in ALARMS if f"### {name}" not in runbook] == []
    assert [name for name in metrics if f"`{name}`" not in runbook] == []


def test_the_stack_and_the_cli_keep_history_as_long_as_the_parameter_says(fleet):
    fleet.sandbox.update_stack({"HistoryRetentionDays": "7"})
    fleet.cluster("prod")
    fleet.role("api", clusters="all", access="view")
    fleet.apply("guardrails", guardrails=[OPEN_GUARDRAIL])
    store = connect("eksid").stack.store
    assert {"applied", "granted"} <= {each.action for each in store.history(ACCOUNT).values()}
    for item in store.table.query(store.history(ACCOUNT).pk):
        left = datetime.fromtimestamp(int(item["ttl"]["N"]), UTC) - datetime.now(UTC)
        assert round(left / timedelta(days=1)) == 7
