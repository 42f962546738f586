"""What a Terraform plan says of its providers: ignored tags, default tags, account and region."""

import json

import pytest

from eksid.api import Installation
from eksid.api.plan.planned import tags_afterwards
from eksid.api.plan.terraform import read_plan
from tests.support.fleet import trusting
from tests.unit.api.plan.test_terraform_plans import ASKS, CLUSTER, DEFAULTS, OLD, ROLE, plan

OTHER = "444455556666"
BY_PREFIX = {"ignore_tags": [{"key_prefixes": {"constant_value": ["eksid/"]}}]}
BY_KEY = {"ignore_tags": [{"keys": {"constant_value": ["eksid/irsa"]}}]}
BY_VARIABLE = {"ignore_tags": [{"key_prefixes": {"references": ["var.prefixes"]}}]}
VARIABLES = {
    "prefixes": ["eksid/"],
    "region": "eu-west-1",
    "geo": "eu",
    "tags": DEFAULTS,
    "none": {},
    "account": OTHER,
}


@pytest.fixture
def saved(tmp_path):
    def saved(document):
        variables = {name: {"value": value} for name, value in VARIABLES.items()}
        (tmp_path / "plan.json").write_text(json.dumps(document | {"variables": variables}))
        return tmp_path / "plan.json"

    return saved


def test_tags_that_terraform_ignores_keep_their_grants(fleet, saved):
    cluster = CLUSTER | {"name": "prod", "arn": fleet.cluster("prod", env="prod"), "tags_all": {}}
    arn = fleet.role("ledger", clusters="env=prod", pod_identity="pay/ledger")
    role = {"name": "ledger", "arn": arn, "tags_all": {}, "assume_role_policy": trusting()}
    fleet.allow_everything()
    for document in (
        plan(role, actions="no-op", before=role, provider=BY_PREFIX),
        plan(cluster, actions="update", before=cluster, type="aws_eks_cluster"),
    ):
        judged = Installation().plan(terraform=saved(document))
        assert (judged.changes, [row.state for row in judged.grants]) == ([], ["active"])

    replaced = plan(role, actions="delete create", before=role, provider=BY_PREFIX)
    assert [step.action for step in Installation().plan(terraform=saved(replaced)).changes] == [
        "delete"
    ]


@pytest.mark.parametrize(
    ("before", "after", "provider", "expected"),
    [
        ({}, {}, {}, ASKS),  # ignored through the environment, or a dynamic block
        (ASKS, {}, {}, {}),
        ({}, {"EKSID/irsa": "c/d"}, {}, {"eksid/irsa": "c/d"}),
        (ASKS, DEFAULTS, BY_KEY, ASKS | DEFAULTS),
        (ASKS, DEFAULTS, BY_PREFIX, ASKS),
        (ASKS, {"eksid/irsa": "c/d"}, BY_VARIABLE, ASKS),
    ],
)
def test_an_update_changes_only_tags_that_terraform_sees(saved, before, after, provider, expected):
    old, new = OLD | {"tags_all": before}, OLD | {"tags_all": after}
    (role,) = read_plan(saved(plan(new, actions="update", before=old, provider=provider))).roles
    assert tags_afterwards(role, ASKS) == expected


def test_a_create_writes_ignored_tags_too(saved):
    provider = BY_PREFIX | {"default_tags": [{"tags": {"constant_value": DEFAULTS}}]}
    document = plan(ROLE | {"tags": ASKS, "tags_all": {}}, provider=provider)
    assert read_plan(saved(document)).roles[0].tags == ASKS | DEFAULTS


@pytest.mark.parametrize(("variable", "tags"), [("none", [{}]), ("tags", [])])
def test_hidden_default_tags_are_unknown_unless_their_variable_is_empty(saved, variable, tags):
    defaults = {"default_tags": [{"tags": {"references": ["var.common"]}}]}
    document = plan(ROLE, "tags_all", provider=defaults)
    configuration = document["configuration"]
    configuration["provider_config"]["aws.other"]["module_address"] = "module.team"
    call = configuration["root_module"]["module_calls"]["team"]
    call["expressions"] = {"common": {"references": [f"var.{variable}"]}}
    asked = read_plan(saved(document))
    assert ([role.tags for role in asked.roles], len(asked.unknown)) == (tags, 1 - len(tags))


@pytest.mark.parametrize(("variable", "regions"), [("region", ["eu-west-1"]), ("geo", [])])
def test_a_variable_gives_the_region_only_if_it_is_one(saved, variable, regions):
    provider = {"region": {"references": [f"var.{variable}"]}}
    asked = read_plan(saved(plan(CLUSTER, type="aws_eks_cluster", provider=provider)))
    assert [cluster.region for cluster in asked.clusters] == regions
    assert len(asked.unknown) == 1 - len(regions)


@pytest.mark.parametrize(
    ("provider", "account"),
    [
        (
            {"assume_role": [{"role_arn": {"constant_value": f"arn:aws:iam::{OTHER}:role/t"}}]},
            OTHER,
        ),
        ({"assume_role": [{"role_arn": {"references": ["var.account"]}}]}, OTHER),
        ({"allowed_account_ids": {"constant_value": [OTHER]}}, OTHER),
        ({"allowed_account_ids": {"constant_value": [OTHER, "111122223333"]}}, None),
    ],
)
def test_a_new_role_is_in_its_providers_account(saved, provider, account):
    assert read_plan(saved(plan(ROLE, provider=provider))).roles[0].account == account
