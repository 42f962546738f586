"""The JSON in which dataclasses are stored. tests/releases reads what the releases wrote."""

import json
from dataclasses import make_dataclass, replace
from datetime import UTC, datetime
from typing import Annotated, Literal, get_type_hints

import pytest
from pydantic import ValidationError

from eksid_core.kinds import KINDS
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.asks import ASKS, Access, Ask, PodIdentity
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AccessPolicy
from eksid_core.model.principals import Pin, Principal
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.model.revocations import Revocation
from eksid_core.model.selectors import Term
from eksid_core.model.stored import Family, adapter
from eksid_core.planning.grants import Grant, Placement
from eksid_core.planning.resources import SPECS, Foreign, Record, Spec
from eksid_core.planning.versions import Version
from eksid_core.store.queue import Job
from tests.unit.store.schemas import SNAPSHOT, TYPES, describe

NOW = datetime(2026, 1, 5, tzinfo=UTC)
ID = ClusterId("111122223333", "us-east-1", "prod")
GRANT = {"source": "tags", "ask": {"kind": "access", "policy": "View"}, "basis": {}}


def stored(value):
    return json.loads(adapter(type(value)).dump_json(value))


def read(shape, fields):
    return adapter(shape).validate_json(json.dumps(fields))


def test_the_stored_fields_are_those_in_the_snapshot():
    assert describe() == SNAPSHOT.read_text().splitlines(), (
        'Read "Change what is stored" in docs/architecture.md. '
        "Then run `python -m tests.unit.store.schemas`."
    )


@pytest.mark.parametrize(
    "fields",
    [[("owner", str)], [("claim", int)], [("claim", str, "")], [("claim", str), ("more", str)]],
    ids=["renamed", "retyped", "given a default", "added"],
)
def test_a_changed_field_changes_the_snapshot(fields):
    before, after = (make_dataclass("Note", each) for each in ([("claim", str)], fields))
    assert describe([before]) != describe([after])


def test_every_kinds_spec_and_asks_can_be_stored():
    assert {get_type_hints(kind.rules.merge)["return"] for kind in KINDS} == {
        *SPECS.members.values()
    }
    assert {ask for kind in KINDS for ask in kind.rules.asks} == ASKS.members.keys()


def times_without_a_zone(schema, path=""):
    if isinstance(schema, list | tuple):
        for each in schema:
            yield from times_without_a_zone(each, path)
    elif isinstance(schema, dict):
        if schema.get("type") == "datetime" and schema.get("tz_constraint") != "aware":
            yield path
        elif schema.get("type") == "dataclass-args":
            path = schema["dataclass_name"]
        elif schema.get("type") == "dataclass-field":
            path += f".{schema['name']}"
        yield from times_without_a_zone(list(schema.values()), path)


def test_every_stored_time_needs_a_zone_but_that_of_an_event():
    schemas = [adapter(each).core_schema for each in TYPES]
    assert set(times_without_a_zone(schemas)) == {"Cause.time"}


@pytest.mark.parametrize(
    ("value", "field"),
    [
        pytest.param(value, field, id=f"{type(value).__name__}.{field}")
        for value, fields in [
            (Principal(ID.account, "role/api"), "tags pins"),
            (Cluster(ID, "arn", NOW), "tags node_roles"),
            (Revocation("api"), "kind account reason cause"),
            (PodIdentity("pay", "api"), "target_role_arn disable_session_tags policy"),
            (Term("all"), "key value"),
            (AccessPolicy("reader"), "rules cluster_role"),
            (Grant("tags", Access("View")), "basis"),
            (Entry("api"), "policies"),
            (Foreign("quiet"), "reason"),
            (Version(ID, Record(ResourceKey("entry#api"), NOW), NOW), "unannounced issuer"),
        ]
        for field in fields.split()
    ],
)
def test_a_lost_field_is_damage_and_does_not_read_as_its_default(value, field):
    fields = stored(value)
    assert read(type(value), fields) == value
    del fields[field]
    with pytest.raises(ValidationError, match=f"{field} must be there"):
        read(type(value), fields)


def test_a_grants_reason_and_placement_are_stored_as_fields_of_its_own():
    grant = Grant("tags", Access("View"), reason=Reason("frozen", "Frozen.", "Thaw it."))
    grant = replace(grant, placement=Placement("perhaps", NOW))
    assert stored(grant).items() >= {
        ("code", "frozen"),
        ("reason", "Frozen."),
        ("fix", "Thaw it."),
        ("state", "pending"),
        ("placement", "perhaps"),
        ("placed", True),
        ("written", "2026-01-05T00:00:00Z"),
        ("ending_since", None),
    }
    assert read(Grant, stored(grant)) == grant


@pytest.mark.parametrize(("text", "reason"), [("", NO_REASON), ("No.", Reason("unknown", "No."))])
def test_a_reason_stored_as_text_alone_is_upgraded(text, reason):
    assert read(Grant, GRANT | {"reason": text}).reason == reason


def test_a_pin_is_stored_under_its_file():
    principal = Principal(ID.account, "role/api", pin=Pin("AROA1", "platform", late=True))
    fields = stored(principal)
    assert (fields["pins"], fields["pinned_late"]) == ({"platform": "AROA1"}, True)
    assert read(Principal, fields) == principal


@pytest.mark.parametrize(
    ("what", "kind"),
    [
        ("TagRole", "call"),
        ("DeleteCluster", "cluster-deletion"),
        ("routine sweep", "sweep"),
        ("deep sweep", "deep-sweep"),
        ("revoke api", "revoke"),
        ("expiry", "expiry"),
        ("apply platform", "other"),
    ],
)
def test_a_cause_stored_without_a_kind_gets_it_from_its_text(what, kind):
    assert read(Cause, {"what": what}).kind == kind
    assert read(Cause, {"what": what, "kind": "wait"}).kind == "wait"


@pytest.mark.parametrize("family", [Ask, Spec, Job], ids=["ask", "spec", "job"])
@pytest.mark.parametrize(
    "text",
    ["[]", "{}", '{"kind": "new", "job": "new"}', '{"kind": []}', '{"kind": "rbac", "scopes": 1}'],
)
def test_what_fits_no_member_of_a_family_is_a_validation_error(family, text):
    with pytest.raises(ValidationError):
        adapter(family).validate_json(text)


def test_a_family_takes_one_member_of_each_kind_even_after_its_first_use():
    family = Family("TOYS")
    toys = adapter(Annotated[object, family])
    badge, rival = (make_dataclass(name, [("kind", Literal["badge"])]) for name in ("A", "B"))
    with pytest.raises(ValueError, match=r"marked with @TOYS\.member"):
        toys.dump_json(badge("badge"))
    family.member(badge)
    assert toys.validate_json(toys.dump_json(badge("badge"))) == badge("badge")
    with pytest.raises(TypeError, match="already has a member"):
        family.member(rival)
