from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.selectors import parse_selector
from eksid_core.model.text import Invalid


def cluster(name, region, account="111122223333", **tags):
    arn = f"arn:aws:eks:{region}:{account}:cluster/{name}"
    return Cluster(
        ClusterId(account, region, name), arn, datetime(2026, 1, 1, tzinfo=UTC), tags=tags
    )


FLEET = [
    cluster("prod-eu", "eu-west-1", env="prod", team="pay"),
    cluster("prod-us", "us-east-1", env="prod", team="data science"),
    cluster("staging", "eu-west-1", env="staging", team="pay"),
    cluster("all", "us-east-1", "444455556666"),
]


@pytest.mark.parametrize(
    ("written", "names"),
    [
        ("all", "prod-eu prod-us staging all"),
        ("ALL", "prod-eu prod-us staging all"),
        ("name:all", "all"),
        ("prod-eu name:staging", "prod-eu staging"),
        ("prod", ""),
        ("Prod-EU", ""),
        ("env=Prod", ""),
        ("Env=prod", ""),
        ("env=prod env=staging", "prod-eu prod-us staging"),
        ("env=prod env=staging team=pay", "prod-eu staging"),
        ("  env=prod   Region:eu-west-1 ", "prod-eu"),
        ("staging env=prod", ""),
        ("all env=staging", "staging"),
        ("account:444455556666", "all"),
        ("prod-*", "prod-eu prod-us"),
        ("region:eu-*", "prod-eu staging"),
        ("env=*", "prod-eu prod-us staging"),
        (["team=data science", "env=prod"], "prod-us"),
    ],
)
def test_terms_of_one_kind_are_alternatives_and_different_kinds_must_all_hold(written, names):
    selector = parse_selector(written, wildcards=True)
    assert [each.id.name for each in FLEET if selector.matches(each)] == names.split()


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        (" ", "is empty"),
        ([], "is empty"),
        ("prod-*", "only a mappings file"),
        ("a,b", "spaces, not commas"),
        ("env = prod", "no space around ="),
        (["env = prod"], "no space around ="),
        ("env=", "key=value"),
        ("env!=prod", "cannot exclude"),
        ("regoin:eu-west-1", "Did you mean region:?"),
        ("region:europe", "a region like eu-west-1"),
        ("account:123", "12-digit"),
        (["env=prod env=staging"], "several terms"),
        (["env=prod region:eu-west-1"], "several terms"),
        (["region:eu-west-1 env=prod"], "several terms"),
    ],
)
def test_a_bad_selector_is_refused_with_advice(written, advice):
    with pytest.raises(Invalid) as refusal:
        parse_selector(written)
    assert advice in str(refusal.value)


def test_a_selector_knows_which_cluster_tags_it_reads():
    assert parse_selector("env=a env=b team=c prod").tag_keys == {"env", "team"}


PIECES = ["all", "name:", "region:", "account:", "eu-west-1", "111122223333", "env", *"=* :,-"]


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join))
def test_any_text_is_invalid_or_a_selector_that_prints_as_it_reads(written):
    try:
        selector = parse_selector(written, wildcards=True)
    except Invalid:
        return
    assert parse_selector(str(selector), wildcards=True) == selector
    assert all(isinstance(selector.matches(each), bool) for each in FLEET)
