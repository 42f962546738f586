"""Reading `terraform show -json`. tests/external/terraform has the same from the real Terraform."""

import json

import pytest

from eksid.api.plan.terraform import read_plan
from eksid_core.model.text import Invalid

ASKS = {"eksid/irsa": "a/b"}
DEFAULTS = {"eksid/clusters": "all"}
ROLE = {"name": "api", "path": "/apps/", "assume_role_policy": "{ }", "tags_all": ASKS}
OLD = ROLE | {"name": "old", "arn": "arn:aws:iam::111122223333:role/apps/old"}
CLUSTER = {"name": "c", "tags_all": {"a": "b"}, "access_config": [{"authentication_mode": "API"}]}
ADDRESS = 'module.team["a.b"].{}.this[0]'


def plan(after, *unknown, actions="create", before=None, type="aws_iam_role", provider=(), **marks):
    """Terraform leaves an unknown attribute out of `after`."""
    change = {
        "actions": actions.split(),
        "before": before,
        "after": after and {name: value for name, value in after.items() if name not in unknown},
        "after_unknown": dict.fromkeys(unknown, True) | marks,
    }
    block = {"address": f"{type}.this", "provider_config_key": "aws.other"}
    return {
        "resource_changes": [{"address": ADDRESS.format(type), "type": type, "change": change}],
        "configuration": {
            "provider_config": {"aws.other": {"expressions": dict(provider)}},
            "root_module": {"module_calls": {"team": {"module": {"resources": [block]}}}},
        },
    }


def default_tags(**expression):
    return {"default_tags": [{"tags": expression}]}


@pytest.fixture
def read(tmp_path):
    def read(document, encoding="utf-8"):
        text = document if isinstance(document, str) else json.dumps(document)
        (tmp_path / "plan.json").write_text(text, encoding=encoding)
        return read_plan(tmp_path / "plan.json")

    return read


@pytest.mark.parametrize(
    ("document", "roles"),
    [
        (plan(ROLE), [("api", ASKS, True)]),
        (
            plan(ROLE | {"tags": ASKS, "tags_all": ASKS | DEFAULTS}),
            [("api", ASKS | DEFAULTS, True)],
        ),
        (plan(ROLE, "tags_all"), [("api", {}, True)]),
        (
            plan(ROLE | {"tags": ASKS}, "tags_all", provider=default_tags(constant_value=DEFAULTS)),
            [("api", ASKS | DEFAULTS, True)],
        ),
        (plan(ROLE, tags_all={"owner": True}), [("api", ASKS, True)]),
        (plan(ROLE, "name", "tags_all"), []),
        (plan(OLD, actions="update", before=OLD), [("old", ASKS, False)]),
        (plan(None, actions="delete", before=OLD), [("old", None, False)]),
        (plan(None, actions="forget", before=OLD), []),
        (
            plan(ROLE, actions="create delete", before=OLD),
            [("old", None, False), ("api", ASKS, True)],
        ),
        (plan(ROLE, type="aws_iam_user"), []),
        ({"planned_values": {}}, []),
    ],
)
def test_roles_are_read_as_they_will_be(read, document, roles):
    asked = read(document)
    assert [(each.name, each.tags, each.recreated) for each in asked.roles] == roles
    assert asked.unknown == []


@pytest.mark.parametrize(
    ("document", "what", "judged"),
    [
        (plan(ROLE, "tags", "tags_all"), "its tags are", False),
        (plan(ROLE, "tags", "tags_all", actions="delete create", before=OLD), "its tags", False),
        (plan(ROLE, tags_all={"EKSID/access": True}), "eksid/access", False),
        (plan(ROLE, "tags_all", provider=default_tags(references=["x"])), "default_tags", False),
        (plan(ROLE, "name"), "its name is", False),
        (plan(ROLE, "path"), "its path is", False),
        (plan(ROLE | {"name_prefix": "api-"}, "name"), "judged as api-000", True),
        (plan(ROLE, "assume_role_policy"), "trust policy", True),
        (plan(CLUSTER, type="aws_eks_cluster"), "its region is", False),
        (
            plan(CLUSTER | {"region": "eu-west-1"}, type="aws_eks_cluster", tags_all={"env": True}),
            "the value of env",
            False,
        ),
        (plan({"tags": []}, type="awscc_iam_role"), "reads only", False),
    ],
)
def test_what_is_unknown_until_apply_is_named(read, document, what, judged):
    asked = read(document)
    (line,) = asked.unknown
    assert line.startswith(document["resource_changes"][0]["address"])
    assert what in line
    assert bool(asked.roles or asked.clusters) is judged


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_cluster_is_in_its_providers_region(read, encoding):
    provider = {"region": {"constant_value": "eu-west-1"}}
    (found,) = read(plan(CLUSTER, type="aws_eks_cluster", provider=provider), encoding).clusters
    assert (found.region, found.tags, found.authentication_mode) == ("eu-west-1", {"a": "b"}, "API")


@pytest.mark.parametrize(
    ("document", "message"),
    [
        ({"format_version": "1.0", "values": {}}, "is a Terraform state"),
        ({"version": 4, "lineage": "x", "resources": []}, "is a Terraform state"),
        ({"format_version": "1.0"}, "state, not a plan"),
        ([], "is not a plan"),
        ("PK\x03\x04", "not one JSON document"),
        ('{"@level": "info"}\n{"@level": "info"}', "not one JSON document"),
        pytest.param("[" * 100_000, "not one JSON document", id="nested"),
        ({"resource_changes": [{"type": "x"}]}, r"resource_changes\[0\].address"),
        (plan(ROLE | {"tags": "x"}), "after.tags"),
        (plan(ROLE | {"assume_role_policy": "{"}), "trust policy of the role api"),
        (plan(ROLE) | {"errored": True}, "failed to finish"),
    ],
)
def test_anything_else_is_refused(read, document, message):
    with pytest.raises(Invalid, match=message):
        read(document)


@pytest.mark.parametrize(
    ("blocks", "auto_mode", "unknown"),
    [([{"enabled": True}], True, 0), ([], False, 0), (None, None, 0), ([{}], None, 1)],
)
def test_a_clusters_auto_mode_is_read(read, blocks, auto_mode, unknown):
    cluster = CLUSTER | {"region": "eu-west-1", "compute_config": blocks}
    asked = read(plan(cluster, type="aws_eks_cluster"))
    assert (asked.clusters[0].auto_mode, len(asked.unknown)) == (auto_mode, unknown)
