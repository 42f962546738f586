"""What is stored depends on the declared schemas alone. tests/releases reads a release's items."""

import json
from dataclasses import make_dataclass
from datetime import UTC, datetime
from typing import get_args, get_type_hints

import pytest
from pydantic import ValidationError

from eksid_core.kinds import KINDS
from eksid_core.model.asks import Access, Ask
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Spec
from eksid_core.store import codec as codecs
from eksid_core.store.codec import Stored, codec
from eksid_core.store.queue import Job
from eksid_core.store.schemas.parts import StoredAsk

SHAPES = list(codecs._SCHEMAS)
GRANT = {"source": "tags", "ask": {"kind": "access", "policy": "View"}, "basis": {}}


@pytest.fixture(autouse=True)
def own_registry(monkeypatch):
    monkeypatch.setattr(codecs, "_SCHEMAS", dict(codecs._SCHEMAS))


def test_every_schema_agrees_with_its_class():
    assert all(codec(shape) for shape in SHAPES)


def test_every_spec_ask_and_job_has_a_schema():
    assert {get_type_hints(kind.rules.merge)["return"] for kind in KINDS} <= set(SHAPES)
    assert {ask for kind in KINDS for ask in kind.rules.asks} == StoredAsk._members.keys()
    assert set(get_args(Job)) <= set(SHAPES)


def test_a_class_without_a_schema_is_not_stored():
    with pytest.raises(TypeError, match="has no stored shape"):
        codec(make_dataclass("Note", ["text"]))


@pytest.mark.parametrize("names", [["owner"], ["claim", "owner"], []])
def test_a_field_that_is_renamed_added_or_removed_fails_until_the_schema_says_so(names):
    changed = make_dataclass("Note", names)

    class StoredNote(Stored, of=changed):
        claim: str

    with pytest.raises(TypeError, match="StoredNote and Note disagree about"):
        codec(changed)


def test_a_renamed_field_keeps_its_stored_name():
    renamed, time = make_dataclass("Note", ["since"]), datetime(2026, 1, 5, tzinfo=UTC)

    class StoredNote(Stored, of=renamed, attributes={"time": "since"}):
        time: datetime

    stored = b'{"time":"2026-01-05T00:00:00Z"}'
    assert codec(renamed).dump_json(renamed(time)) == stored
    assert codec(renamed).validate_json(stored) == renamed(time)


def test_a_reason_is_stored_as_text_with_its_code_and_fix_beside_it():
    grant = Grant("tags", Access("View"), reason=Reason("frozen", "Frozen.", "Thaw it."))
    stored = codec(Grant).dump_python(grant, mode="json")
    assert [stored[name] for name in ("code", "reason", "fix")] == ["frozen", "Frozen.", "Thaw it."]
    assert codec(Grant).validate_json(json.dumps(stored)) == grant


@pytest.mark.parametrize(("text", "reason"), [("", NO_REASON), ("No.", Reason("unknown", "No."))])
def test_a_reason_stored_as_text_alone_is_upgraded(text, reason):
    assert codec(Grant).validate_json(json.dumps(GRANT | {"reason": text})).reason == reason


@pytest.mark.parametrize("family", [Ask, Spec, Job])
@pytest.mark.parametrize(
    "text",
    ["[]", "{}", '{"kind": "new", "job": "new"}', '{"kind": []}', '{"kind": "rbac", "scopes": 1}'],
)
def test_what_fits_no_member_of_a_family_is_a_validation_error(family, text):
    with pytest.raises(ValidationError):
        codec(family).validate_json(text)
