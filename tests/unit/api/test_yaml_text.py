"""The YAML that eksid prints. tests/external/kubernetes/test_reading.py gives it to kubectl."""

import re

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from eksid.api.mappings.documents import load_yaml
from eksid.api.yaml_text import to_yaml
from tests.unit.api.generate.support import printed

# Text that YAML 1.1, YAML 1.2 or kubectl would take for something else, if it were bare.
MISREAD = [
    *("y", "Y", "n", "N", "yes", "No", "ON", "off", "true", "False", "null", "NULL", "~", ""),
    *("1e3", "1E+3", "e3", "0o17", "0x1f", "0b11", "017", "089", "1_000", "1:30", "+1", "-.5"),
    *(".inf", ".NaN", "012345678901", "2027-01-31", "2027-1-1t1:2:3", "<<", "="),
]


@pytest.mark.parametrize("text", MISREAD)
def test_text_that_a_reader_would_take_for_another_type_is_quoted(text):
    written = to_yaml({"value": text, "inline": [text], text: 1})
    scalars = [e for e in yaml.parse(written) if isinstance(e, yaml.ScalarEvent)]
    assert [each.style for each in scalars if each.value == text] == ['"'] * 3


def test_names_stay_bare_and_other_types_keep_theirs():
    shared = ["nodes", "view@yes"]
    assert to_yaml({"version": 1, "a": shared, "b": [{"c": shared, "d": True}]}) == (
        "version: 1\na: [nodes, view@yes]\nb:\n  - c: [nodes, view@yes]\n    d: true\n"
    )


@given(st.text() | st.text("yn0e.:#-?,[]{}&*!|>'\"%@` \t\n\x85\u2028\u202e"))
def test_any_text_is_written_in_ascii_and_read_back_unchanged(text):
    document = {"value": text, "inline": [text], "block": [{f"k{text}": text}]}
    written = to_yaml(document)
    assert re.fullmatch(r"[ -~\n]*", written)
    assert yaml.safe_load(written) == load_yaml(written, "written").data == document


@pytest.mark.parametrize("name", ["y", "1e3", "0o17"])
def test_a_roles_template_quotes_such_names(name):
    template = printed("vpc-cni", "--name", name, "--namespace", name)
    assert f'RoleName: "{name}"' in template
    assert f'kubernetes-namespace: "{name}"' in template
