"""stacks/spoke.yaml is what its sources say."""

import pytest

from scripts.spoke import TARGET, excerpt, render

HUB = """\
Reader:
  Statement:
    - &read
      Sid: Read  # why
      Action: [get]
    - {Sid: List, Action: list}
Writer:
  Path: &path /
  Statement:
    - Sid: Read
      Action: [describe]
"""


def test_the_spoke_is_current():
    assert TARGET.read_text() == render(), "Run `make spoke`."


@pytest.mark.parametrize(
    ("names", "text"),
    [
        ("Reader Read", "- Sid: Read  # why\n  Action: [get]\n"),
        ("Writer Read", "- Sid: Read\n  Action: [describe]\n"),
        ("List", "- {Sid: List, Action: list}\n"),
        ("Writer Path", "Path: /\n"),
    ],
)
def test_an_excerpt_keeps_its_comments_and_loses_its_anchors(names, text):
    assert excerpt(HUB, names.split()) == text


@pytest.mark.parametrize("names", ["Read", "Writer List"])
def test_a_name_that_is_ambiguous_or_missing_is_refused(names):
    with pytest.raises(ValueError, match="must match one key or Sid"):
        excerpt(HUB, names.split())
