"""A saved plan applies what was reviewed, or nothing."""

import pytest

from eksid.api import Installation, InvalidInput, StalePlan
from eksid.api.mappings.paths import read_valid
from tests.support.fleet import OPEN_GUARDRAIL, mapping
from tests.support.paths import ROOT


@pytest.fixture
def saved(fleet):
    """A plan that gives `api` more, and drops the guardrail."""
    fleet.cluster("prod")
    fleet.role("api")
    fleet.apply(guardrails=[OPEN_GUARDRAIL])
    file, path = fleet.file(mappings=[mapping("api", access=["edit"])]), fleet.folder / "saved"
    assert fleet.run("plan", file, "--out", path).code == 3
    file.unlink()
    return path


def refusal(fleet, path, code=1):
    before = Installation().files()
    ran = fleet.run("apply", "--plan", path, "--yes")
    assert (ran.code, Installation().files()) == (code, before)
    return ran.err


def test_it_applies_once_whatever_else_has_happened_that_it_does_not_touch(fleet, saved):
    fleet.role("bystander")
    saved.write_bytes(saved.read_bytes().replace(b"\n", b"\r\n"))
    assert fleet.run("apply", "--plan", saved, "--yes").code == 0
    fleet.settle()
    assert fleet.entries("prod") == {"api": {"Edit"}}
    assert "Someone changed platform" in refusal(fleet, saved)


def test_it_is_refused_if_edited_cut_short_or_made_elsewhere(fleet, saved, monkeypatch):
    data, damaged = saved.read_bytes(), fleet.folder / "damaged"
    edits = [(b"edit", b"admin"), (b"apply platform", b"apply  platform"), (b"{", b'{"a": 1,')]
    for each in [*(data.replace(*edit, 1) for edit in edits), data[:-1], data[:99], b"", b"\xff"]:
        damaged.write_bytes(each)
        with pytest.raises(InvalidInput, match="edited or cut short"):
            Installation().load_plan(damaged)

    plan = Installation().load_plan(saved)
    plan.connection.outputs["TableName"] = "another"
    Installation().save_plan(plan, damaged)
    assert "another installation" in refusal(fleet, damaged)
    monkeypatch.setattr("eksid.api.plan.saved_plans.version", lambda _: "99")
    assert "another version" in refusal(fleet, saved)


def test_it_is_refused_if_any_file_has_changed_even_at_the_prompt(fleet, saved):
    waiting = Installation().load_plan(saved)
    fleet.run("apply", fleet.file("unrelated"), "--yes")
    assert "Someone changed unrelated" in refusal(fleet, saved)
    with pytest.raises(StalePlan):
        Installation().apply(waiting)


def test_it_is_refused_if_it_would_remove_or_give_more_than_it_showed(fleet, saved):
    fleet.role("late", clusters="all", access="view")
    fleet.settle()
    assert f"did not show: delete access entry {fleet.arn('late')}" in refusal(fleet, saved)
    fleet.untag("late", "clusters", "access")
    fleet.cluster("new")
    fleet.settle()
    assert "/us-east-1/new" in refusal(fleet, saved)


def test_every_kind_of_file_comes_back_whole(fleet):
    eksid, examples = Installation(), ROOT / "examples"
    names = ("access-policies", "guardrails", "irsa", "nodes", "people", "platform")
    paths = [examples / f"{name}.yaml" for name in names]
    eksid.save_plan(eksid.plan(paths), fleet.folder / "saved")
    assert eksid.load_plan(fleet.folder / "saved").proposal.changes == read_valid(paths)
