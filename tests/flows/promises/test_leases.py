"""Work is never left behind a lease that nobody is using."""

from datetime import UTC, datetime

import time_machine

from eksid.sandbox.aws import AwsError
from eksid_core.store.leases import LEASE


def test_a_job_that_could_not_release_its_lease_comes_back_when_the_lease_ends(fleet):
    fleet.cluster("prod")
    fleet.role("api", clusters="all", pod_identity="pay/api")
    fleet.allow_everything()

    def releasing(call):
        return ":never" in call.params["ExpressionAttributeValues"]

    with time_machine.travel(datetime.now(UTC)) as clock:
        with fleet.failing("dynamodb:UpdateItem", when=releasing):
            fleet.tag("api", access="view")
            fleet.sandbox.run_ready()
        fleet.untag("api", "pod_identity")
        for _ in range(10):
            fleet.sandbox.run_ready()
            clock.shift(30)
    assert fleet.associations("prod") == {}


def test_a_revocation_behind_a_dead_worker_waits_only_for_its_lease(fleet):
    fleet.cluster("prod")
    fleet.role("api", clusters="all", pod_identity="pay/api")
    fleet.allow_everything()
    last_call = []

    def die_after_reading_the_cluster(call, proceed):
        if last_call and ":role/" in call.caller:
            raise AwsError("AccessDeniedException", "Injected by the test.", 403)
        if call.action == "eks:DescribeCluster":
            last_call.append(call)
        return proceed()

    with time_machine.travel(datetime.now(UTC)) as clock:
        fleet.sandbox.aws.middleware.append(die_after_reading_the_cluster)
        fleet.sandbox.fire("RoutineSweep")
        fleet.sandbox.run_ready()
        fleet.sandbox.aws.middleware.remove(die_after_reading_the_cluster)
        fleet.untag("api", "pod_identity")
        for _ in range(4):
            fleet.sandbox.run_ready()
            clock.shift(LEASE / 4)
        assert fleet.associations("prod") == {"pay/api": "api"}
        clock.shift(1)
        fleet.sandbox.run_ready()
    assert fleet.associations("prod") == {}
