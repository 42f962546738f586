from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from eksid.api.mappings import read_mappings
from eksid.api.migrate.rows import Found, SourceCluster, SourceRow
from eksid.api.migrate.tag_groups import group_by_tag
from eksid.api.migrate.writer import write
from eksid.sandbox import ACCOUNT
from eksid.sandbox.aws import AwsError
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.rules import default_username
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.clusters import ClusterId
from tests.support.fleet import POLICY, arn
from tests.support.memory import MemoryFleet

US, EU, UNLISTED = "us-east-1", "eu-west-1", "ap-south-1"
BY_ENV = ("--live", "--by-tag", "env", "--region", US, "--region", EU)
VIEW, EDIT = "AmazonEKSViewPolicy", "AmazonEKSEditPolicy"
IDS = [ClusterId(ACCOUNT, *each) for each in product((US, EU, UNLISTED), ("a", "b", "all"))]
AWKWARD = ["", "pro*", "*", "pre prod", " prod", "a,b", "a=b", "a b=c", "x region:y", "no", "a\tb"]
ENTRIES = [
    Entry("", policies={VIEW: ()}),
    Entry("", ("deployer",), {VIEW: (), EDIT: ("web",)}),
    Entry("deploy", ("deployer",), {VIEW: ("web", "dev-*")}),
    Entry(""),
    Entry("", type="EC2_LINUX"),
]
CLUSTERS = st.fixed_dictionaries(
    {
        "env": st.sampled_from(["prod", "prod", "dev", None]) | st.sampled_from(AWKWARD),
        "read": st.sampled_from(["all"] * 6 + ["tags", "nothing"]),
        "entry": st.sampled_from([*ENTRIES, None]),
        "association": st.booleans(),
    }
)


@settings(max_examples=150, deadline=None)
@given(st.dictionaries(st.sampled_from(IDS), CLUSTERS, min_size=2))
def test_the_file_gives_exactly_what_was_read(drawn):
    memory, found, described, expected = MemoryFleet(Path()), Found("live", ACCOUNT), {}, {}
    memory.configure(regions=(US, EU, UNLISTED))
    role = memory.role("api")
    for id, facts in drawn.items():
        memory.cluster(str(id), **({} if facts["env"] is None else {"env": facts["env"]}))
        memory.edit_cluster(str(id), id=id)
        expected[str(id)] = has = {}
        if id.region == UNLISTED:
            continue
        described[id] = None if facts["read"] == "nothing" else memory.clusters[str(id)]
        where = SourceCluster(id.account, id.region, id.name)
        if facts["read"] == "all" and (entry := facts["entry"]):
            found.rows.append(SourceRow("", where, role, entry))
            has[role] = replace(
                entry,
                username=entry.username or (default_username(role) * (entry.type == "STANDARD")),
                policies={name: tuple(sorted(scope)) for name, scope in entry.policies.items()},
            )
        if facts["read"] == "all" and facts["association"]:
            found.rows.append(SourceRow("", where, role, Association(role), "web/api"))
            has["web/api"] = Association(role)
    assume(any(cluster and cluster.tags for cluster in described.values()))

    text = write(found, None, "", group_by_tag(found, "env", [US, EU], described))
    memory.files["imported"] = file = read_mappings(text.encode(), "imported")
    memory.settle()

    for name, has in expected.items():
        assert memory.specs(name, "entry") | memory.specs(name, "association") == has
    elsewhere = (ClusterId("999988887777", US, "a"), ClusterId(ACCOUNT, "self-managed", "a"))
    for mapping, cluster, id in product(file.mappings, memory.clusters.values(), elsewhere):
        assert not (
            file.applies_to(id.account, "999988887777")
            and mapping.selector.matches(replace(cluster, id=id))
        )


@pytest.fixture
def clusters(fleet):
    """Two of env=prod in the US, and one in Ireland, which all let `api` view."""
    fleet.role("api")
    for name, region in (("a", US), ("b", US), ("c", EU)):
        fleet.cluster(name, region, env="prod")
    fleet.settle()
    for name in "abc":
        fleet.eks(name).create_access_entry(clusterName=name, principalArn=arn("api"))
        allow(fleet, name, "View")


def allow(fleet, cluster, policy):
    fleet.eks(cluster).associate_access_policy(
        clusterName=cluster,
        principalArn=arn("api"),
        policyArn=POLICY.format(policy),
        accessScope={"type": "cluster"},
    )


def access(got):
    return {each["clusters"]: each["access"] for each in got.mappings}


def test_the_next_cluster_inherits_what_all_have_and_not_the_exception(fleet, clusters, imported):
    allow(fleet, "b", "Edit")
    got = imported(None, *BY_ENV)
    assert access(got) == {
        f"env=prod region:{EU} region:{US}": ["view"],
        f"b region:{US}": ["edit"],
    }
    fleet.apply(**got.file)
    assert fleet.run("adopt", "--all", "--yes").code == 0
    fleet.settle()
    assert (fleet.writes(), fleet.run("plan").code) == ({}, 0)
    fleet.cluster("next", env="prod")
    fleet.settle()
    assert fleet.entries("next") == {"api": {"View"}}


def test_a_cluster_that_was_not_read_gains_nothing(fleet, clusters, imported):
    def without(action, resource):
        def deny(call, proceed):
            if call.action == action and resource in f"{call.region}/{call.params.get('name')}":
                raise AwsError("AccessDeniedException", "Injected by the test.", 403)
            return proceed()

        fleet.sandbox.aws.middleware.append(deny)
        got = imported(None, *BY_ENV)
        fleet.sandbox.aws.middleware.remove(deny)
        return set(access(got))

    assert set(access(imported(None, *BY_ENV, "--cluster", "a"))) == {f"a region:{US}"}
    assert without("eks:ListAccessEntries", EU) == {f"a b region:{US}"}
    assert without("eks:ListClusters", EU) == {f"env=prod region:{US}"}
    assert without("eks:DescribeCluster", "/b") == {f"env=prod region:{EU}", f"a region:{US}"}


def test_a_key_that_cannot_select_is_an_error(fleet, cli):
    fleet.cluster("a", env="prod")
    for options, said in (
        (("--live", "--by-tag", "Env"), f"no cluster in {US} has the tag Env. Did you mean env?"),
        (("--live", "--by-tag", "env=prod"), "Give only a key"),
        (("--live", "--by-tag", ""), "Give only a key"),
        (("file.yaml", "--by-tag", "env"), "goes with --live"),
    ):
        ran = cli(None, *options)
        assert (ran.code, ran.out, said in ran.err) == (2, "", True), ran.err
