"""What the slow suites share: paths, child processes and a sealed AWS environment."""

import json
import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress

import boto3

from eksid_core import __version__
from tests.support.paths import ROOT

TOOLS = ROOT / ".tools"
BIN = ROOT / ".venv/bin"
BUILD = ROOT / ".aws-sam/build"
LAYER = BUILD / "CoreLayer/python"
RELEASE = ROOT / f"dist/eksid-{__version__}"
ARCHIVE = ROOT / f"dist/eksid-{__version__}.tar.gz"
RUNTIME = TOOLS / "bin/python3.13"

ACCOUNT = "123456789012"
REGION = "us-east-1"

# The logical id of the function for each directory of functions/ and of events/.
FUNCTIONS = {
    path.parent.name: path.parent.name.title().replace("_", "")
    for path in sorted(ROOT.glob("functions/*/app.py"))
}
SAMPLES = [f"{path.parent.name}/{path.stem}" for path in sorted(ROOT.glob("events/*/*.json"))]


def function_for(sample_name):
    return FUNCTIONS[sample_name.partition("/")[0]]


def sample(name):
    return json.loads((ROOT / "events" / f"{name}.json").read_text())


def environment(endpoint=None, **extra):
    """The caller's environment, less anything that could lead to a real account."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("AWS_", "EKSID_", "PYTHON", "VIRTUAL_ENV"))
    }
    return {
        **inherited,
        "AWS_ACCESS_KEY_ID": "test",
        "AWS_SECRET_ACCESS_KEY": "test",
        "AWS_REGION": REGION,
        "AWS_DEFAULT_REGION": REGION,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "SAM_CLI_TELEMETRY": "0",
        **({"AWS_ENDPOINT_URL": endpoint} if endpoint else {}),
        **extra,
    }


def client(service, endpoint, key="test", secret="test", token=None):
    return boto3.client(
        service,
        endpoint_url=endpoint,
        region_name=REGION,
        aws_access_key_id=key,
        aws_secret_access_key=secret,
        aws_session_token=token,
    )


def run(*command, env=None, cwd=ROOT, codes=(0,)):
    done = subprocess.run(
        command, env=env or environment(), cwd=cwd, capture_output=True, text=True, timeout=600
    )
    assert done.returncode in codes, f"{command}: {done.returncode}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(check, seconds=120):
    """Repeats `check` until its assertions hold. The limit only ends a run that never will."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            return check()
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.2)


@contextmanager
def serving(*command, port, env, log, cwd=None):
    """Runs a server until the block ends, then stops it and whatever it started."""
    with log.open("w") as output:
        server = subprocess.Popen(
            command, env=env, cwd=cwd, stdout=output, stderr=output, start_new_session=True
        )

    def listening():
        if server.poll() is not None:
            raise RuntimeError(f"{command} exited:\n{log.read_text()}")
        with socket.socket() as probe:
            assert probe.connect_ex(("127.0.0.1", port)) == 0, log.read_text()

    try:
        eventually(listening)
        yield
    finally:
        server.terminate()
        with suppress(subprocess.TimeoutExpired):
            server.wait(5)
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
