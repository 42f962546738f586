"""How time, calls and DynamoDB capacity grow with the fleet. Name parts to run only those."""

import sys
import time
from operator import le
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.fleet import running, say_table
from benchmarks.full_cluster import full_cluster
from benchmarks.meter import COLUMNS, LARGEST_ITEM, Throttle
from eksid.api import Installation
from tests.support.fleet import mapping, write_file


def growth():
    """Every role has an association on every cluster. The roles are all tagged at once."""
    rows, costs = [], {}
    for clusters, roles in ((10, 100), (100, 100), (10, 1000)):
        with running() as fleet:
            for work, usage in _grow(fleet, clusters, roles):
                assert usage.largest_item < LARGEST_ITEM, (work, usage.largest_item)
                rows.append((work, clusters, roles, *usage.figures))
                costs[work, clusters, roles] = usage.figures[:-1]
    rows.sort(key=lambda row: [work for work, *_ in costs].index(row[0]))
    say_table(("Work", "Clusters", "Roles", *COLUMNS), rows)
    for (work, clusters, roles), cost in costs.items():
        times = clusters / 10 * (1 if work == "Change one role" else roles / 100)
        # How bursts coalesce varies from run to run.
        limits = [1.25 * times * each for each in costs[work, 10, 100]]
        assert all(map(le, cost, limits)), f"{work} grew faster than the work."


def _grow(fleet, clusters, roles):
    with fleet.events_lost():
        for index in range(roles):
            fleet.role(f"r{index}")
    for index in range(clusters):
        fleet.cluster(f"c{index}")
    fleet.settle()

    def tag_all():
        for index in range(roles):
            fleet.tag(f"r{index}", clusters="all", pod_identity=f"apps/r{index}")

    yield "Tag every role", fleet.measure_events_of(tag_all)
    assert [fleet.count(f"c{index}") for index in range(clusters)] == [roles] * clusters
    yield "Change one role", fleet.measure(lambda: fleet.tag("r0", pod_identity="apps/r0 apps/x"))
    for work in ("The next routine sweep", "Later routine sweeps"):
        yield work, fleet.measure(lambda: fleet.sandbox.fire("RoutineSweep"))


def planning():
    """Each file has a guardrail and a mapping, for a role of its own on a tenth of the clusters."""
    rows = []
    for files, clusters in ((50, 100), (500, 10), (500, 100)):
        with running() as fleet, TemporaryDirectory() as folder:
            with fleet.events_lost():
                for index in range(clusters):
                    fleet.cluster(f"c{index}", tenth=str(index % 10))
                for index in range(files):
                    name = f"r{index}"
                    fleet.role(name)
                    ask = mapping(name, clusters=f"tenth={index % 10}", podIdentity=[f"{name}/a"])
                    rule = {"name": name, "roles": [name], "clusters": "all", "namespaces": [name]}
                    rule["podIdentity"] = True
                    write_file(Path(folder), name, mappings=[ask], guardrails=[rule])
            started = time.perf_counter()
            plan = Installation().plan([folder])
            seconds = time.perf_counter() - started
        assert (len(plan.changes), plan.failures) == (files * clusters // 10, [])
        rows.append((files, clusters, len(plan.changes), f"{seconds:.1f}"))
    say_table(("Files", "Clusters", "Steps", "Seconds"), rows)


def _ask_by_file(fleet, number):
    """Fifty associations for each role."""
    mappings = []
    for index in range(number // 50):
        fleet.role(f"r{index}")
        asks = [f"team-{index}/service-{each}" for each in range(50)]
        mappings.append(
            {"name": f"m{index}", "role": f"r{index}", "clusters": "all", "podIdentity": asks}
        )
    fleet.store("many", mappings=mappings)


def throttled(number=500):
    """A revocation is asked for while a new file's associations queue behind EKS's throttle."""
    with running() as fleet:
        fleet.cluster("busy")
        fleet.role("leaver", clusters="all", pod_identity="apps/leaver")
        fleet.settle()
        throttle, created, revoked = Throttle(10), [], []

        def watch(event):
            name = (
                event["detail"].get("eventName", "") if "errorCode" not in event["detail"] else ""
            )
            if name == "CreatePodIdentityAssociation":
                created.append(time.perf_counter())
                if len(created) == number // 10:
                    fleet.untag("leaver", "pod_identity")
            elif name == "DeletePodIdentityAssociation":
                revoked.append((time.perf_counter(), len(created)))

        fleet.sandbox.aws.listeners.append(watch)
        fleet.sandbox.aws.middleware.insert(0, throttle)
        usage = fleet.meter.restart()
        _ask_by_file(fleet, number)
        # In real time: skipping delays would only feed the throttle.
        while len(created) < number and time.perf_counter() - usage.started < number:
            time.sleep(1)
        assert (fleet.count("busy"), len(revoked)) == (number, 1)
        ((when, made),) = revoked
        assert made < number / 2, "The revocation did not overtake the backlog."
        waited = when - created[number // 10 - 1]
    say_table(
        ("Associations", *COLUMNS, "Throttled", "Revocation took", "With still to make"),
        [(number, *usage.figures, throttle.refused, f"{waited:.0f} s", number - made)],
    )


if __name__ == "__main__":
    for part in (growth, planning, full_cluster, throttled):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part()
