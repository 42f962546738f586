"""A frozen cluster keeps its access, but never for longer than was allowed."""

from tests.support.fleet import in_minutes


def test_a_revocation_that_the_freeze_holds_back_shows_and_follows_the_thaw(fleet):
    fleet.cluster("prod")
    fleet.role("oncall", clusters="all", access="view", expires=in_minutes(60))
    fleet.allow_everything()
    fleet.retag("prod", **{"eksid/ignore": "true"})
    fleet.tag("oncall", expires=in_minutes(120))
    fleet.settle()
    assert fleet.run("status").code == 0

    fleet.untag("oncall", "access")
    fleet.settle()
    assert "Not revoked yet: The cluster is frozen" in fleet.row(state="blocked")["reason"]
    assert fleet.run("status").code == 3
    fleet.retag("prod", **{"eksid/ignore": "false"})
    fleet.settle()
    assert "oncall" not in fleet.entries("prod")
