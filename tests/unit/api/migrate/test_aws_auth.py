import json

import pytest
import yaml

from tests.support.fleet import ACCOUNT, arn

ON = ("--cluster", f"{ACCOUNT}/us-east-1/prod")
OFFLINE = (*ON, "--offline")
PROD = "prod region:us-east-1"
EC2 = "system:node:{{EC2PrivateDNSName}}"
NODES = ("system:bootstrappers", "system:nodes")


def row(name, *groups, account=ACCOUNT, **more):
    return {"rolearn": arn(name, account=account), "groups": list(groups), **more}


def config_map(*roles, **data):
    data = {"mapRoles": yaml.safe_dump(list(roles)), **data}
    return {"kind": "ConfigMap", "metadata": {"name": "aws-auth"}, "data": data}


def test_the_last_row_for_an_arn_wins_with_a_warning(imported):
    got = imported(config_map(row("Ops", "system:masters"), row("ops", "audit")), *OFFLINE)
    assert got.mappings == [{"role": "ops", "clusters": PROD, "groups": ["audit"]}]
    assert "mapRoles[0]: Left out" in got.said("warning")[0]
    assert got.code == 3


def test_refusing_the_last_row_does_not_revive_an_earlier_one(imported):
    got = imported(config_map(row("ops", "system:masters"), row("ops", "system:x")), *OFFLINE)
    assert got.mappings == []


def test_an_inert_row_never_displaces_the_one_in_force(imported):
    got = imported(config_map(row("ops", "audit"), row("a/ops", "system:masters")), *OFFLINE)
    assert got.mappings == [{"role": "ops", "clusters": PROD, "groups": ["audit"]}]


ADMIN = f"- {{userarn: '{arn('ops')}', groups: ['system:masters']}}"


@pytest.mark.parametrize("order", [list, reversed])
def test_map_roles_beats_map_users_wherever_it_is_written(imported, order):
    document = config_map(row("Ops", "audit"), mapUsers=ADMIN)
    document["data"] = dict(order(document["data"].items()))
    got = imported(json.dumps(document), *OFFLINE)
    assert got.mappings == [{"role": "Ops", "clusters": PROD, "groups": ["audit"]}]
    assert "mapUsers[0]: Left out" in got.said("warning")[0]


@pytest.mark.parametrize(
    "roles",
    [
        f"- rolearn: {arn('other')}\n  rolearn: {arn('ops')}",
        f"- roleARN: {arn('other')}\n  rolearn: {arn('ops')}",
        f"- rolearn: {arn('ops')}\n  groups: audit",
        f"- rolearn: {arn('ops')}\n---\n- more",
    ],
)
def test_a_faulty_row_in_force_does_not_revive_the_one_that_it_hides(imported, roles):
    assert imported(config_map(mapRoles=roles, mapUsers=ADMIN), *OFFLINE).mappings == []


def test_an_arn_matches_in_any_case_and_groups_are_filled_in(imported):
    shouted = {"rolearn": arn("ops").upper(), "groups": ["team:{{AccountID}}"]}
    got = imported(config_map(shouted, mapUsers="``"), *OFFLINE)
    assert got.mappings == [{"role": "OPS", "clusters": PROD, "groups": [f"team:{ACCOUNT}"]}]
    assert got.code == 0


def test_a_row_that_an_access_entry_overrides_is_warned_of(fleet, imported):
    fleet.cluster("prod", mode="API_AND_CONFIG_MAP")
    role = fleet.role("teams/ops")
    fleet.settle()
    fleet.eks().create_access_entry(clusterName="prod", principalArn=role)
    (warning,) = imported(config_map(row("ops", "system:masters")), *ON).said("warning")
    assert "not in force" in warning


def test_paths_are_restored_and_the_file_works(fleet, imported):
    fleet.cluster("prod")
    role = fleet.role("teams/ops")
    fleet.settle()
    fleet.sandbox.calls()
    got = imported(config_map(row("ops", "system:masters", "audit")), *ON)
    assert (got.code, got.mappings[0]["role"], fleet.entries("prod")) == (0, role, {})
    fleet.apply(**got.file)
    assert fleet.entries("prod") == {"teams/ops": {"ClusterAdmin", "group:audit"}}


def test_a_row_with_a_path_is_not_brought_to_life(fleet, imported):
    fleet.role("teams/ops")
    got = imported(config_map(row("teams/ops", "audit")), *ON)
    (warning,) = got.said("warning")
    assert "was inert" in warning
    assert "would go live" in warning
    assert (got.code, got.mappings) == (3, [])


def test_another_accounts_role_is_not_taken_for_its_local_namesake(fleet, imported):
    fleet.role("teams/ops")
    got = imported(config_map(row("ops", "audit", account="999988887777")), *ON)
    assert got.mappings[0]["role"] == arn("ops", account="999988887777")
    assert any("Not checked" in note and "999988887777" in note for note in got.said("note"))


def test_a_deleted_role_is_reported_and_the_rest_import(fleet, imported):
    role = fleet.role("ops")
    got = imported(config_map(row("gone", "audit"), row("ops", "audit")), *ON)
    assert [each["role"] for each in got.mappings] == [role]
    assert f"mapRoles[0]: {arn('gone')} does not exist" in got.said("refused")[0]


def test_a_users_row_without_its_path_is_not_brought_to_life(fleet, imported):
    fleet.iam.create_user(UserName="ana", Path="/staff/")
    users = yaml.safe_dump([{"userarn": arn("ana", "user"), "groups": ["system:masters"]}])
    got = imported(config_map(mapUsers=users), *ON)
    assert got.mappings == []
    assert "user/staff/ana does" in got.said("refused")[0]


def test_offline_a_role_goes_by_name_and_is_said_to_be_unchecked(imported):
    got = imported(config_map(row("ops", "audit")), *OFFLINE)
    assert (got.code, got.mappings[0]["role"]) == (0, "ops")
    assert any("--offline" in note and "ops" in note for note in got.said("note"))


@pytest.mark.parametrize(
    "written",
    [
        json.dumps,
        lambda document: json.dumps({"kind": "List", "items": [document]}, indent="\t"),
        lambda document: yaml.safe_dump(document, default_style='"'),
        lambda document: yaml.safe_dump(document).replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_escaped_strings_and_empty_values_read_like_the_clean_file(imported, written):
    clean = imported(config_map(row("ops", "audit")), *OFFLINE)
    messy = config_map(row("ops", "audit", username=""), mapAccounts="", mapUsers="[]\n")
    got = imported(written(messy), *OFFLINE)
    assert (got.code, got.file) == (0, clean.file)


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        ({"rolearn": f"<{arn('docs')}>"}, "angle brackets"),
        (row("docs", "<system:masters>"), "angle brackets"),
        (row("x", "system:monitoring"), "system:monitoring"),
        (row("x", " admins"), "not a Kubernetes group"),
        (row("x", *NODES, "extra", username=EC2), "node entry"),
        (row("x", *NODES, username=EC2, account="999988887777"), "cluster's account"),
        (row("AWSServiceRoleForBatch", "batch"), "service-linked"),
        ({"rolearn": f"arn:aws:iam::{ACCOUNT}:root"}, "the root user of account"),
        ({"rolearn": f"arn:aws:sts::{ACCOUNT}:assumed-role/x/me"}, "was inert"),
        ({"rolearn": f"arn:aws:sts::{ACCOUNT}:federated-user/x"}, "federated user"),
        ({"rolearn": f"arn:aws-cn:iam::{ACCOUNT}:role/x"}, "partition"),
        ({"sso": {"permissionSetName": "Admin", "accountID": ACCOUNT}}, "permissionSet"),
        (row("x", "team:{{SessionName}}"), "cannot fill in the group"),
        (row("x", "system:masters", username="{{EC2PrivateDNSName}}"), "only EC2 instances"),
        (row("x", 123), "dropped it from groups"),
        (row("x", "audit", username=True), "dropped it from username"),
        (row("x", "eks:ops"), "start with eks:"),
        ({"rolearn": arn("x"), "group": ["a"]}, "Did you mean groups?"),
        ({"rolearn": arn("x"), "groups": "a"}, "should be a list"),
        ({"username": "x"}, "no rolearn"),
        ("text", "should hold fields"),
    ],
)
def test_a_bad_row_is_refused_and_the_rest_import(imported, bad, reason):
    got = imported(config_map(row("ops", "audit"), bad), *OFFLINE)
    (refusal,) = got.said("refused")
    assert "mapRoles[1]" in refusal
    assert reason in refusal
    assert (got.code, [each["role"] for each in got.mappings]) == (3, ["ops"])


def test_a_refusal_gives_the_line_in_the_file(cli):
    ran = cli(
        "kind: ConfigMap\nmetadata: {name: aws-auth}\ndata:\n  mapRoles: |\n"
        f"    - rolearn: {arn('a')}\n"
        f"    - rolearn: {arn('b')}\n      rolearn: {arn('c')}\n"
        '  mapAccounts: |\n    - "012345678901"\n  mapUsers: "- [oops"\n',
        *OFFLINE,
    )
    assert "input:6: data.mapRoles[1]: This sets rolearn twice" in ran.err
    assert "input:9: data.mapAccounts[0]: '012345678901'" in ran.err
    assert "input:10: data.mapUsers: None of its rows can be read" in ran.err
    assert (ran.code, len(yaml.safe_load(ran.out)["mappings"])) == (3, 1)


@pytest.mark.parametrize(
    ("username", "more", "type"),
    [
        (EC2, (), "EC2_LINUX"),
        (EC2, ("eks:kube-proxy-windows",), "EC2_WINDOWS"),
        ("system:node:{{SessionName}}", ("system:node-proxier",), "FARGATE_LINUX"),
        ("system:node:{{SessionName}}", (), "HYBRID_LINUX"),
    ],
)
def test_nodes_get_their_type_and_tell_the_clusters_account(imported, username, more, type):
    nodes = row("nodes", *NODES, *more, username=username, account="012345678901")
    got = imported(config_map(nodes), "--cluster", "us-east-1/prod", "--offline")
    assert got.mappings == [{"role": "nodes", "clusters": PROD, "type": type}]
    assert got.file["accounts"] == ["012345678901"]


@pytest.mark.parametrize("name", ["{{SessionName}}", "system:admin", "a:{{AccessKeyID}}", "{user}"])
def test_a_username_that_cannot_be_kept_is_warned_of(imported, name):
    got = imported(config_map(row("ops", "audit", username=name)), *OFFLINE)
    assert "username" not in got.mappings[0]
    assert repr(name) in got.said("warning")[0]


def test_the_account_placeholder_is_filled_in(imported):
    got = imported(config_map(row("ops", username="{{AccountID}}:{{SessionName}}")), *OFFLINE)
    assert got.mappings[0]["username"] == ACCOUNT + ":{{SessionName}}"


def test_what_users_wrote_stays_text(imported):
    groups = ["*a", "0123", "Site Admins, EU", "a: b #c", "no", "null", "équipe"]
    sly = {"x\nguardrails: []\u2028y": "z"}
    got = imported(config_map(row("ops", *groups), **sly), *OFFLINE)
    assert got.mappings[0]["groups"] == groups
    assert "guardrails" not in got.file


def test_imports_of_two_clusters_do_not_replace_each_other(imported):
    document = config_map(row("ops", "audit"))
    names = {imported(document, "--offline", "--cluster", c).file["name"] for c in ("a", "b")}
    assert len(names) == 2
    assert imported(document, *OFFLINE, "--name", "mine").file["name"] == "mine"


@pytest.mark.parametrize(
    ("document", "options", "message"),
    [
        (config_map(), (), "Add --cluster"),
        (config_map(), ("--cluster", "prod-*"), "not one cluster"),
        (config_map(), ("--cluster", "env=prod"), "not one cluster"),
        (config_map(), (*ON, "--removed"), "--removed goes with"),
        (config_map(), (*ON, "--name", "a b"), "cannot be a name"),
        (config_map(), ("--live",), "either a FILE or --live"),
        ({"kind": "ConfigMap", "metadata": {"name": "coredns"}}, ON, "named aws-auth"),
        (config_map() | {"metadata": {"name": "aws-auth", "namespace": "x"}}, ON, "kube-system"),
        ({"version": 4, "terraform_version": "1.9", "resources": []}, (), "raw state"),
        ("", ON, "nothing that eksid imports"),
        ('{"kind": ', ON, "not valid YAML"),
        ('{"kind": "a", "kind": "b"}', ON, "already set"),
    ],
)
def test_wrong_input_prints_no_file(cli, document, options, message):
    ran = cli(document, *options, "--offline")
    assert (ran.code, ran.out) == (2, "")
    assert message in ran.err


@pytest.mark.parametrize("key", ["mapAccounts", "mapRoles"])
@pytest.mark.parametrize(
    "empty", ["''\n", '""', "'' # none", "---\n''", "[]", "{}", "null", "~", "# none", "- ''"]
)
def test_a_list_is_empty_however_that_is_spelled(imported, key, empty):
    got = imported(config_map(**{key: empty, "mapUsers": ADMIN}), *OFFLINE)
    assert (got.said("refused"), [each["role"] for each in got.mappings]) == ([], ["ops"])
