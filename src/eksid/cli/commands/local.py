"""The `demo` and `sandbox` commands, which run a local AWS."""

import os
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from threading import Event
from typing import Annotated

import typer

from eksid.api.errors import Failed
from eksid.cli.output import say
from eksid_core.model.text import Invalid


@contextmanager
def _needing_the_extra() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise Failed(
            f"This needs the sandbox extra ({error.name} is missing). "
            'In a checkout of eksid, run: pip install ".[sandbox]"'
        ) from error


def _forget_real_aws() -> None:
    """Clears the user's AWS settings, which could lead this process away from the sandbox."""
    for name in [name for name in os.environ if name.startswith(("AWS_", "EKSID_"))]:
        del os.environ[name]
    os.environ.update(
        AWS_CONFIG_FILE=os.devnull,
        AWS_SHARED_CREDENTIALS_FILE=os.devnull,
        AWS_EC2_METADATA_DISABLED="true",
    )


def demo() -> None:
    """Run a short story in the sandbox. Needs no AWS account."""
    _forget_real_aws()
    with _needing_the_extra():
        from eksid.cli.story import tell
    tell()


def sandbox(
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 picks a free one.")] = 4566,
    parameter: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE", help="A stack parameter, such as Mode=report. Repeat it for more."
        ),
    ] = None,
    latency_ms: Annotated[float, typer.Option(min=0, help="Added to each EKS and IAM call.")] = 0,
    create_seconds: Annotated[
        float, typer.Option(min=0, help="How long a new cluster is CREATING.")
    ] = 2,
    drop_events: Annotated[
        float, typer.Option(min=0, max=1, metavar="FRACTION", help="The share of events to lose.")
    ] = 0,
    logs: Annotated[
        bool, typer.Option("--logs", help="Print the functions' logs on standard error.")
    ] = False,
) -> None:
    """Serve a local AWS on 127.0.0.1, with the stack running in it."""
    if malformed := [pair for pair in parameter or () if "=" not in pair]:
        raise Invalid(f"--parameter {malformed[0]}: write it as KEY=VALUE.")
    _forget_real_aws()
    with _needing_the_extra():
        from eksid.sandbox import Sandbox, StackError
    stop = Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop.set())
    try:
        with Sandbox(
            port=port,
            parameters=dict(pair.split("=", 1) for pair in parameter or ()),
            latency_ms=latency_ms,
            create_seconds=create_seconds,
            drop_events=drop_events,
            log_to=sys.stderr if logs else None,
        ) as running:
            # The caller exists in IAM, or `who` would take a cluster creator's entry for dead.
            running.client("iam").create_user(UserName="sandbox-admin")
            say(f"# The sandbox is at {running.url}. Ctrl-C stops it. In another shell:")
            say("unset AWS_PROFILE AWS_SESSION_TOKEN")
            for name, value in running.environment().items():
                say(f"export {name}={shlex.quote(value)}")
            stop.wait()
    except StackError as error:
        raise Invalid(str(error)) from error
    except OSError as error:
        raise Failed(
            f"Cannot listen on port {port}: {error.strerror}. Try another --port."
        ) from error
