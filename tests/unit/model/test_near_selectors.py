"""A selector that nearly matches gets a suggestion, and one for a cluster to come gets none."""

import pytest

from eksid_core.model.near_selectors import near_match
from eksid_core.model.selectors import parse_selector


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("dev", "env=dev"),
        ("dev prod", "env=dev env=prod"),
        ("production", "env=prod"),
        ("env-dev", "env=dev"),
        ("Env=dev", "env=dev"),
        ("env=Dev", "env=dev"),
        ("evn=dev", "env=dev"),
        ("environment=dev", "env=dev"),
        ("env=prdo", "env=prod"),
        ("env=prd team=payments", "env=prod team=payments"),
        ("env=production", "env=prod"),
        ("team=paymnts", "team=payments"),
        ("name=pr-124", "pr-124"),
        ("PR-*", "pr-124"),
        ("shpo-use1", "shop-use1"),
        ("us-east-1", "region:us-east-1"),
        ("region=us-east-1", "region:us-east-1"),
        ("123456789012", "account:123456789012"),
        *((each, None) for each in ("env=dev", "dev pr-124", "pr-125", "pr-142", "shop-usw1")),
        *((each, None) for each in ("env=staging", "env=prod-eu", "env=dev2", "env=preprod")),
        *((each, None) for each in ("region:us-east-2", "region:us-west-1", "dev team=payments")),
    ],
)
def test_a_suggestion_is_made_only_for_a_slip(memory, written, meant):
    memory.cluster("pr-124", env="dev")
    memory.cluster("shop-use1", env="prod", team="payments")
    reason = near_match(parse_selector(written, wildcards=True), memory.clusters.values())
    assert (reason and reason.fix) == (meant and f"Did you mean {meant}?")
