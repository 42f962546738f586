"""Each built function's start-up under the Lambda runtime emulator, beside a bare boto3's.

Its first invocation is timed too, which would show work that start-up had only put off.
"""

from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.fleet import say_table
from eksid.sandbox import Sandbox
from tests.external.deployed import story
from tests.external.deployed.runtime import built_functions, emulated
from tests.external.deployed.support import function_for, sample

RUNS = 15
BARE = "Bare boto3"
EVENTS = (
    "on_iam_event/TagRole",
    "on_cluster_event/CreateCluster",
    "on_mapping_change/stream",
    "sweep/routine",
    "reconcile/queue",
    "rbac/observe",
    "ready/report",
)

# The emulator does not report the init phase apart, so a wrapper times the handler's import.
WRAPPER = """\
import sys, time
sys.path.insert(0, {code!r})
started = time.process_time()
import app
starting = time.process_time() - started

def handler(event, context):
    started = time.process_time()
    app.handler(event, context)
    return {{"starting": starting, "invoking": time.process_time() - started}}
"""
BARE_APP = """\
import boto3
boto3.client("dynamodb")
def handler(event, context): pass
"""


def start(function, event, folder):
    code = str(Path(function["code"]).resolve())
    (folder / "timed.py").write_text(WRAPPER.format(code=code))
    wrapped = function | {"code": folder, "handler": "timed.handler"}
    with emulated("Timed", wrapped, folder) as invoke:
        return invoke(event)


def measure(sandbox, folder):
    story.set_up(sandbox)
    sandbox.settle()
    bare = folder / "bare"
    bare.mkdir()
    (bare / "app.py").write_text(BARE_APP)
    functions = built_functions(sandbox.url)
    subjects = {BARE: (functions["Sweep"] | {"code": bare}, {})}
    subjects |= {function_for(e): (functions[function_for(e)], sample(e)) for e in EVENTS}
    assert subjects.keys() == {BARE, *functions}
    runs = {name: [] for name in subjects}
    for _ in range(RUNS):  # in turns, so that a busy moment hits all alike
        for name, (function, event) in subjects.items():
            runs[name].append(start(function, event, folder))
    return runs


def main():
    with Sandbox(create_seconds=0, background=False) as sandbox, TemporaryDirectory() as folder:
        runs = measure(sandbox, Path(folder))
    starting, invoking = (
        {name: median(run[phase] for run in each) * 1000 for name, each in runs.items()}
        for phase in ("starting", "invoking")
    )
    say_table(
        ("Function", "Start-up, ms", "Times bare boto3", "First invocation, ms"),
        [
            (name, round(ms), f"{ms / starting[BARE]:.2f}", round(invoking[name]) or "")
            for name, ms in starting.items()
        ],
    )


if __name__ == "__main__":
    main()
