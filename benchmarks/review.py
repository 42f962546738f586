"""`who` and `review` on a large fleet, each in a process of its own, so that its memory shows."""

import subprocess
import sys
import time

from benchmarks.fleet import running, say_table
from tests.support.fleet import mapping

# A child's ru_maxrss starts from its parent's, so it reports its own peak.
COMMAND = """
import sys, time
from eksid.cli.main import main
try:
    main(sys.argv[1:])
finally:
    peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
    print(time.process_time(), peak.split()[1], file=sys.stderr)
"""


def review(clusters=100, roles=1000):
    """A team has nine workloads, and a role that edits their namespace, on a tenth of the fleet."""
    with running(background=False) as fleet:
        _fill(fleet, clusters, roles)
        fleet.meter.counts = lambda call: True
        commands = ("who --json", "review", "review --json", "review --html")
        rows = [(f"`{each}`", *_measure(fleet, each)) for each in commands]
    figures = ("EKS calls", "IAM calls", "Read units", "Seconds", "CPU seconds", "Memory", "Output")
    say_table(("Command", *figures), rows)
    assert len({row[1] for row in rows}) == 1, "A review made other EKS calls than who."


def _fill(fleet, clusters, roles):
    mappings = [mapping(f"r{index}", access=["cluster-admin"]) for index in range(10)]
    for index in range(10, roles):
        team = index // 10
        ask = (
            {"podIdentity": [f"t{team}/r{index}"]} if index % 10 else {"access": [f"edit@t{team}"]}
        )
        mappings.append(mapping(f"r{index}", clusters=f"tenth={team % 10}", **ask))
    with fleet.events_lost():
        for index in range(roles):
            fleet.role(f"r{index}")
    fleet.store("teams", mappings=mappings)
    fleet.settle()
    for index in range(clusters):
        fleet.cluster(f"c{index}", tenth=str(index % 10))
    fleet.settle()
    assert fleet.count("c1") == roles * 9 // 100


def _measure(fleet, command):
    usage = fleet.meter.restart()
    arguments = [sys.executable, "-c", COMMAND, *command.split()]
    ran = subprocess.run(arguments, capture_output=True, check=True)
    seconds = time.perf_counter() - usage.started
    cpu, kilobytes = ran.stderr.split()
    return (
        *usage.figures[:3],
        f"{seconds:.0f}",
        f"{float(cpu):.0f}",
        f"{int(kilobytes) // 1024} MB",
        f"{len(ran.stdout) / 1e6:.1f} MB",
    )
