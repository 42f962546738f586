"""Runs a built function as `sam local invoke`'s container would, without the container."""

import json
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from tests.external.deployed import support
from tests.external.deployed.support import BUILD, LAYER, ROOT, RUNTIME, TOOLS, environment, run

EMULATOR = TOOLS / "sam/lib/python3.13/site-packages/samcli/local/rapid/aws-lambda-rie-x86_64"
RUNTIME_CLIENT = TOOLS / "ric/lib/python3.13/site-packages"


def built_functions(endpoint):
    """The functions as SAM reads them, with events/env.json applied as `--env-vars` applies it."""
    script = Path(__file__).with_name("sam_functions.py")
    functions = json.loads(run(TOOLS / "sam/bin/python", "-P", script, BUILD / "template.yaml"))
    text = (ROOT / "events/env.json").read_text()
    overrides = json.loads(text.replace("http://host.docker.internal:4566", endpoint))["Parameters"]
    assert overrides["AWS_ENDPOINT_URL"] == endpoint
    for function in functions.values():
        function["variables"] = {k: overrides.get(k, v) for k, v in function["variables"].items()}
    return functions


@contextmanager
def emulated(name, function, directory):
    """Yields a callable that takes an event, and returns the function's reply."""
    port, code, log = support.free_port(), ROOT / function["code"], directory / f"{name}.log"
    env = environment(
        PYTHONPATH=f"{LAYER}:{RUNTIME_CLIENT}",
        PYTHONDONTWRITEBYTECODE="1",
        LAMBDA_TASK_ROOT=str(code),
        AWS_LAMBDA_FUNCTION_NAME=name,
        AWS_LAMBDA_FUNCTION_TIMEOUT=str(function["timeout"]),
        **function["variables"],
    )

    def invoke(event, malformed=False):
        seen = len(log.read_text())
        connection = HTTPConnection("127.0.0.1", port, timeout=function["timeout"] + 30)
        connection.request("POST", "/2015-03-31/functions/function/invocations", json.dumps(event))
        reply = json.loads(connection.getresponse().read())
        connection.close()
        output = log.read_text()[seen:]
        assert "errorType" not in (reply or {}), f"{reply}\n{output}"
        # A handler logs a malformed event and returns normally.
        assert malformed or '"level":"ERROR"' not in output, output
        return reply

    with support.serving(
        *(EMULATOR, "--runtime-interface-emulator-address", f"127.0.0.1:{port}"),
        *("--runtime-api-address", f"127.0.0.1:{support.free_port()}"),
        # -S hides the interpreter's own packages, so that only the layer can satisfy an import.
        *(RUNTIME, "-S", "-m", "awslambdaric", function["handler"]),
        port=port,
        env=env,
        log=log,
        cwd=code,
    ):
        yield invoke
