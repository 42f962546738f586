"""What holds for every built-in preset."""

import json
import re

import pytest
import yaml
from cfnlint.api import lint
from cfnlint.config import ManualArgs
from moto.iam.aws_managed_policies import aws_managed_policies_data

from eksid.api.generate.roles.catalog import DATA, all_built_in
from eksid.api.generate.roles.reference import refreshed
from eksid_core.model.presets import SERVICE_ACCOUNTS
from tests.external.deployed.support import ROOT
from tests.unit.api.generate.support import (
    ISSUER,
    OWN_PRESET,
    least,
    many_statements,
    narrowed,
    printed,
    role,
    saved,
)


def findings(template):
    # This check, that each action suits its resources, is off unless asked for.
    config = ManualArgs(regions=["us-east-1"], include_checks=["I3510"], include_experimental=True)
    return [f"{each.rule.id} {each.message[:150]}" for each in lint(template, config=config)]


IRSA = ("--trust", "both", "--issuer", ISSUER, "--irsa-cluster", "old")


def test_every_template_passes_cfn_lint():
    # As one template, since cfn-lint takes far longer to start than to check a role.
    texts = [printed(*narrowed(name), *IRSA) for name in SERVICE_ACCOUNTS]
    texts.append(printed("karpenter", "--name", "defaults"))  # they hold policy variables
    templates = [yaml.safe_load(text) for text in texts]
    assert all(each["Resources"].keys() == {"Role"} for each in templates)
    roles = {f"Role{n or ''}": each["Resources"]["Role"] for n, each in enumerate(templates)}
    assert findings(json.dumps(templates[0] | {"Resources": roles})) == []


@pytest.mark.parametrize("name", SERVICE_ACCOUNTS)
def test_the_template_names_no_partition(name):
    for text in (printed(*narrowed(name), *IRSA), printed(*least(name))):
        assert not re.search(r"arn:aws|\{partition\}|\{account\}|[&*]id\d", text)


def test_cfn_lint_does_check_action_names(tmp_path):
    misspelt = saved(tmp_path, {"Effect": "Allow", "Action": "s3:GetObjekt", "Resource": "*"})
    (finding,) = findings(printed("efs-csi", "--statements", misspelt))
    assert finding.startswith("W3037")


def test_a_preset_of_ones_own_with_managed_policies_passes_cfn_lint(tmp_path):
    added = saved(tmp_path, many_statements(8))
    assert findings(printed(OWN_PRESET, "--bucket", "logs", "--statements", added)) == []


def test_every_name_has_one_data_file_that_says_where_its_facts_are_from():
    assert {each.name for each in DATA.iterdir()} == {f"{name}.yaml" for name in SERVICE_ACCOUNTS}
    for preset in all_built_in():
        assert preset.summary
        assert preset.checked
        assert preset.statements or preset.managed_policies
        assert {*preset.needs, *(preset.defaults or ())} <= set(preset.kinds)


def test_no_option_that_is_left_out_stands_for_every_resource():
    defaults = [arn for preset in all_built_in() for arn in (preset.defaults or {}).values()]
    assert [arn for arn in defaults if "*" in arn.split(":", 5)[5]] == []


def test_aws_has_each_managed_policy_at_that_path():
    known = json.loads(aws_managed_policies_data)
    for arn in (arn for preset in all_built_in() for arn in preset.managed_policies):
        name = arn.rpartition("/")[2]
        assert arn.endswith(f":aws:policy{known[name]['Path']}{name}")


def test_no_condition_key_depends_on_a_variable():
    statements = [each for preset in all_built_in() for each in preset.statements]
    keys = [
        key for each in statements for tests in (each.condition or {}).values() for key in tests
    ]
    assert keys
    assert [key for key in keys if "${" in key] == []


def test_the_list_shows_each_presets_service_account_and_options():
    lines = [line.split() for line in role("--list").out.splitlines()[1:]]
    assert {line[0]: line[1] for line in lines} == SERVICE_ACCOUNTS
    assert ["velero", "velero/velero-server", "--bucket", "[--key]"] in lines
    listed = role("--list", "--json").json["presets"]
    assert [each["name"] for each in listed if each["perCluster"]] == [
        "cluster-autoscaler",
        "karpenter",
    ]


def test_the_reference_is_current():
    page = (ROOT / "docs/presets.md").read_text()
    assert page == refreshed(page), "Run `make presets`."
