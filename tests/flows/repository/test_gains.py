"""What a change gives is in the headline, and a saved plan gives no more than it showed."""

from dataclasses import replace

import pytest

from eksid.api import Installation, InvalidInput, StalePlan
from eksid_core.adapters.eks import Eks
from eksid_core.store.files import HEAD
from tests.support.fleet import mapping

NARROW = {"name": "apps", "roles": ["apps/*"], "clusters": "env=dev", "clusterAccess": ["view"]}
WIDE = NARROW | {"roles": ["*"], "clusterAccess": ["cluster-admin"]}
BOSS = mapping("boss", clusters="env=prod", access=["cluster-admin"])


def test_the_headline_says_what_no_cluster_or_role_uses_yet(fleet):
    fleet.cluster("blue", env="dev")
    fleet.role("boss")
    fleet.store(guardrails=[NARROW])
    for fields, gist in (
        ({"guardrails": [WIDE]}, "roles: *; clusters: env=dev; clusterAccess: cluster-admin"),
        (
            {"guardrails": [NARROW], "mappings": [BOSS]},
            "role: boss; clusters: env=prod; access: cluster-admin",
        ),
    ):
        path = fleet.file(**fields)
        comment, terminal = (fleet.run("plan", path, *more).out for more in (["--markdown"], []))
        assert gist in comment.splitlines()[2]
        assert gist in terminal.splitlines()[-2]
        assert "No changes" not in comment + terminal
    narrower = fleet.file(guardrails=[NARROW | {"roles": ["apps/a/*"]}])
    assert "**No changes on 1 cluster.**" in fleet.run("plan", narrower, "--markdown").out


def test_every_cluster_is_named_and_production_is_counted(fleet):
    for number in range(5):
        fleet.cluster(f"dev-{number}", env="dev")
    fleet.cluster("shop", env="prod")
    fleet.role("team")
    out = fleet.run(
        "plan", fleet.file(mappings=[mapping("team", access=["edit"])]), "--markdown"
    ).out
    names = "dev-0, dev-1, dev-2, dev-3, dev-4, shop"
    assert f"On 6 clusters, 5 with env=dev, 1 with env=prod ({names}):" in out.split("<details>")[0]


def test_groups_usernames_and_unread_roles_are_uncertain_administrators(fleet):
    fleet.cluster("prod")
    binds = {"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["*"], "verbs": ["bind"]}
    policies = {"named": {"clusterRole": "operators"}, "binds": {"rules": [binds]}}
    asks = {
        "grouped": {"groups": ["ops"]},
        "renamed": {"username": "root"},
        "named": {"access": ["named"]},
        "binds": {"access": ["binds"]},
        "scoped": {"access": ["named@a"]},
        "viewer": {"access": ["view"]},
        "boss": {"access": ["cluster-admin"], "groups": ["ops"]},
    }
    for role in asks:
        fleet.role(role)
    path = fleet.file(accessPolicies=policies, mappings=[mapping(r, **a) for r, a in asks.items()])
    comment = fleet.run("plan", path, "--markdown").out
    assert "**New administrators: 1, and 4 uncertain.**" in comment
    section = comment.split("#### Possible administrators")[1].split("####")[0]
    assert {role for role in asks if f"role/{role}" in section} == {*asks} - {"scoped", "viewer"}


def test_plan_and_review_agree_on_who_is_or_may_be_an_administrator(fleet):
    def policy(group, resource, verb):
        return {"rules": [{"apiGroups": [group], "resources": [resource], "verbs": [verb]}]}

    policies = {
        "all": policy("*", "*", "*"),
        "nothing": policy("*", "*/", "*"),
        "hooks": policy("admissionregistration.k8s.io", "mutatingwebhookconfigurations", "create"),
        "binds": policy("rbac.authorization.k8s.io", "clusterroles", "bind"),
        "widgets": policy("example.com", "widgets", "*"),
    }
    verdicts = {
        "yes": ["cluster-admin", "all"],
        "uncertain": [
            "cluster-admin@*",
            "all@kube-system",
            "edit",
            "edit@kube-*",
            "hooks",
            "binds",
        ],
        "no": ["view", "cluster-admin@pay", "hooks@kube-system", "nothing", "widgets"],
    }
    expected = {ask: verdict for verdict, asks in verdicts.items() for ask in asks}
    asks = {f"r{number}": ask for number, ask in enumerate(expected)}
    fleet.cluster("prod")
    for role in asks:
        fleet.role(role)
    mappings = [mapping(role, access=[ask]) for role, ask in asks.items()]
    plan = Installation().plan(fleet.file(accessPolicies=policies, mappings=mappings))
    fleet.store(accessPolicies=policies, mappings=mappings)
    findings = Installation().review().findings

    def by_ask(sure, unsure):
        sure, unsure = ({name.rpartition("/")[2] for name in names} for names in (sure, unsure))
        return {
            a: "yes" if r in sure else "uncertain" if r in unsure else "no" for r, a in asks.items()
        }

    steps = by_ask(
        (step.resource for step in plan.changes if step.makes_admin),
        (step.resource for step in plan.changes if step.may_make_admin),
    )
    reviewed = by_ask(
        *(
            [p for f in findings if f.code == c for p in f.principals]
            for c in ("administrator", "escalation")
        )
    )
    gains = {asks[gain.name]: gain.admin for gain in plan.gains if gain.kind == "mapping"}
    assert (steps, gains, reviewed) == (expected, expected, expected)


@pytest.mark.parametrize("by", ["mapping", "guardrail"])
@pytest.mark.parametrize("late", [{"status": "CREATING"}, {"tags": {"eksid/ignore": "true"}}])
def test_a_saved_plan_is_refused_for_a_cluster_that_takes_no_step_yet(fleet, monkeypatch, by, late):
    eksid, saved, describe = Installation(), fleet.folder / "saved", Eks.cluster
    fleet.cluster("blue")
    if by == "mapping":
        fleet.role("boss")
        path = fleet.file(mappings=[BOSS | {"clusters": "all"}])
    else:
        fleet.role("boss", clusters="all", access="cluster-admin")
        path = fleet.file(guardrails=[WIDE | {"clusters": "all"}])
    eksid.save_plan(eksid.plan([path]), saved)

    fleet.cluster("green")
    monkeypatch.setattr(
        Eks,
        "cluster",
        lambda eks, id: replace(describe(eks, id), **(late if id.name == "green" else {})),
    )
    with pytest.raises(StalePlan, match=r"give access cluster-admin to .*boss on .*/green"):
        eksid.load_plan(saved)
    comment = fleet.run("plan", path, "--markdown", "--out", saved).out
    assert "role/boss: access cluster-admin on green" in comment.split("<details>")[0]
    assert eksid.apply(eksid.load_plan(saved)).applied


def test_a_repair_is_refused_before_it_is_planned_or_saved(fleet):
    path, saved = fleet.file(), fleet.folder / "saved"
    fleet.run("apply", path, "--yes")
    damage = {"body": {"S": "{"}}
    fleet.restore([item | damage if item["sk"]["S"] == HEAD else item for item in fleet.table()])
    ran = fleet.run("plan", path, "--repair", "--out", saved)
    assert (ran.code, ran.out, "cannot be saved" in ran.err) == (2, "", True)
    with pytest.raises(InvalidInput, match="cannot be saved"):
        Installation().save_plan(Installation().plan([path], repair=True), saved)
    assert not saved.exists()
    assert fleet.run("apply", path, "--repair", "--yes").code == 0
