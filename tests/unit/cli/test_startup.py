"""A command loads only what it needs. `make bench-startup` has the times."""

import os
import subprocess
import sys

import pytest

import eksid.api
import eksid_core
from tests.support.paths import ROOT

KEYS = {"cryptography", "joserfc"}
ONLINE = {"boto3", "eksid.api.installation", "eksid_core.kinds", "eksid_core.planning"}
SELDOM = KEYS | {"kubernetes", "rich", "eksid.sandbox"}
ALL_THAT_IS_SLOW = ONLINE | SELDOM | {"yaml", "pydantic", "eksid_core.model.mappings"}

PROGRAM = """\
import sys
from eksid.cli.main import main
try:
    main()
finally:
    print(*sys.modules, file=sys.stderr)
"""


def run(folder, *arguments, **variables):
    """Returns the output of a new process, and the modules that it loaded."""
    command = [sys.executable, "-c", PROGRAM, *arguments]
    ran = subprocess.run(
        command, env=os.environ | variables, cwd=folder, capture_output=True, text=True
    )
    return ran.stdout, set(ran.stderr.split())


@pytest.mark.parametrize(
    ("arguments", "printed", "unneeded"),
    [
        (["--help"], "Inspect:", ALL_THAT_IS_SLOW),
        (["--version"], eksid_core.__version__, ALL_THAT_IS_SLOW),
        (["plan", "--help"], "--deep", ALL_THAT_IS_SLOW - {"pydantic"}),  # typer reads --stack
        (["init"], "Wrote", ONLINE | SELDOM),
        (["validate", ROOT / "examples/platform.yaml"], "is valid", ONLINE | SELDOM),
    ],
)
def test_a_command_without_aws_loads_little(tmp_path, arguments, printed, unneeded):
    output, loaded = run(tmp_path, *arguments)
    assert printed in output
    assert loaded & unneeded == set()


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("sta", "status"),
        ("plan --de", "--deep"),
        ("plan --fail-on ch", "changes"),
        ("grant --access vi", "view"),
    ],
)
def test_a_tab_loads_nothing_slow(tmp_path, words, offered):
    place = str(len(words.split()))
    asking = {
        "_EKSID_COMPLETE": "complete_bash",
        "COMP_WORDS": f"eksid {words}",
        "COMP_CWORD": place,
    }
    output, loaded = run(tmp_path, **asking)
    assert output.split() == [offered]
    assert loaded & ALL_THAT_IS_SLOW == set()


def test_status_loads_nothing_that_only_other_commands_need(tmp_path, fleet):
    output, loaded = run(tmp_path, "status")
    assert "0 grants" in output
    assert loaded & SELDOM == set()


def test_the_api_has_each_name_that_it_lists_and_no_other():
    assert [getattr(eksid.api, name).__name__ for name in eksid.api.__all__] == eksid.api.__all__
    assert set(eksid.api.__all__) <= set(dir(eksid.api))
    assert not hasattr(eksid.api, "Instalation")
