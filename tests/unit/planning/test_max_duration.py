"""A guardrail's maxDuration, counted from when eksid first saw the expiry."""

from datetime import timedelta

import pytest

from eksid.api.mappings import FileErrors
from eksid.api.offline import validate
from tests.support.fleet import OPEN_GUARDRAIL, in_minutes, mapping, write_file

BRIEF = OPEN_GUARDRAIL | {"maxDuration": "8h"}
ALLOWED, DENIED = {("active", "")}, {("denied", "outside-guardrail")}


@pytest.fixture(autouse=True)
def prod(memory):
    memory.cluster("prod")
    memory.apply("guardrails", guardrails=[BRIEF])
    memory.role("ops", clusters="all", access="view")


def expires(memory, minutes):
    memory.tag("ops", expires=minutes and memory.in_minutes(minutes))
    memory.settle()
    return memory.verdicts()


@pytest.mark.parametrize(("minutes", "verdict"), [(480, ALLOWED), (481, DENIED), (None, DENIED)])
def test_tags_need_an_expiry_within_it(memory, minutes, verdict):
    assert expires(memory, minutes) == verdict


def test_a_later_expiry_stays_denied_as_it_draws_near_and_a_new_one_is_judged_afresh(memory):
    expires(memory, 600)
    memory.now += timedelta(hours=9)
    memory.tag("ops", access="view edit@pay")
    memory.settle()
    assert memory.verdicts() == DENIED
    assert "at most 8h" in memory.grants()[0].reason.text
    assert expires(memory, 30) == ALLOWED


def test_stretching_an_expiry_too_far_revokes(memory):
    expires(memory, 60)
    assert (expires(memory, 600), memory.entries("prod")) == (DENIED, {})


def test_an_expiry_that_stops_parsing_keeps_the_access_until_the_old_time(memory):
    expires(memory, 60)
    memory.tag("ops", expires="soon")
    memory.settle()
    assert memory.entries("prod") == {"ops": {"View"}}
    memory.minutes_pass(61)
    assert memory.entries("prod") == {}


def test_it_binds_neither_files_nor_another_guardrail(memory):
    memory.role("filed")
    memory.apply(
        mappings=[mapping("filed", access="view")], guardrails=[OPEN_GUARDRAIL | {"name": "b"}]
    )
    assert memory.entries("prod").keys() == {"filed", "ops"}


@pytest.mark.parametrize("written", [8, "8", "0h", "-1h", "8 hours", "", None])
def test_a_duration_needs_a_number_and_a_unit(memory, written):
    with pytest.raises(FileErrors, match="maxDuration"):
        memory.apply(guardrails=[BRIEF | {"maxDuration": written}])


@pytest.mark.parametrize(("minutes", "denials"), [(470, 0), (490, 1), (None, 1)])
def test_validate_counts_from_now(tmp_path, minutes, denials):
    tags = ["eksid/clusters=all", "eksid/access=view"]
    tags += [f"eksid/expires={in_minutes(minutes)}"] if minutes else []
    found = validate([write_file(tmp_path, "brief", guardrails=[BRIEF])], tags, "ops")
    assert (found.valid, len(found.denied)) == (True, denials)
