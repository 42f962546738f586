"""A description is one line of printable text, and changes nobody's access."""

import pytest

from eksid.api.mappings import FileErrors
from eksid.api.plan.gains import gains
from tests.support.fleet import OPEN_GUARDRAIL

MAPPING = {"name": "deploy", "role": "deploy", "clusters": "all", "podIdentity": ["ci/deploy"]}


def described(text):
    note = {"description": text}
    return {"mappings": [MAPPING | note], "guardrails": [OPEN_GUARDRAIL | note]}


def test_a_description_is_folded_to_one_line(memory):
    memory.apply(**described("Für die\n  Kasse.\n"))
    file = memory.files["platform"]
    assert file.mappings[0].description == file.guardrails[0].description == "Für die Kasse."


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a" * 501, "may have 500"),
        ("a\x1b[2J", "cannot be printed"),
        ("a\u202e", "cannot be printed"),
    ],
    ids=["long", "escape", "direction"],
)
def test_a_long_or_unprintable_description_is_refused(memory, text, message):
    with pytest.raises(FileErrors, match=rf"mappings\[0\]\.description: .*{message}"):
        memory.apply(**described(text))


def test_a_new_description_is_no_gain_and_no_write(memory):
    memory.cluster("prod")
    memory.role("deploy")
    memory.role("api", clusters="all", access="view")
    memory.apply(**described("First"))
    before, lines = dict(memory.files), len(memory.history)
    assert memory.writes()
    memory.apply(**described("Second"))
    assert memory.files != before
    assert gains(before, memory.files, memory.settings.account) == []
    assert (memory.writes(), len(memory.history)) == ([], lines)
