"""A frozen cluster keeps its access, but never for longer than was allowed."""

from dataclasses import replace

import pytest

from tests.support.fleet import arn, mapping

YEAR = 60 * 24 * 365


@pytest.fixture
def frozen(memory):
    memory.cluster("prod")
    memory.role("oncall", clusters="all", access="view", expires=memory.in_minutes(60))
    memory.allow_everything()
    memory.retag("prod", **{"eksid/ignore": "true"})
    memory.settle()
    return memory


def has_access_after_an_hour(memory):
    assert "oncall" in memory.entries("prod")
    memory.minutes_pass(61)
    return "oncall" in memory.entries("prod")


def test_a_denied_request_extends_nothing(frozen):
    frozen.apply("guardrails")
    frozen.tag("oncall", expires=frozen.in_minutes(YEAR))
    frozen.settle()
    assert frozen.verdicts() == {("blocked", "not-revoked")}
    assert not has_access_after_an_hour(frozen)


def test_an_invalid_request_extends_nothing(frozen):
    frozen.untag("oncall", "clusters", "access", "expires")
    frozen.settle()
    frozen.tag("oncall", clusters="all", access="view", groups="system:masters")
    frozen.settle()
    assert not has_access_after_an_hour(frozen)


def test_an_allowed_request_can_extend_a_grant(frozen):
    frozen.tag("oncall", expires=frozen.in_minutes(YEAR))
    frozen.settle()
    assert frozen.verdicts() == {("active", "frozen")}
    assert has_access_after_an_hour(frozen)


@pytest.mark.parametrize(
    ("cluster", "state", "code"),
    [
        ({"tags": {"eksid/ignore": " True"}}, "blocked", "frozen"),
        ({"status": "CREATING"}, "pending", "cluster-not-ready"),
        ({"status": "FAILED"}, "blocked", "cluster-failed"),
    ],
)
def test_a_paused_cluster_gains_nothing(memory, cluster, state, code):
    memory.cluster("prod")
    memory.edit_cluster("prod", **cluster)
    memory.role("api")
    memory.apply(mappings=[mapping("api", access="view")])
    assert (memory.verdicts(), memory.writes()) == ({(state, code)}, [])


@pytest.mark.parametrize("restored_after", [0, 90])
def test_access_that_a_restored_record_lacks_still_expires(memory, restored_after):
    memory.cluster("prod")
    memory.role("oncall", clusters="all", access="view")
    memory.allow_everything()
    ((key, backup),) = memory.records["prod"].items()
    memory.tag("oncall", access__b="cluster-admin", expires__b=memory.in_minutes(60))
    memory.settle()
    memory.retag("prod", **{"eksid/ignore": "true"})
    memory.records["prod"] = {}
    memory.minutes_pass(restored_after)
    memory.records["prod"] = {key: replace(backup, seen=memory.live["prod"][key])}
    memory.settle()
    assert ("ClusterAdmin" in memory.entries("prod")["oncall"]) == (restored_after == 0)
    memory.minutes_pass(61)
    assert memory.entries("prod") == {"oncall": {"View"}}


@pytest.mark.parametrize(
    "change",
    [
        {"targetRoleArn": arn("narrow", account="444455556666")},
        {"policy": {"Statement": [{"Effect": "Allow", "Action": "s3:Get*", "Resource": "*"}]}},
    ],
)
def test_a_request_for_something_else_extends_nothing(memory, change):
    def apply(minutes, **more):
        ask = {"namespace": "pay", "serviceAccount": "api", "disableSessionTags": True, **more}
        memory.apply(
            mappings=[mapping("api", podIdentity=[ask], expires=memory.in_minutes(minutes))]
        )

    memory.cluster("prod")
    memory.role("api")
    apply(60)
    memory.retag("prod", **{"eksid/ignore": "true"})
    apply(YEAR, **change)
    assert memory.verdicts() == {("blocked", "not-revoked")}
    memory.minutes_pass(61)
    assert memory.associations("prod") == {}
