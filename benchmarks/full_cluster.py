"""One large cluster, served by the built functions, so that their own CPU and memory show."""

import os
import re
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.fleet import running, say_table
from benchmarks.meter import COLUMNS, LARGEST_ITEM
from eksid.sandbox import ACCOUNT, REGION
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.planning.work import Work
from tests.external.deployed.runtime import built_functions, emulated
from tests.external.deployed.support import sample

MOST_MEGABYTES = 256
PASSES = {"Create": "list", "Routine sweep": "list", "Deep sweep": "describe"}


def full_cluster():
    """A tenth of EKS's limit of associations, and then the limit."""
    rows = [row for associations in (500, 5000) for row in _measure(associations)]
    rows.sort(key=lambda row: list(PASSES).index(row[0]))
    own = ("CPU seconds", "Memory", "Longest run", "Largest item")
    say_table(("Work", "Associations", *COLUMNS, *own), rows)


def _measure(associations):
    roles = associations // 5
    with running(background=False) as fleet, TemporaryDirectory() as folder:
        for index in range(roles):
            asks = " ".join(f"team-{index}/service-{each}" for each in range(5))
            fleet.role(f"r{index}", clusters="size=full", pod_identity=asks)
        fleet.settle()
        with fleet.events_lost():
            fleet.cluster("full", size="full")
            fleet.cluster("warm-up")
        fleet.meter.counts = lambda call: True
        functions = built_functions(fleet.sandbox.url)
        with emulated("Reconcile", functions["Reconcile"], Path(folder)) as invoke:
            # A pass over the other cluster takes the cold start, which has a benchmark of its own.
            _drain(fleet, invoke, "warm-up", "Create")
            rows = [(work, associations, *_whole_pass(fleet, invoke, work)) for work in PASSES]
        assert fleet.count("full") == associations
        with emulated("Sweep", functions["Sweep"], Path(folder)) as invoke:
            assert invoke({"sweep": "routine"})["failures"] == []
            print(f"Sweep read {roles:,} roles in {_peak_megabytes()} MB.\n")
    return rows


def _drain(fleet, invoke, cluster, work):
    """Runs one pass over the whole cluster. Returns the seconds of its longest invocation."""
    id, longest = ClusterId(ACCOUNT, REGION, cluster), 0.0
    fleet.stack.request([(id, Work(Cause(work), whole=True, depth=PASSES[work]))])
    while fleet.stack.store.work(id).values():
        started = time.perf_counter()
        invoke(_next_delivery(fleet))
        longest = max(longest, time.perf_counter() - started)
    return longest


def _whole_pass(fleet, invoke, work):
    usage, cpu = fleet.meter.restart(), _cpu_seconds()
    longest = _drain(fleet, invoke, "full", work)
    assert usage.largest_item < LARGEST_ITEM
    return (
        *usage.figures,
        f"{_cpu_seconds() - cpu:.2f}",
        f"{_peak_megabytes()} MB",
        f"{longest:.0f} s",
        f"{usage.largest_item:,} B",
    )


def _next_delivery(fleet):
    """Stands in for Lambda's poller, with the cluster's wake-up."""
    sqs, queue = fleet.sandbox.client("sqs"), {"QueueUrl": fleet.sandbox.outputs["QueueUrl"]}
    fleet.sandbox.skip(5)
    (message,) = sqs.receive_message(**queue, VisibilityTimeout=43_200)["Messages"]
    record = {"body": message["Body"], "receiptHandle": message["ReceiptHandle"]}
    return {"Records": [sample("reconcile/queue")["Records"][0] | record]}


def _peak_megabytes():
    peak = re.search(rb"VmHWM:\s+(\d+) kB", _read(_function() / "status"))
    megabytes = int(peak[1]) // 1024
    assert megabytes < MOST_MEGABYTES
    return megabytes


def _cpu_seconds():
    """User and system time, over all threads: fields 14 and 15 in proc(5)."""
    user, system = _read(_function() / "stat").rpartition(b")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def _function():
    """The process that is running under the emulator."""
    for process in Path("/proc").glob("[0-9]*"):
        if b"awslambdaric" in _read(process / "cmdline").split(b"\0")[:4]:
            return process
    raise LookupError("No function is running.")


def _read(path):
    try:
        return path.read_bytes()
    except OSError:  # a process that has just ended
        return b""
