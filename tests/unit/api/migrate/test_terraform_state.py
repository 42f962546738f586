import json
import re

from tests.support.fleet import ACCOUNT, POLICY, arn

OTHER = "999988887777"
ASSOCIATION = "aws_eks_pod_identity_association"
ENTRY = "aws_eks_access_entry"
ATTACHED = "aws_eks_access_policy_association"


def resource(type, name, /, module="", mode="managed", **values):
    address = f"{module}.{type}.{name}".removeprefix(".")
    values = {"cluster_name": "prod"} | values
    return {"address": address, "mode": mode, "type": type, "values": values}


def association(name, account=ACCOUNT, region="us-east-1", **more):
    values = {"namespace": "web", "service_account": "api", "role_arn": arn("api", account=account)}
    values["association_arn"] = f"arn:aws:eks:{region}:{account}:podidentityassociation/prod/a-1"
    return resource(ASSOCIATION, name, **values | more)


def entry(name, region="us-east-1", **more):
    own = f"arn:aws:eks:{region}:{ACCOUNT}:access-entry/prod/role/{ACCOUNT}/ci/1"
    default = f"arn:aws:sts::{ACCOUNT}:assumed-role/ci/{{{{SessionName}}}}"
    values = {"principal_arn": arn("ci"), "access_entry_arn": own, "user_name": default}
    return resource(ENTRY, name, **values | more)


def policy(name, which="View", **more):
    values = {"principal_arn": arn("ci"), "policy_arn": POLICY.format(which)}
    return resource(ATTACHED, name, access_scope=[{"type": "cluster"}], **values | more)


def state(*resources, **modules):
    children = [{"address": f"module.{name}", "resources": each} for name, each in modules.items()]
    root = {"resources": resources, "child_modules": [{"child_modules": children}]}
    return json.dumps({"format_version": "1.0", "values": {"root_module": root}})


def forgotten(got):
    return re.findall(r"^  from = (.*)", got.report["removed"] or "", re.MULTILINE)


def test_a_resource_gets_one_block_for_all_its_instances(imported, cli):
    module = 'module.team["a].b\\"c"].module.eks[0]'
    document = state(
        entry("ci"),
        policy('ci["view"]'),
        association("seen", mode="data", service_account="seen"),
        team=[association(f"x[{n}]", module=module, service_account=f"s{n}") for n in (0, 1)],
    )
    got = imported(document, "--offline")
    assert got.mappings == [
        {
            "role": arn("api"),
            "clusters": "prod region:us-east-1",
            "podIdentity": ["web/s0", "web/s1"],
        },
        {"role": arn("ci"), "clusters": "prod region:us-east-1", "access": ["view"]},
    ]
    assert forgotten(got) == [
        f"{ENTRY}.ci",
        f"{ATTACHED}.ci",
        f"module.team.module.eks.{ASSOCIATION}.x",
    ]
    assert cli(document, "--offline", "--removed").out == got.report["removed"]
    assert got.report["removed"].count("destroy = false") == 3


def test_a_partly_imported_resource_gets_no_block(imported):
    nodes = entry('all["nodes"]', type="EC2_LINUX", principal_arn=arn("nodes"))
    got = imported(state(entry('all["it\'s\nci"]'), nodes), "--offline")
    lines = got.report["removed"].splitlines()
    assert all(line.startswith("#") for line in lines)
    assert [("state rm '" in line, "nodes" in line) for line in lines[1:]] == [(True, False)]
    assert (got.code, len(got.mappings)) == (3, 1)


def test_a_refused_entry_keeps_its_policies_in_terraform(fleet, imported):
    got = imported(state(entry("ci"), policy("ci")))
    assert (got.mappings, forgotten(got)) == ([], [])
    assert f"{ENTRY}.ci, {ATTACHED}.ci" in got.said("refused")[0]


def test_a_policy_without_its_entry_and_a_tainted_resource_stay(imported):
    got = imported(state(policy("ci"), association("x") | {"tainted": True}), "--offline")
    assert (got.mappings, forgotten(got), len(got.said("refused"))) == ([], [], 2)


def test_namesakes_in_other_accounts_and_regions_stay_apart(imported):
    got = imported(
        state(
            association("a"),
            association("b", account=OTHER),
            association("c", account=OTHER, region="eu-west-1", service_account="eu"),
        ),
        "--offline",
    )
    assert [(each["role"], each["clusters"]) for each in got.mappings] == [
        (
            arn("api", account="{account}"),
            f"prod region:us-east-1 account:{ACCOUNT} account:{OTHER}",
        ),
        (arn("api", account=OTHER), f"prod region:eu-west-1 account:{OTHER}"),
    ]


def test_a_policy_is_never_guessed_onto_a_namesake(imported):
    entries = entry("us"), entry("eu", region="eu-west-1")
    admin = policy("admin", "ClusterAdmin")
    assert imported(state(*entries, admin), "--offline").mappings == []
    got = imported(state(*entries, admin | {"depends_on": [f"{ENTRY}.eu"]}), "--offline")
    assert {each["clusters"]: each.get("access") for each in got.mappings} == {
        "prod region:eu-west-1": ["cluster-admin"],
        "prod region:us-east-1": None,
    }


def test_other_resources_may_hold_anything(imported):
    deep = json.loads("[" * 50 + '"\\ud83d\\ude00"' + "]" * 50)
    got = imported(state(resource("aws_wafv2_web_acl", "x", rule=deep), entry("ci")), "--offline")
    assert (got.code, len(got.mappings)) == (0, 1)


def test_what_is_about_identity_and_stays_behind_is_named(imported):
    annotated = [{"annotations": {"eks.amazonaws.com/role-arn": arn("api")}}]
    document = state(
        association("a", workload_identity_config=[{"on": True}], external_id="x"),
        resource("aws_eks_addon", "ebs", service_account_role_arn=arn("ebs")),
        resource("aws_eks_addon", "dns", service_account_role_arn=""),
        resource("kubernetes_service_account_v1", "api", metadata=annotated),
    )
    got = imported(document, "--offline")
    (warning,), (addon, account) = got.said("warning"), got.said("skipped")
    assert "workload_identity_config" in warning
    assert "service_account_role_arn" in addon
    assert "role-arn" in account
