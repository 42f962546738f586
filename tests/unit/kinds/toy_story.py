"""test_toy_kind.py runs this against a copy of the packages that has the toy kind."""

import json
import shutil

import pytest
from eksid_core.kinds.toy import BADGES

from tests.flows.revoke.support import revoke
from tests.support.fleet import mapping
from tests.support.waiting import while_waiting


@pytest.fixture
def prod(fleet):
    shutil.rmtree(BADGES, ignore_errors=True)
    fleet.cluster("prod")
    fleet.settle()
    return fleet


def setting(*badges, clusters="prod"):
    return {"clusterSettings": [{"clusters": clusters, "badges": list(badges)}]}


def badges():
    return sorted(badge.suffix[1:] for badge in BADGES.glob("prod.*"))


def pin(name, wearer):
    BADGES.mkdir(exist_ok=True)
    (BADGES / f"prod.{name}").write_text(json.dumps(["tin", wearer, None]))


def test_a_settings_badge_is_planned_applied_explained_and_removed(prod):
    refused = prod.run("validate", prod.file(**setting("a/b")))
    assert "clusterSettings[0].badges[0]: 'a/b' cannot name a badge" in refused.out + refused.err

    plan = prod.run("plan", prod.file(**setting("door"))).out
    assert "+ cluster setting prod\n" in plan
    assert "badges: door colour=gold" in plan
    assert "+ pin a gold badge on door" in plan
    assert badges() == []

    prod.apply(**setting("door"))
    assert badges() == ["door"]
    assert prod.row(kind="badge", subject="door", cluster="prod")["state"] == "active"
    assert "The badge is eksid's: gold." in prod.run("explain", "--cluster", "prod", "--json").out

    plan = prod.run("plan", prod.file(**setting("door@red")), "--json").json
    assert [edit["fields"] for edit in plan["edits"]] == [
        [{"field": "badges", "old": ["door colour=gold"], "new": ["door colour=red"]}]
    ]
    assert [step["text"] for step in plan["changes"]] == ["pin a red badge on door"]

    assert "delete badge door" in prod.run("files", "delete", "platform", "--yes").out
    prod.settle()
    assert (badges(), prod.rows(kind="badge")) == ([], [])


def test_a_mappings_badge_is_planned_applied_and_explained(prod):
    prod.role("api")
    asked = {"mappings": [mapping("api", badges="lapel")]}

    (edit,) = prod.run("plan", prod.file(**asked), "--json").json["edits"]
    assert {"field": "badges", "old": None, "new": ["lapel colour=gold"]} in edit["fields"]

    prod.apply(**asked)
    assert badges() == ["lapel"]
    assert prod.row(kind="badge", principal=prod.arn("api"))["state"] == "active"
    assert "The badge is eksid's: gold." in prod.run("explain", "api", "--json").out


def test_status_has_a_row_for_each_badge_whose_selector_matches_nothing(prod):
    prod.sweep()
    prod.apply(**setting("door", "gate", clusters="env=nowhere"))

    assert [(row["subject"], row["state"], row["code"]) for row in prod.rows(kind="badge")] == [
        ("door", "pending", "no-match"),
        ("gate", "pending", "no-match"),
    ]


def test_a_badge_that_the_table_has_lost_raises_the_orphan_alarm(prod):
    prod.allow_everything()
    backup = prod.table()
    prod.apply(**setting("door"))
    prod.restore(backup)

    prod.sweep(deep=True)
    assert prod.metric("Orphans")[-1] == 1
    row = prod.row(kind="badge", subject="door")
    assert (row["state"], row["code"]) == ("conflict", "orphan")

    assert prod.run("adopt", "--orphans", "--yes").code == 0
    prod.settle()
    assert badges() == []


def test_badges_are_in_who_review_diff_and_revoke(prod, monkeypatch):
    while_waiting(monkeypatch, prod.sandbox)
    prod.cluster("bare")
    role = prod.role("api")
    prod.apply(mappings=[mapping("api", badges="lapel") | {"clusters": "prod"}])
    pin("forged", role)

    access = prod.run("who", "--cluster", "prod", "--principal", "api", "--json").json["access"]
    assert [
        (each["kind"], each["subject"], each["owner"], [g["cause"] for g in each["grants"]])
        for each in access
    ] == [("badge", "forged", "other", []), ("badge", "lapel", "eksid", ["apply platform"])]

    findings = prod.run("review", "--json").json["findings"]
    assert [f["evidence"] for f in findings if f["code"] == "foreign-access"] == [["badge forged."]]

    only_here = prod.run("diff", "prod", "bare", "--json").json["first"]["only_here"]
    assert [each["subject"] for each in only_here] == ["forged", "lapel"]

    ran = revoke(prod, "api")
    (outcome,) = ran.json["clusters"]
    assert (ran.code, badges()) == (3, ["forged"])
    assert [each["subject"] for each in outcome["gone"]] == ["lapel"]
    assert [(each["kind"], each["command"]) for each in outcome["still_works"]] == [
        ("foreign", f"rm {BADGES / 'prod.forged'}")
    ]


def test_review_says_that_it_cannot_judge_what_a_badge_allows(prod):
    prod.role("api")
    prod.apply(mappings=[mapping("api", badges="lapel")])

    (finding,) = prod.run("review", "--json").json["findings"]
    assert (finding["code"], finding["certain"]) == ("escalation", False)
    assert finding["evidence"][0].startswith("badge lapel")


def test_import_names_the_badges_that_it_leaves_out(prod):
    pin("forged", prod.role("api"))

    assert "forged: `import` does not read" in prod.run("import", "--live").err


def test_adopt_does_not_change_a_badge_without_prune(prod):
    pin("lapel", prod.role("api"))
    prod.apply(mappings=[mapping("api", badges="lapel")])

    assert "It gives more than is asked for." in prod.run("adopt", "--cluster", "prod", "--yes").out
    prod.settle()
    assert json.loads((BADGES / "prod.lapel").read_text())[0] == "tin"
