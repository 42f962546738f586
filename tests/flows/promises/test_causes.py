"""The history names who asked, however long a grant had to wait."""

import pytest


@pytest.mark.parametrize("wait", ["for access entries", "for the cluster", "for throttling"])
def test_the_cause_survives_a_wait(fleet, wait):
    fleet.role("ops")
    fleet.sandbox.aws.create_seconds = 3600 * (wait == "for the cluster")
    fleet.cluster("prod", mode="CONFIG_MAP" if wait == "for access entries" else "API")
    fleet.sandbox.run_ready()
    mapping = {"name": "ops", "role": "ops", "clusters": "all", "access": "view"}
    settings = [{"clusters": "all", "enableAccessEntries": True}] * (wait == "for access entries")
    fleet.run("apply", fleet.file(mappings=[mapping], clusterSettings=settings), "--yes")
    with fleet.failing("eks:CreateAccessEntry", "ResourceInUseException", 409):
        fleet.sandbox.run_ready()
    # The notes that named the caller are lost, so only the grants can remember.
    fleet.restore([item for item in fleet.table() if not item["pk"]["S"].startswith("work#")])
    fleet.settle()
    fleet.sweep()
    lines = fleet.run("history", "--principal", "ops", "--json").json["history"]
    assert {(line["action"], line["cause"]) for line in lines} == {
        ("changed", "apply platform"),
        ("granted", "apply platform"),
    }
