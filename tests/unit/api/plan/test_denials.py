"""`validate --role`: what guardrails would deny on any cluster whatever."""

from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eksid.api import InvalidInput
from eksid.api.offline import validate
from eksid.api.plan.possible_clusters import possible_clusters
from eksid_core.model.clusters import AUTO, COMPUTE, Cluster, ClusterId
from eksid_core.model.selectors import parse_selector
from tests.support.fleet import write_file

ONE, TWO = "111122223333", "444455556666"


def guardrail(clusters, name="g", **fields):
    allows = {"roles": "apps/*", "namespaces": "pay*", "podIdentity": True, "access": "view"}
    return {"name": name, "clusters": clusters} | allows | fields


def denied(path, clusters="all", role="apps/api", ask="pod-identity=pay/api"):
    result = validate([path], [f"eksid/clusters={clusters}", f"eksid/{ask}"], role)
    assert result.valid
    return result.denied


@pytest.mark.parametrize(
    ("asked", "allowed", "example"),
    [
        ("all", ["all"], None),
        ("all", ["name:*"], None),
        ("all", ["region:*-*"], None),
        ("all", ["env=*"], "other in eu-west-1, with no tags"),
        ("all", ["region:eu-*"], "other in us-east-2, with no tags"),
        ("all", ["other"], "Z in eu-west-1, with no tags"),
        ("env=prod", ["env=p*"], None),
        ("env=prod team=a", ["env=prod"], None),
        ("env=prod", ["env=prod team=a"], "other in eu-west-1, tagged only env=prod"),
        ("env=prod env=dev", ["env=prod"], "other in eu-west-1, tagged only env=dev"),
        ("env=prod env=dev", ["env=prod", "env=dev"], None),
        ("prod", ["env=prod"], "prod in eu-west-1, with no tags"),
        ("prod-1 prod-2", ["prod-*"], None),
        ("a b x=1 x=2", ["a", "b x=1", "x=2"], None),
        ("a b x=1 x=2", ["a x=1", "b x=1", "a x=2"], "b in eu-west-1, tagged only x=2"),
        (f"account:{ONE}", [f"account:{ONE}"], None),
        (
            f"account:{TWO}",
            [f"account:{ONE}"],
            f"other in eu-west-1 of account {TWO}, with no tags",
        ),
        ("all", [f"account:{ONE}"], "other in eu-west-1, with no tags"),
    ],
)
def test_guardrails_must_cover_every_cluster_between_them(tmp_path, asked, allowed, example):
    guardrails = [guardrail(each, f"g{index}") for index, each in enumerate(allowed)]
    found = denied(write_file(tmp_path, "a", guardrails=guardrails), asked)
    assert [str(each.cluster) for each in found] == [f"a cluster named {example}"] * bool(example)


@pytest.mark.parametrize(
    ("role", "ask", "expected"),
    [
        ("/apps/api", "access=view@pay", []),
        ("api", "access=view@pay", [("view@pay", "no-guardrail")]),
        ("apps/api", "access=view@pay view", [("view", "outside-guardrail")]),
        ("apps/api", "irsa=pay/api", [("pay/api", "outside-guardrail")]),
        ("apps/api", "pod-identity=logs logs@pay", [("logging/store", "outside-guardrail")]),
        (f"arn:aws:iam::{ONE}:role/apps/api", "access=view@pay", []),
        (f"arn:aws:iam::{TWO}:role/apps/api", "access=view@pay", [("view@pay", "no-guardrail")]),
        (f"arn:aws:iam::{TWO}:role/apps/api", "irsa=logs", [("", "invalid-tags")]),
    ],
)
def test_each_item_is_judged_for_the_role_and_its_account(tmp_path, role, ask, expected):
    fields = {"accounts": ONE, "presets": {"logs": "logging/store"}}
    path = write_file(tmp_path, "a", guardrails=[guardrail("all")], **fields)
    assert [(each.subject, each.code) for each in denied(path, role=role, ask=ask)] == expected


def test_a_guardrail_covers_its_clusters_only_for_what_it_allows(tmp_path):
    guardrails = [guardrail("env=prod"), guardrail("env=dev", "dev", podIdentity=False)]
    (found,) = denied(write_file(tmp_path, "a", guardrails=guardrails), "env=prod env=dev")
    assert found.cluster.tags == {"env": "dev"}


@pytest.mark.parametrize(
    ("with_file", "tags", "role", "message"),
    [
        (False, ["eksid/clusters=all"], "api", "Name the files"),
        (True, [], "api", "needs the role's tags"),
        (True, ["eksid/clusters=all"], "apps/", "is not a role"),
        (True, ["eksid/clusters=all"], f"arn:aws:iam::{ONE}:user/api", "is not a role"),
    ],
)
def test_a_role_needs_a_name_tags_and_files(tmp_path, with_file, tags, role, message):
    with pytest.raises(InvalidInput, match=message):
        validate([write_file(tmp_path, "a")] * with_file, tags, role)


TERMS = ["all", "a", "ab", "x=1", "x=2", "y=1", "region:eu-west-1", "region:us-east-1"]
TERMS += ["compute:auto", "not:compute:auto", "not:ab", "not:x=1", "not:region:eu-west-1"]
PATTERNS = [*TERMS, "a*", "name:*", "x=*", "region:eu-*", "not:a*", "not:*c", "not:y=*"]
EVERY_CLUSTER = [
    Cluster(ClusterId(ONE, region, name), "", None).with_traits(dict(traits))
    for region, name, *traits in product(
        ["eu-west-1", "eu-north-1", "us-east-1", "sa-east-1"],
        ["a", "ab", "ac", "b", "c"],
        product("x", [None, "1", "2", "3"]),
        product("y", [None, "1", "2"]),
        product([COMPUTE], [None, AUTO]),
    )
]


def selectors(terms):
    words = st.lists(st.sampled_from(terms), min_size=1, max_size=4)
    return words.map(lambda each: parse_selector(["all", *each], wildcards=True))


@settings(max_examples=100, deadline=None)
@given(selectors(TERMS), st.lists(selectors(PATTERNS), max_size=4))
def test_the_possible_clusters_show_a_gap_exactly_when_there_is_one(asked, allowed):
    def has_gap(clusters):
        return any(asked.matches(c) and not any(a.matches(c) for a in allowed) for c in clusters)

    assert has_gap(possible_clusters(asked, allowed, ONE)) == has_gap(EVERY_CLUSTER)
