"""A closed pipe or a full disk stops no change, and the exit code says what happened."""

import os
import subprocess
import sys
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

from tests.support.fleet import mapping
from tests.support.waiting import while_waiting


@pytest.fixture(params=["closed pipe", "full disk"])
def broken(request):
    """Returns a function that opens a file to which every write fails."""

    def open_one():
        if request.param == "closed pipe":
            reading, writing = os.pipe()
            os.close(reading)
            return os.fdopen(writing, "w")
        if not Path("/dev/full").exists():
            pytest.skip("This system has no /dev/full.")
        return Path("/dev/full").open("w")

    return open_one


@contextmanager
def printing_to(broken, redirect=redirect_stdout):
    with broken() as file, redirect(file):
        yield


@pytest.fixture
def prod(fleet, monkeypatch):
    while_waiting(monkeypatch, fleet.sandbox)
    fleet.cluster("prod")
    fleet.role("api")
    fleet.apply(mappings=[mapping("api", access=["view"])])
    return fleet


def test_a_revocation_is_made_and_exits_as_it_would_with_output(prod, broken):
    revoke = ("revoke", "role/api", "--reason", "leak", "--yes")
    with printing_to(broken), printing_to(broken, redirect_stderr):
        ran = prod.run(*revoke)
    assert prod.entries("prod") == {}
    assert ran.code == prod.run(*revoke).code != 1


def test_other_changes_go_ahead_and_say_so(prod, broken):
    for command in (("files", "delete", "platform", "--yes"), ("sync",)):
        with printing_to(broken):
            ran = prod.run(*command)
        assert (ran.code, "went ahead" in ran.err) == (0, True)
    prod.settle()
    assert prod.entries("prod") == {}


def test_nobody_is_asked_about_a_preview_that_was_lost(prod, broken, monkeypatch):
    monkeypatch.setattr("typer.confirm", lambda *_, **__: True)
    with printing_to(broken):
        ran = prod.run("files", "delete", "platform")
    assert (ran.code, "Nothing was changed" in ran.err) == (1, True)


def test_a_report_that_was_lost_is_a_failure(prod, broken):
    for command in (("status",), ("who", "--csv"), ("history", "--json")):
        with printing_to(broken):
            ran = prod.run(*command)
        assert (ran.code, "standard output" in ran.err) == (1, True), command


@pytest.mark.parametrize(("argument", "code"), [("--version", 1), ("--help", 1), ("init", 0)])
def test_the_process_ends_with_no_traceback(broken, tmp_path, argument, code):
    command = [sys.executable, "-c", "from eksid.cli.main import main; main()", argument]
    with broken() as file:
        done = subprocess.run(command, stdout=file, stderr=subprocess.PIPE, text=True, cwd=tmp_path)
    assert (done.returncode, "Traceback" in done.stderr) == (code, False), done.stderr


def test_any_other_error_of_the_system_is_one_line(fleet, monkeypatch):
    monkeypatch.setattr("eksid.api.Installation.files", lambda _: (fleet.folder / "absent").stat())
    ran = fleet.run("files")
    assert (ran.code, "absent" in ran.err, ran.err.count("\n")) == (1, True, 1)
