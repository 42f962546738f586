"""Every command gives the same end for access that invalid tags keep."""

from datetime import UTC, datetime, timedelta


def test_access_that_invalid_tags_keep_has_one_end(fleet):
    fleet.allow_everything()
    fleet.cluster("prod")
    fleet.role("api", clusters="all", access="view@pay", pod_identity="pay/api")
    fleet.settle()
    before = datetime.now(UTC).isoformat()
    fleet.tag("api", acess="edit@pay")
    fleet.settle()

    def ends(*options):
        access = fleet.run("who", "--principal", "api", *options, "--json").json["access"]
        return [grant["expires"] for each in access for grant in each["grants"]]

    (end,) = {row["expires"] for row in fleet.rows(cluster="prod")}
    left = datetime.fromisoformat(end) - datetime.now(UTC)
    assert timedelta(hours=23) < left <= timedelta(hours=24)
    assert ends() == [end, end]
    assert f"until {end}" in fleet.run("who").out
    assert f"would have expired at {end}" in fleet.run("release", "--all", "--dry-run").out
    assert ends("--at", before) == [None, None]
