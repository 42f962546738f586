"""Runs a command or a Python statement in a process of its own, and says what it took."""

import subprocess
import sys
import time
from dataclasses import dataclass

# A child's ru_maxrss starts from its parent's, so it reports its own peak.
_SCRIPT = """
import sys, time
{setup}
wall, cpu = time.perf_counter(), time.process_time()
try:
    {timed}
finally:
    peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
    now = time.process_time()
    print(time.perf_counter() - wall, now - cpu, now, peak.split()[1], file=sys.stderr)
"""


@dataclass(frozen=True)
class Ran:
    code: int
    out: bytes
    err: bytes
    seconds: float
    cpu: float
    megabytes: int


def command(arguments, *, serves=False):
    """Times the whole process. One that `serves` is stopped when it has printed a line."""
    started = time.perf_counter()
    code, out, err = _run(
        "from eksid.cli.main import main", "main(sys.argv[1:])", arguments, serves
    )
    *_, cpu, kilobytes = err.split()
    return Ran(code, out, err, time.perf_counter() - started, float(cpu), int(kilobytes) // 1024)


def statement(setup, timed):
    """Times one statement, without the start of Python and the `setup`."""
    code, out, err = _run(setup, timed)
    assert code == 0, err.decode()
    *_, seconds, cpu, _, kilobytes = err.split()
    return Ran(code, out, err, float(seconds), float(cpu), int(kilobytes) // 1024)


def _run(setup, timed, arguments=(), serves=False):
    words = [sys.executable, "-c", _SCRIPT.format(setup=setup, timed=timed), *arguments]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, **pipes) as child:
        if serves:
            child.stdout.readline()
            child.terminate()
        out, err = child.communicate()
    return child.returncode, out, err
