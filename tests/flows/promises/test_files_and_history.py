"""A file applies whole or not at all, and every change is on record with its cause."""

import hashlib

import pytest

from eksid.api import Installation, StalePlan
from eksid.sandbox.aws import AwsError
from tests.support.fleet import in_minutes


@pytest.fixture(autouse=True)
def prod(fleet):
    fleet.cluster("prod")
    fleet.role("api")


def giving(access):
    return [{"name": "api", "role": "api", "clusters": "all", "access": [access]}]


def test_a_file_larger_than_an_item_applies_only_once_all_of_it_is_stored(fleet):
    fleet.apply(mappings=giving("view"))
    path = fleet.file(mappings=giving("edit"))
    noise = hashlib.shake_128().hexdigest(450_000)  # it must not compress
    path.write_text(f"{path.read_text()}# {noise}\n")

    def cut_short(call, proceed):
        if "text#00002" in str(call.params.get("RequestItems")):
            raise AwsError("AccessDeniedException", "Injected by the test.")
        return proceed()

    fleet.sandbox.aws.middleware.append(cut_short)
    assert fleet.run("apply", path, "--yes").code == 1
    fleet.sandbox.aws.middleware.remove(cut_short)
    fleet.sweep()
    assert fleet.entries("prod") == {"api": {"View"}}

    fleet.run("apply", path, "--yes")
    fleet.settle()
    assert fleet.entries("prod") == {"api": {"Edit"}}
    assert Installation().file("platform").text == path.read_text()


def test_a_file_applies_only_over_the_revision_that_it_was_planned_on(fleet):
    eksid = Installation()
    for access in ("view", "edit"):
        stale = eksid.plan(fleet.file(mappings=giving("admin")))
        fleet.apply(mappings=giving(access))
        with pytest.raises(StalePlan):
            eksid.apply(stale)
    fleet.sweep()
    assert fleet.entries("prod") == {"api": {"Edit"}}


def test_history_names_the_caller_and_the_event_or_file(fleet, history, minutes_pass):
    fleet.allow_everything()
    fleet.apply(mappings=giving("view"))
    fleet.tag("api", clusters="all", access="edit@a admin", groups="g", expires=in_minutes(5))
    tagging = fleet.sandbox.events[-1]["detail"]
    fleet.settle()
    fleet.untag("api", "groups")
    fleet.settle()
    fleet.tag("api", access__x="veiw")
    fleet.settle()
    minutes_pass(6)
    fleet.sandbox.fire("ExpirySweep")
    fleet.settle()

    assert {(line.action, line.subject, line.cause.what) for line in history()} >= {
        ("applied", "", "apply platform"),
        ("granted", "view", "apply platform"),
        ("granted", "edit@a", "TagRole"),
        ("refused", "admin", "TagRole"),
        ("refused", "", "TagRole"),
        ("revoked", "g", "UntagRole"),
        ("revoked", "edit@a", "expiry"),
    }
    (granted,) = history(action="granted", subject="edit@a")
    assert granted.cause.event_id == tagging["eventID"]
    assert granted.cause.caller == tagging["userIdentity"]["arn"]
    assert granted.rule == "guardrails/open"
    assert len(history(action="changed")) == sum(fleet.writes().values())
