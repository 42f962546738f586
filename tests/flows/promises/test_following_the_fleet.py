"""Exclusions, Auto Mode and {cluster}, through events, sweeps and the commands."""

from tests.support.fleet import arn, mapping
from tests.support.waiting import while_waiting

OPS = mapping("ops", access="view", clusters="env=prod") | {"role": "ops-{cluster}"}


def auto_mode(enabled):
    return {
        "computeConfig": {"enabled": enabled},
        "kubernetesNetworkConfig": {"elasticLoadBalancing": {"enabled": enabled}},
        "storageConfig": {"blockStorage": {"enabled": enabled}},
    }


def test_an_exclusion_is_checked_explained_and_held_when_its_tag_goes(fleet, minutes_pass):
    cards = fleet.cluster("cards", env="prod", tier="restricted")
    fleet.cluster("shop", env="prod")
    fleet.role("api")
    fleet.sweep()

    def file(excluded):
        return {"mappings": [mapping("api", access="view", clusters=f"env=prod not:{excluded}")]}

    mistyped = fleet.run(
        "plan", fleet.file(**file("tier=restircted")), "--fail-on", "new-attention"
    )
    assert mistyped.code == 3
    assert "Did you mean not:tier=restricted?" in " ".join(mistyped.out.split())
    (warning,) = fleet.run("plan", fleet.file(**file("zone=red")), "--json").json["warnings"]
    assert "not:zone=red excludes no cluster" in warning

    fleet.store(**file("tier=restricted"))
    assert (fleet.entries("cards"), fleet.entries("shop")) == ({}, {"api": {"View"}})
    said = fleet.run("explain", "api", "--cluster", "cards").out
    assert "it is excluded by not:tier=restricted" in " ".join(said.split())

    minutes_pass(61)
    fleet.eks().untag_resource(resourceArn=cards, tagKeys=["tier"])
    fleet.settle()
    assert (fleet.entries("cards"), fleet.row(cluster="cards")["code"]) == ({}, "retag-gain")
    fleet.retag("cards", tier="restricted")
    fleet.settle()
    assert fleet.rows(cluster="cards") == []


def test_a_change_of_auto_mode_is_found_by_its_event_or_by_a_sweep(fleet, minutes_pass):
    fleet.cluster("a")
    fleet.role("karpenter")
    asks = mapping("karpenter", podIdentity="karpenter", clusters="all not:compute:auto")
    fleet.store(mappings=[asks])
    minutes_pass(61)
    assert len(fleet.associations("a")) == 1

    fleet.eks().update_cluster_config(name="a", **auto_mode(True))
    fleet.settle()
    assert fleet.associations("a") == {}

    fleet.sweep()
    with fleet.events_lost():
        fleet.eks().update_cluster_config(name="a", **auto_mode(False))
    fleet.sweep()
    held = fleet.row(state="held")
    assert (fleet.associations("a"), "Auto Mode was turned off" in held["reason"]) == ({}, True)
    assert fleet.run("approve", held["hold"]).code == 0
    fleet.settle()
    assert len(fleet.associations("a")) == 1


def test_a_clusters_role_may_come_before_it_or_after_it_or_unannounced(fleet):
    fleet.sweep()
    fleet.store(mappings=[OPS])
    assert (fleet.row()["principal"], fleet.row()["code"]) == (arn("ops-{cluster}"), "no-match")
    fleet.role("ops-early")
    fleet.settle()
    for name in ("early", "late", "lost", "x" * 61):
        fleet.cluster(name, env="prod")
    fleet.cluster("dev", env="dev")
    fleet.settle()
    codes = {row["cluster"]: row["code"] for row in fleet.rows() if row["state"] != "active"}
    missing = dict.fromkeys(("late", "lost"), "no-such-principal")
    assert codes == missing | {"x" * 61: "name-too-long"}

    fleet.role("ops-late")
    fleet.settle()
    assert (set(fleet.entries("early")), set(fleet.entries("late"))) == (
        {"ops-early"},
        {"ops-late"},
    )
    with fleet.events_lost():
        fleet.role("ops-lost")
    fleet.sweep()
    assert set(fleet.entries("lost")) == {"ops-lost"}
    fleet.writes()
    fleet.sweep()
    assert (fleet.writes(), fleet.errors()) == ({}, [])


def test_the_commands_know_each_clusters_role(fleet, monkeypatch):
    while_waiting(monkeypatch, fleet.sandbox)
    with fleet.events_lost():
        for name in "ab":
            fleet.cluster(name, env="prod")
            fleet.role(f"ops-{name}")
    planned = fleet.run("plan", fleet.file(mappings=[OPS]), "--json").json["grants"]
    pairs = [("a", arn("ops-a")), ("b", arn("ops-b"))]
    assert [(row["cluster"], row["principal"]) for row in planned] == pairs
    fleet.apply(mappings=[OPS])
    assert [(row["cluster"], row["principal"]) for row in fleet.rows(state="active")] == pairs
    explained = fleet.run("explain", "ops-a")
    assert (explained.code, "matches env=prod." in explained.out) == (0, True)
    assert "the mapping means ops-b" in fleet.run("explain", "ops-a", "--cluster", "b").out
    assert "platform/ops" in fleet.run("who", "--cluster", "a", "--json").out
    findings = fleet.run("review", "--role", "ops-a", "--json")
    assert (findings.code, findings.json["failures"]) == (0, [])

    assert fleet.run("revoke", "role/ops-a", "--reason", "Leaked", "--yes").code == 0
    assert (fleet.entries("a"), set(fleet.entries("b"))) == ({}, {"ops-b"})


def test_a_role_is_held_if_it_is_recreated_but_not_if_its_cluster_is_too(fleet, monkeypatch):
    while_waiting(monkeypatch, fleet.sandbox)

    def recreate_the_role():
        fleet.iam.delete_role(RoleName="ops-a")
        fleet.settle()
        fleet.role("ops-a")
        fleet.settle()

    fleet.role("ops-a")
    fleet.cluster("a", env="prod")
    fleet.store(mappings=[OPS])
    fleet.eks().delete_cluster(name="a")
    fleet.settle()
    recreate_the_role()
    with fleet.events_lost():
        fleet.cluster("a", env="prod")
    assert fleet.run("wait", "--role", "ops-a").code == 0
    assert fleet.entry_works("a", arn("ops-a"))
    recreate_the_role()
    assert fleet.row()["code"] == "principal-recreated"
