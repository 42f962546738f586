"""What nearly works is named, and what is merely different is not."""

import json

import pytest

from eksid.api.offline import validate
from eksid_core.model.tags import misnamed_tags
from tests.support.fleet import OPEN_GUARDRAIL, arn, write_file

MEMBER = "444455556666"


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        *((f"eksid{mark}clusters", "eksid/clusters") for mark in (":", ".", "-", "_", "::", "")),
        ("EKSID:Pod_Identity", "eksid/pod-identity"),
        ("eksid:podIdentity", "eksid/pod-identity"),
        ("eksid:cluster", "eksid/clusters"),
        ("eksid:access:staging", "eksid/access/staging"),
        ("eksid.access.staging", "eksid/access/staging"),
        ("eksid.io/irsa", "eksid/irsa"),
        ("eks-id/expires", "eksid/expires"),
        ("eskid/groups", "eksid/groups"),
        ("eksd/groups", "eksid/groups"),
        ("/eksid/groups", "eksid/groups"),
        ("eksid:staging:expires", "eksid/expires/staging"),
        *((key, None) for key in ("eks-idle-expires", "eks-identity/clusters", "expires")),
        *((key, None) for key in ("eksid/clusters", "eksid/clustres", "eksid:ticket", "clusters")),
        *((key, None) for key in ("eks:cluster-name", "eksctl/cluster", "eks/access", "eksid")),
    ],
)
def test_a_key_with_nearly_our_prefix(key, meant):
    assert misnamed_tags({key: "x"}).get(key) == meant


def test_validate_names_a_misnamed_tag_beside_good_ones():
    tags = ["eksid/clusters=all", "eksid/access=view", "eksid:expires=2030-01-01T00:00Z"]
    (problem,) = validate(tags=tags).problems
    assert "Did you mean eksid/expires?" in problem.message


def test_explain_names_a_misnamed_tag_beside_good_ones(fleet):
    fleet.cluster("prod")
    fleet.role("api", clusters="all", access="view")
    fleet.iam.tag_role(
        RoleName="api", Tags=[{"Key": "eksid:expires", "Value": "2020-01-01T00:00Z"}]
    )
    fleet.allow_everything()
    ran = fleet.run("explain", "api")
    assert (ran.code, "Did you mean eksid/expires?" in ran.out) == (3, True)


@pytest.mark.parametrize(
    ("key", "granted"),
    [
        ("eksid:expires", set()),
        ("EksId.Expiry", set()),
        ("eksidExpires", set()),
        ("e\u212asid/expires", set()),
        ("eksid:expires:ci", {"View@pay"}),
        ("eksid:clusters/ci", {"View@pay"}),
        *((key, {"View@pay", "Edit@pay"}) for key in ("eksid:clusters", "eksid:irsa", "expires")),
        *((key, {"View@pay", "Edit@pay"}) for key in ("eksid:ticket", "eks:cluster-name")),
    ],
)
def test_a_set_with_a_misnamed_limit_gives_nothing(memory, key, granted):
    memory.cluster("prod")
    memory.role("api", clusters="all", access="view@pay", access__ci="edit@pay")
    memory.edit_role("api", tags=memory.iam["role/api"].tags | {key: "2030-01-01T00:00Z"})
    memory.allow_everything()
    assert memory.entries("prod").get("api", set()) == granted


def test_access_ends_a_day_after_a_misnamed_expiry_is_added(memory):
    memory.cluster("prod")
    memory.role("api", clusters="all", access="view")
    memory.allow_everything()
    memory.edit_role("api", tags=memory.iam["role/api"].tags | {"eksid:expires": "tomorrow"})
    memory.settle()
    memory.minutes_pass(24 * 60 + 1)
    assert memory.entries("prod") == {}


def test_the_stack_and_a_terraform_plan_agree_on_a_misnamed_expiry(fleet):
    fleet.cluster("prod")
    fleet.allow_everything()
    tags = {"eksid/clusters": "all", "eksid/access": "view", "eksid:expires": "2030-01-01T00:00Z"}
    role = {"name": "api", "path": "/", "tags": tags, "tags_all": tags}
    change = {"actions": ["create"], "before": None, "after": role, "after_unknown": {}}
    block = {"address": "aws_iam_role.api", "mode": "managed", "type": "aws_iam_role", "name": "a"}
    plan = {"format_version": "1.2", "planned_values": {}}
    path = fleet.folder / "plan.json"
    path.write_text(json.dumps(plan | {"resource_changes": [block | {"change": change}]}))
    planned = fleet.run("plan", "--terraform", path, "--json").json
    assert (planned["changes"], {row["state"] for row in planned["grants"]}) == ([], {"invalid"})

    fleet.role("api")
    fleet.iam.tag_role(RoleName="api", Tags=[{"Key": k, "Value": v} for k, v in tags.items()])
    fleet.settle()
    assert (fleet.entries("prod"), fleet.run("status").code) == ({}, 3)
    fleet.iam.untag_role(RoleName="api", TagKeys=["eksid:expires"])
    fleet.settle()
    assert fleet.entries("prod") == {"api": {"View"}}


@pytest.mark.parametrize(
    ("role", "patterns", "offered"),
    [
        ("api", ["apps/search/*"], "the path /apps/search/."),
        ("other/api", ["apps/search/*"], "the path /apps/search/."),
        ("apps/Search/api", ["apps/search/*"], "the path /apps/search/."),
        ("api", ["apps/search/api"], "the path /apps/search/."),
        ("api", ["apps/search-*"], "the path /apps/ and name search-api."),
        ("api", ["apps/search/indexer"], None),
        ("api", ["unpassable/*"], None),
    ],
)
def test_a_role_beside_its_teams_guardrail_is_offered_the_path(memory, role, patterns, offered):
    memory.configure(passable_roles=(arn("apps/*"),))
    memory.cluster("prod")
    memory.role(role, clusters="all", pod_identity="search/api")
    memory.apply(guardrails=[OPEN_GUARDRAIL | {"roles": patterns}])
    assert (offered or "can add one") in memory.grant(state="denied").reason.fix


def test_a_team_is_not_offered_another_teams_path(memory):
    memory.cluster("prod")
    memory.role("apps/pay/api", clusters="all", pod_identity="search/api")
    teams = [{"name": t, "roles": f"apps/{t}/*", "namespaces": t} for t in ("pay", "search")]
    memory.apply(guardrails=[OPEN_GUARDRAIL | team for team in teams])
    assert memory.grant(state="denied").reason.fix == ""


@pytest.mark.parametrize(
    ("role", "clusters", "accounts", "named"),
    [
        (arn("api", account=MEMBER), "all", {}, True),
        ("api", f"account:{MEMBER}", {}, True),
        (arn("api", account=MEMBER), "all", {"accounts": "all"}, False),
        ("api", "all", {}, False),
    ],
)
def test_validate_names_a_file_that_lacks_accounts(tmp_path, role, clusters, accounts, named):
    path = write_file(tmp_path, "teams", guardrails=[OPEN_GUARDRAIL], **accounts)
    result = validate([path], [f"eksid/clusters={clusters}", "eksid/access=view"], role)
    assert ["teams has no accounts" in each for each in result.assumptions] == [True] * named


def test_validate_names_a_file_that_lists_other_accounts(tmp_path):
    path = write_file(tmp_path, "teams", guardrails=[OPEN_GUARDRAIL], accounts="111122223333")
    result = validate([path], ["eksid/clusters=all", "eksid/access=view"], arn("a", account=MEMBER))
    (denial,) = result.denied
    assert f'add "{MEMBER}" to' in denial.reason
