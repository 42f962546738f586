"""What a reviewer sees: changed fields, causes, last administrators, and the comment."""

import re
from dataclasses import fields, replace
from datetime import timedelta

import pytest
from markdown_it import MarkdownIt

from eksid.api import Installation
from eksid.api.plan.edits import edits
from eksid.cli.markdown import LIMIT, markdown
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.mappings import MappingsFile
from eksid_core.model.selectors import parse_selector
from tests.support.fleet import in_minutes, mapping

ADMIN = {"access": ["cluster-admin"]}


def guardrail(*namespaces):
    allowed = {"namespaces": list(namespaces), "podIdentity": True}
    return {"name": "apps", "roles": ["*"], "clusters": "all", **allowed}


def test_a_plan_shows_changed_fields_and_tells_new_trouble_from_old(fleet):
    fleet.cluster("prod")
    fleet.store(guardrails=[guardrail("a", "b")])
    fleet.role("fine", clusters="all", pod_identity="a/x")
    fleet.role("denied", clusters="all", pod_identity="z/x")
    fleet.settle()

    def codes(path):
        choices = ("changes", "attention", "new-attention")
        return [int(Installation().plan([path]).has(each)) for each in choices]

    assert codes(fleet.file(guardrails=[guardrail("a", "b")])) == [0, 1, 0]
    wider = fleet.file(guardrails=[guardrail("a", "c")])
    ran = fleet.run("plan", wider, "--fail-on", "new-attention")
    assert ran.code == 0
    assert "~ guardrail apps\n      namespaces: adds c; drops b\n" in ran.out
    assert "As before this change:\ndenied" in ran.out

    narrower = fleet.file(guardrails=[guardrail("b")])
    ran = fleet.run("plan", narrower, "--fail-on", "new-attention", "--json")
    assert ran.code == 3
    caused = {row["subject"]: row["caused"] for row in ran.json["grants"]}
    assert caused == {"a/x": True, "z/x": False}
    assert [(s["caused"], s["removes"]) for s in ran.json["changes"]] == [(True, True)]


def test_a_step_that_was_already_due_is_not_caused(fleet):
    fleet.cluster("prod")
    fleet.store(guardrails=[guardrail("a")])
    fleet.role("new")
    fleet.settle()
    with fleet.events_lost():
        fleet.role("missed", clusters="all", pod_identity="a/missed")
    path = fleet.file("team", mappings=[mapping("new", podIdentity=["a/new"])])
    steps = re.findall(r"(?m)^  \+ .*(a/\w+).*?(\(already due\))?$", fleet.run("plan", path).out)
    assert dict(steps) == {"a/missed": "(already due)", "a/new": ""}


def test_the_last_administrator_is_missed_at_once_or_at_its_expiry(fleet):
    fleet.cluster("prod")
    fleet.role("admin"), fleet.role("next")
    fleet.store(mappings=[mapping("admin", **ADMIN)])
    fleet.settle()

    def plan(*mappings):
        return fleet.run("plan", fleet.file(mappings=list(mappings)), "--fail-on", "new-attention")

    ran = plan(mapping("admin", access=["view"]))
    assert (ran.code, "The last administrator of prod goes, once" in ran.out) == (3, True)
    comment = fleet.run("plan", fleet.folder / "platform.yaml", "--markdown").out
    assert "or approve. To let it go ahead" in comment
    ran = plan(mapping("admin", expires=in_minutes(60), **ADMIN))
    assert re.search(r"(?s)expires: 2\d+-.*The last administrator of prod expires at 2", ran.out)
    ran = plan(mapping("next", **ADMIN))
    assert (ran.code, "last administrator" in ran.out) == (0, False)


def test_the_comment_leads_with_risks_keeps_text_as_text_and_fits(fleet):
    fleet.cluster("prod")
    fleet.role("old"), fleet.role("boss")
    fleet.store(mappings=[mapping("old", podIdentity=["a/old"])])
    fleet.settle()
    path = fleet.file(mappings=[mapping("boss", **ADMIN)])
    ran = fleet.run("plan", path, "--markdown")
    order = r"(?s)1 to delete.*## Removals.*a/old.*## New administrators.*boss.*<details>"
    assert (ran.code, bool(re.search(order, ran.out))) == (3, True)

    plan = Installation().plan([path])
    hostile = "```\n</details><img src=x> [a](http://x) @everyone\r```\u202e"
    (removal,) = (step for step in plan.changes if step.removes)
    many = [replace(removal, brief=f"- {hostile} {'é' * 99} {n}") for n in range(2_000)]
    comment = markdown(replace(plan, changes=many + plan.changes, warnings=[hostile * 999]))
    assert len(comment.encode()) <= LIMIT
    assert re.search(r"(?s)\d+ more lines.*## New administrators.*boss", comment)
    blocks = MarkdownIt().parse(comment)
    assert {each.type for each in blocks if "@everyone" in each.content} == {"fence"}
    assert "\u202e" not in comment


RULE = Guardrail("apps", ("apps/*",), parse_selector("all"))
OTHER = {"selector": parse_selector("env=prod"), "max_duration": timedelta(hours=8)}


@pytest.mark.parametrize("name", [each.name for each in fields(Guardrail)[1:]])
def test_every_field_of_a_guardrail_shows_when_it_changes(name):
    value = OTHER.get(name) or (True if getattr(RULE, name) is False else ("x",))
    old, new = (MappingsFile("f", guardrails=(g,)) for g in (RULE, replace(RULE, **{name: value})))
    (edit,) = edits([("f", old, new)], {})
    assert (edit.action, len(edit.fields)) == ("change", 1)


def test_a_tag_that_holds_a_space_is_told_from_two_terms():
    old, new = (
        MappingsFile("f", guardrails=(replace(RULE, selector=parse_selector(written)),))
        for written in (["env=prod blue"], "env=prod blue")
    )
    ((change,),) = [edit.fields for edit in edits([("f", old, new)], {})]
    assert (change.old, change.new) == ('"env=prod blue"', "env=prod blue")


def test_a_guardrail_that_moves_is_one_edit():
    holding, empty = MappingsFile("a", guardrails=(RULE,)), MappingsFile("b")
    (edit,) = edits([("a", holding, empty), ("b", empty, holding)], {})
    assert (edit.action, edit.file, edit.moved_from, edit.fields) == ("move", "b", "a", [])
