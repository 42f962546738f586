"""The schema, the examples, the starter file and the reference agree with the reader."""

import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from eksid.api.mappings import STARTER, json_schema, read_mappings
from tests.support.paths import ROOT

REFERENCE = (ROOT / "docs/file.md").read_text()
FILES = {
    "starter": STARTER,
    "starter, uncommented": re.sub(r"(?m)^# (\w+:$|  +- |    )", r"\1", STARTER),
    "reference": re.findall(r"(?s)```yaml\n(version.*?)```", REFERENCE)[0],
    **{path.name: path.read_text() for path in sorted((ROOT / "examples").glob("*.yaml"))},
}
SECTIONS = [json_schema(), *json_schema()["$defs"].values()]


def schema_errors(text):
    # Editors read times as text.
    data = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [error.json_path for error in Draft202012Validator(json_schema()).iter_errors(data)]


def test_the_published_schema_is_current():
    Draft202012Validator.check_schema(json_schema())
    assert json.loads((ROOT / "docs/eksid.schema.json").read_text()) == json_schema(), (
        "Run: python -m eksid.api.mappings > docs/eksid.schema.json"
    )


@pytest.mark.parametrize("name", FILES)
def test_the_reader_and_the_schema_accept_what_we_publish(name):
    file = read_mappings(FILES[name].encode(), name)
    assert file.mappings or file.guardrails
    assert schema_errors(FILES[name]) == []


def test_the_schema_refuses_an_unknown_field():
    assert schema_errors(STARTER.replace("podIdentity:", "podIdentiy:")) == ["$.guardrails"]


def test_every_field_is_described_for_editors_and_in_the_reference():
    for section in SECTIONS:
        for name, field in section["properties"].items():
            assert field["description"]
            assert f"`{name}`" in REFERENCE


def test_the_starter_grants_nothing_and_allows_little():
    file = read_mappings(STARTER.encode(), "starter")
    (guardrail,) = file.guardrails
    assert file.mappings == file.cluster_settings == ()
    assert (guardrail.roles, guardrail.namespaces) == (("apps/{team}/*",), ("{team}",))
    assert (str(guardrail.selector), guardrail.cluster_access) == ("env=dev", ())
