"""Files with several documents, as they are kept for `kubectl apply`."""

import json

import yaml

from tests.support.fleet import arn
from tests.unit.api.migrate.test_aws_auth import OFFLINE, config_map, row
from tests.unit.api.migrate.test_eksctl import API, config


def service_account(role):
    annotations = {"eks.amazonaws.com/role-arn": arn(role)}
    metadata = {"namespace": "web", "name": "api", "annotations": annotations}
    return {"kind": "ServiceAccount", "metadata": metadata}


def test_every_document_is_read_and_other_kinds_are_passed_over(imported):
    deep = {"kind": "CustomResourceDefinition", "spec": json.loads("[" * 50 + "]" * 50)}
    listed = {"kind": "List", "items": [{"kind": "Role"}, service_account("api")]}
    other_map = {"kind": "ConfigMap", "metadata": {"name": "coredns"}}
    text = yaml.safe_dump_all([deep, None, listed, other_map, config_map(row("ops", "audit"))])
    got = imported(f"{text}---\nkind: Pod\ntwice: 1\ntwice: 2\n", *OFFLINE)
    assert (got.code, [each["role"] for each in got.mappings]) == (0, ["api", "ops"])
    assert any("ConfigMap, CustomResourceDefinition, Pod, Role" in n for n in got.said("note"))


def test_the_last_object_of_a_name_is_the_one_in_force(imported):
    old = [service_account("old"), config_map(row("old", "system:masters"))]
    got = imported(yaml.safe_dump_all([*old, service_account("new"), config_map()]), *OFFLINE)
    assert ([each["role"] for each in got.mappings], len(got.said("warning"))) == (["new"], 2)


def test_one_of_several_cluster_configs_is_picked_by_name(cli, imported):
    other = config() | {"metadata": {"name": "other"}}
    text = yaml.safe_dump_all([other, config(iam={"podIdentityAssociations": [API]})])
    assert "several ClusterConfigs" in cli(text, "--offline").err
    got = imported(text, "--offline", "--cluster", "shop")
    assert got.mappings[0]["podIdentity"] == ["web/api"]
    assert "was not read" in got.said("warning")[0]
