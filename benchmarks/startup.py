"""How long the `eksid` command takes to start, beside `aws --version` of the AWS CLI v1.

Each line is a new process. The lines take turns, so that a busy machine slows them all alike.
"""

import os
import resource
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.fleet import say_table
from eksid.sandbox import Sandbox
from tests.support.paths import ROOT

RUNS = 21
PROGRAMS = {"aws": ROOT / ".tools/bin/aws", "eksid": Path(sys.executable).with_name("eksid")}
TAB = "<Tab>"
LINES = (
    "aws --version",
    "eksid --help",
    "eksid --version",
    "eksid plan --help",
    f"eksid {TAB}",
    f"eksid plan --{TAB}",
    f"eksid grant --access {TAB}",
    "eksid init",
    f"eksid validate {ROOT / 'examples/platform.yaml'}",
    "eksid status",
)


def run(line, environment):
    """Returns the wall and CPU seconds of one command line."""
    program, *arguments = line.split()
    if line.endswith(TAB):  # as bash asks
        asking = {"COMP_WORDS": line.removesuffix(TAB), "COMP_CWORD": str(len(arguments))}
        environment, arguments = environment | asking | {"_EKSID_COMPLETE": "complete_bash"}, []
    with TemporaryDirectory() as folder:
        started, spent = perf_counter(), cpu_seconds()
        command = [PROGRAMS[program], *arguments]
        subprocess.run(command, env=environment, cwd=folder, check=True, capture_output=True)
        return perf_counter() - started, cpu_seconds() - spent


def cpu_seconds():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main():
    with Sandbox() as sandbox:
        environment = {"PATH": os.environ["PATH"], **sandbox.environment()}
        # The first round is left out, since it writes the bytecode.
        _, *rounds = ([run(line, environment) for line in LINES] for _ in range(RUNS + 1))
    times = [
        [median(each) for each in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)
    ]
    aws_wall, aws_cpu = times[0]
    rows = [
        (
            line.replace(f"{ROOT}/", ""),
            f"{wall * 1000:.0f}",
            f"{wall / aws_wall:.2f}",
            f"{cpu * 1000:.0f}",
            f"{cpu / aws_cpu:.2f}",
        )
        for line, (wall, cpu) in zip(LINES, times, strict=True)
    ]
    say_table(("Command", "Wall ms", "Ratio", "CPU ms", "Ratio"), rows)


if __name__ == "__main__":
    main()
