"""The history names who asked, however long a grant had to wait."""

import pytest

from tests.support.fleet import arn, mapping


@pytest.mark.parametrize("wait", [{"status": "CREATING"}, {"authentication_mode": "CONFIG_MAP"}])
def test_the_cause_survives_a_wait(memory, wait):
    memory.role("ops")
    memory.cluster("prod")
    memory.edit_cluster("prod", **wait)
    settings = [{"clusters": "all", "enableAccessEntries": True}]
    memory.apply(mappings=[mapping("ops", access="view")], clusterSettings=settings)
    assert memory.entries("prod") == {}
    memory.edit_cluster("prod", status="ACTIVE", authentication_mode="API")
    memory.settle("routine sweep")
    lines = [line for line in memory.history if line.principal == arn("ops")]
    assert {(line.action, line.cause.what) for line in lines} == {
        ("changed", "apply platform"),
        ("granted", "apply platform"),
    }


def test_a_thaw_is_not_credited_with_what_was_asked_during_the_freeze(memory):
    memory.cluster("prod")
    memory.role("old", clusters="all", access="view")
    memory.allow_everything()
    memory.retag("prod", **{"eksid/ignore": "true"})
    memory.settle("freeze")
    memory.untag("old", "clusters", "access")
    memory.settle("UntagRole")
    memory.role("new", clusters="all", access="view")
    memory.settle("TagRole")
    memory.history.clear()
    memory.retag("prod", **{"eksid/ignore": "false"})
    memory.settle("thaw")
    assert {(line.principal, line.action, line.cause.what) for line in memory.history} == {
        (arn("old"), "changed", "UntagRole"),
        (arn("old"), "revoked", "UntagRole"),
        (arn("new"), "changed", "TagRole"),
        (arn("new"), "granted", "TagRole"),
    }
