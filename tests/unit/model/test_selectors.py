from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from eksid_core.model.clusters import Cluster, ClusterId, unread_cluster
from eksid_core.model.selectors import Selector, Term, parse_selector
from eksid_core.model.stored import adapter
from eksid_core.model.text import Invalid


def cluster(name, region, account="111122223333", **tags):
    arn = f"arn:aws:eks:{region}:{account}:cluster/{name}"
    return Cluster(
        ClusterId(account, region, name), arn, datetime(2026, 1, 1, tzinfo=UTC), tags=tags
    )


FLEET = [
    cluster("prod-eu", "eu-west-1", env="prod", team="pay"),
    cluster("prod-us", "us-east-1", env="prod", team="data science"),
    replace(cluster("staging", "eu-west-1", env="staging", team="pay"), auto_mode=True),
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
        ("env=prod not:prod-us", "prod-eu"),
        ("all NOT:region:eu-west-1", "prod-us all"),
        ("all not:team=pay not:env=prod", "all"),
        ("all not:env=*", "all"),
        ("all not:name:all not:prod-*", "staging"),
        ("env=prod not:env=prod", ""),
        (["all", "not:team=data science"], "prod-eu staging all"),
        ("compute:auto", "staging"),
        ("team=pay not:compute:auto", "prod-eu"),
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
        ("env!=prod", "not:tier=pci"),
        ("not:legacy not:tier=pci", "as in `all not:legacy not:tier=pci`"),
        ("env=prod not legacy", "with no space"),
        ("env=prod not: legacy", "with no space"),
        (["all", "not tier=pci"], "with no space"),
        ("all not:not:a=b", "one not:"),
        ("a not:all", "every cluster"),
        ("all not:a*", "only a mappings file"),
        (["all", "not:legacy tier=pci"], "several terms"),
        (["env=prod not:legacy"], "several terms"),
        ("compute:fargate", "is not auto"),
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
    assert parse_selector("env=a env=b team=c prod").trait_keys == {"env", "team"}


def test_a_cluster_that_was_never_read_is_not_taken_to_lack_what_is_excluded():
    unread = unread_cluster(FLEET[0].id, "aws")
    selectors = ["all not:staging", "all not:tier=pci", "all not:compute:auto"]
    assert [parse_selector(each).matches(unread) for each in selectors] == [True, False, False]


def test_a_stored_tag_key_that_starts_with_not_keeps_its_meaning_and_reads_differently():
    stored = {"terms": [{"kind": "tag", "key": "not:x", "value": "y"}]}
    selector = adapter(Selector).validate_python(stored)
    assert selector.matches(cluster("a", "eu-west-1", **{"not:x": "y"}))
    assert not selector.matches(cluster("a", "eu-west-1"))
    assert str(selector) == '"not:x"=y'


def test_an_exclusion_is_stored_so_that_no_earlier_release_takes_it_for_a_term():
    selector = parse_selector("all not:tier=pci")
    stored = adapter(Selector).dump_python(selector, mode="json")
    assert adapter(Selector).validate_python(stored) == selector
    with pytest.raises(ValueError, match="kind"):
        adapter(list[Term]).validate_python(stored["terms"])


PIECES = [
    "not:",
    "not",
    "compute:auto",
    "all",
    "name:",
    "region:",
    "account:",
    "eu-west-1",
    "111122223333",
    "env",
    *"=* :,-",
]


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=6).map("".join))
def test_any_text_is_invalid_or_a_selector_that_prints_as_it_reads(written):
    try:
        selector = parse_selector(written, wildcards=True)
    except Invalid:
        return
    assert parse_selector(str(selector), wildcards=True) == selector
    assert all(isinstance(selector.matches(each), bool) for each in FLEET)
