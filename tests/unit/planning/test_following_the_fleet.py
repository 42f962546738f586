"""Exclusions, Auto Mode and {cluster}: what is granted, removed and held as the fleet changes."""

import pytest

from eksid.api.mappings import FileErrors
from eksid_core.model.clusters import AUTO, COMPUTE
from tests.support.fleet import arn, mapping

ACTIVE, GAIN = {("active", "")}, {("held", "retag-gain")}
PCI, ON = {"tier": "pci"}, {COMPUTE: AUTO}
# A selector, with traits that keep a cluster out and traits that let it in.
CHANGES = [
    ("all not:tier=pci", PCI, {}),
    ("all not:tier=pci", PCI, {"tier": "web"}),
    ("compute:auto", {}, ON),
    ("all not:compute:auto", ON, {}),
]


def cluster_with(memory, traits):
    memory.cluster("a")
    memory.retag_seen("a", traits)


@pytest.mark.parametrize(("clusters", "out", "within"), CHANGES)
@pytest.mark.parametrize("asked_in", ["mapping", "tags", "guardrail"])
def test_an_old_cluster_that_gets_in_waits_for_approval(memory, asked_in, clusters, out, within):
    cluster_with(memory, out)
    if asked_in == "mapping":
        memory.role("api")
        memory.apply(mappings=[mapping("api", clusters=clusters, access="view")])
    else:
        asked, allowed = (clusters, "all") if asked_in == "tags" else ("all", clusters)
        memory.role("api", clusters=asked, access="view")
        rule = {"name": "g", "roles": ["*"], "clusters": allowed, "clusterAccess": ["view"]}
        memory.apply(guardrails=[rule])
    memory.minutes_pass(61)
    memory.retag_seen("a", within)
    assert (memory.entries("a"), memory.verdicts()) == ({}, GAIN)
    assert ("Auto Mode was turned" in memory.grant().reason.text) == ("compute" in clusters)
    memory.approve()
    assert memory.entries("a") == {"api": {"View"}}


@pytest.mark.parametrize(("clusters", "out", "within"), CHANGES)
def test_a_new_cluster_gets_in_and_out_at_once(memory, clusters, out, within):
    cluster_with(memory, out)
    memory.role("api")
    memory.apply(mappings=[mapping("api", clusters=clusters, access="view")])
    memory.retag_seen("a", within)
    assert memory.verdicts() == ACTIVE
    memory.retag_seen("a", out)
    assert memory.entries("a") == {}


@pytest.mark.parametrize(("clusters", "out", "within"), CHANGES)
def test_a_cluster_that_would_lose_much_keeps_it_until_approval(memory, clusters, out, within):
    cluster_with(memory, within)
    memory.role("api")
    accounts = [f"shop/app-{n}" for n in range(11)]
    memory.apply(mappings=[mapping("api", clusters=clusters, podIdentity=accounts)])
    memory.retag_seen("a", out)
    assert (len(memory.associations("a")), memory.verdicts()) == (11, {("held", "retag")})
    memory.approve()
    assert memory.associations("a") == {}


def test_an_exclusion_that_is_added_to_a_file_is_no_retag(memory):
    cluster_with(memory, PCI)
    memory.role("api")
    accounts = [f"shop/app-{n}" for n in range(11)]
    for clusters in ("all not:tier=web", "all not:tier=pci"):
        memory.apply(mappings=[mapping("api", clusters=clusters, podIdentity=accounts)])
    assert memory.associations("a") == {}


def each_cluster(role="ops-{cluster}", **fields):
    return [mapping("ops", access="view", **fields) | {"role": role}]


@pytest.mark.parametrize("role", ["ops-{cluster}", arn("ops-{cluster}", account="{account}")])
def test_each_cluster_gets_only_its_own_role(memory, role):
    for name in ("a", "B", "c", "d"):
        memory.cluster(name, env="dev" if name == "c" else "prod")
        memory.role(f"ops-{name.lower()}")
    memory.apply(mappings=each_cluster(role, clusters="env=prod not:d"))
    entries = [set(memory.entries(name)) for name in memory.clusters]
    assert entries == [{"ops-a"}, {"ops-b"}, set(), set()]


def test_the_clusters_name_may_be_in_the_path(memory):
    memory.cluster("a")
    memory.cluster("b")
    memory.role("clusters/a/ops")
    memory.apply(mappings=each_cluster(arn("clusters/{cluster}/ops")))
    assert memory.verdicts(cluster="a") == ACTIVE
    assert memory.verdicts(cluster="b") == {("blocked", "wrong-path")}


def test_a_clusters_role_is_pinned_even_while_the_selector_misses_the_cluster(memory):
    memory.cluster("a", env="prod")
    memory.role("ops-a")
    memory.apply(mappings=each_cluster(clusters="env=prod"))
    memory.retag_seen("a", {})
    memory.role("ops-a")
    memory.retag_seen("a", {"env": "prod"})
    assert (memory.entries("a"), memory.verdicts()) == ({}, {("held", "principal-recreated")})


def test_a_name_that_resolves_later_to_a_path_is_held(memory):
    memory.cluster("a")
    memory.apply(mappings=each_cluster())
    assert memory.verdicts() == {("blocked", "no-such-principal")}
    memory.role("apps/intruder/ops-a")
    memory.settle()
    assert (memory.entries("a"), memory.verdicts()) == ({}, {("held", "unexpected-path")})


@pytest.mark.parametrize(
    "role", ["ops-{cluster}", arn("ops-{cluster}"), arn("ops-{cluster}", account="444455556666")]
)
def test_a_name_that_a_cluster_makes_too_long_is_invalid_only_there(memory, role):
    fits, long = "x" * 60, "x" * 61
    for name in (fits, long):
        memory.cluster(name)
    memory.role(f"ops-{fits}")
    memory.apply(mappings=each_cluster(role))
    assert (len(memory.entries(fits)), memory.entries(long)) == (1, {})
    assert memory.verdicts(cluster=long) == {("invalid", "name-too-long")}
    assert "65 characters" in memory.grant(cluster=long).reason.text


def test_a_revocation_takes_one_clusters_role(memory):
    for name in "ab":
        memory.cluster(name)
        memory.role(f"ops-{name}")
    memory.apply(mappings=each_cluster())
    memory.revoke("role/ops-a")
    assert (memory.entries("a"), set(memory.entries("b"))) == ({}, {"ops-b"})


@pytest.mark.parametrize("section", ["mappings", "clusterSettings"])
def test_tags_cannot_give_a_clusters_node_role_an_entry(memory, section):
    policies = [{"policy": arn("dns", "policy"), "nodeRoles": ["nodes-{cluster}"]}]
    parts = {
        "mappings": mapping("nodes", type="EC2_LINUX", clusters="a") | {"role": "nodes-{cluster}"},
        "clusterSettings": {"clusters": "a", "nodePolicies": policies},
    }
    memory.cluster("a")
    memory.cluster("b")
    memory.apply(**{section: [parts[section]]})
    for name in ("nodes-a", "nodes-b"):
        memory.role(name, clusters="b", access="view")
    memory.allow_everything()
    assert memory.entries("b") == {"nodes-b": {"View"}}
    assert memory.verdicts(cluster="b", principal="role/nodes-a") == {("denied", "node-role")}


@pytest.mark.parametrize(
    ("fields", "advice"),
    [
        ({"role": "{cluster}"}, "choose any role"),
        ({"role": arn("{cluster}")}, "choose any role"),
        ({"role": "{cluster}-{cluster}"}, "at most once"),
        ({"role": arn("ops", account="{cluster}")}, "at most once"),
        ({"role": arn("p" * 420 + "/{cluster}/ops")}, "no room"),
        ({"role": "x" * 64 + "{cluster}"}, "not an IAM role"),
        ({"role": arn("x" * 65)}, "not an IAM role"),
        ({"role": "ops-{clutser}"}, "not an IAM role"),
        ({"user": "ops-{cluster}"}, "only a mapping's role and nodeRoles"),
    ],
)
def test_a_bad_use_of_the_placeholder_is_refused(memory, fields, advice):
    with pytest.raises(FileErrors, match=advice):
        memory.apply(mappings=[{"name": "m", "clusters": "all", "access": "view"} | fields])
