"""What users wrote cannot steer a terminal, or hide in it."""

import json
import os
import pty
import subprocess
import sys
import tty
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import pytest

from eksid.api.escaping import printable
from eksid.cli.main import main

EKSID = Path(sys.executable).with_name("eksid")
# A direction override, a zero-width space, a Hangul filler and a tag character.
HIDDEN = "\u202e\u200b\u3164\U000e0041"
ESCAPED = r"\u202e\u200b\u3164\U000e0041"
FILE = f"version: 1\nname: team\n# caf\xe9\t{HIDDEN} end\n"


def on_a_terminal(*arguments):
    """For output that fits in the terminal's buffer, since it is read afterwards."""
    ours, theirs = pty.openpty()
    tty.setraw(theirs)
    shown = b""
    with (
        os.fdopen(theirs, "w", encoding="utf-8") as terminal,
        redirect_stdout(terminal),
        redirect_stderr(terminal),
        pytest.raises(SystemExit),
    ):
        main([str(each) for each in arguments])
    with suppress(OSError):  # how Linux says that the other end has closed
        while chunk := os.read(ours, 4096):
            shown += chunk
    os.close(ours)
    return shown.decode()


@pytest.mark.parametrize(
    "character",
    "\x00\x07\n\r\x1b\x7f\x85\x9b\xa0\xad\u034f\u061c\u115f\u180b\u200d\u2028\u202e\u2066\u2800"
    "\u3164\ufe0f\ufeff\uffa0\U000e0041\U000e0100",
    ids=ascii,
)
def test_control_direction_and_invisible_characters_are_escaped(character):
    assert printable(f"a{character}b") == ascii(f"a{character}b")[1:-1]


def test_visible_text_of_any_script_is_left_alone():
    text = "caf\xe9 e\u0301 \u65e5\u672c \u05e9\u05dc\u05d5\u05dd \U0001f600 [bold] \\n"
    assert printable(text) == text


def test_a_file_is_escaped_on_a_terminal_and_exact_in_a_pipe(fleet, tmp_path):
    path = tmp_path / "team.yaml"
    path.write_bytes(FILE.encode())
    assert fleet.run("apply", path, "--yes").code == 0

    assert on_a_terminal("files", "show", "team") == FILE.replace(HIDDEN, ESCAPED)
    as_json = on_a_terminal("files", "show", "team", "--json")
    assert as_json.isascii()
    assert json.loads(as_json)["text"] == FILE
    piped = subprocess.run(
        [EKSID, "files", "show", "team"],
        env=os.environ | {"PYTHONIOENCODING": "latin-1"},
        capture_output=True,
    )
    assert piped.stdout == path.read_bytes()


def test_an_error_escapes_the_text_that_it_quotes(tmp_path):
    path = tmp_path / "team.yaml"
    path.write_bytes(f'{FILE}"\\e[2J{HIDDEN}": 1\n'.encode())
    shown = on_a_terminal("validate", path)
    assert not [each for each in ("\x1b[2J", *HIDDEN) if each in shown]
    assert rf"\x1b[2J{ESCAPED}" in shown
