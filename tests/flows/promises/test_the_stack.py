"""The stack's modes, its life, its partition and its permissions."""

from eksid.sandbox import ACCOUNT
from eksid.sandbox.stack.template import Place, default_template, resolve
from tests.flows.commands.test_teams import PREVIEWS, Caller
from tests.support.fleet import arn, in_minutes, mapping
from tests.support.waiting import while_waiting

SETTINGS = [
    {"clusters": "all", "oidcProvider": True, "podIdentityAgent": True, "enableAccessEntries": True}
]


def ask_for_everything(fleet):
    fleet.cluster("prod")
    fleet.role("api", clusters="all", pod_identity="pay/api", access="view")
    fleet.allow_everything()
    fleet.apply(clusterSettings=SETTINGS)


def test_report_mode_says_what_it_would_do_and_enforcing_then_does_it(fleet):
    fleet.sandbox.update_stack({"Mode": "report"})
    ask_for_everything(fleet)
    fleet.sweep(deep=True)
    assert fleet.writes() == {}
    assert ["Mode is report" in row["reason"] for row in fleet.rows(state="blocked")] == [True] * 4
    fleet.sandbox.update_stack({"Mode": "enforce"})
    fleet.sweep()
    assert len(fleet.rows(state="active")) == 4


def test_deleting_the_stack_keeps_access_and_a_reinstall_owns_it_again(fleet):
    ask_for_everything(fleet)
    table = fleet.sandbox.outputs["TableName"]
    fleet.writes()
    fleet.sandbox.delete_stack()
    assert fleet.entries("prod") == {"api": {"View"}}
    fleet.sandbox.deploy({"ExistingTable": table})
    fleet.sweep(deep=True)
    assert fleet.writes() == {}
    fleet.untag("api", "access")
    fleet.settle()
    fleet.sweep()
    assert (fleet.associations("prod"), fleet.entries("prod")) == ({"pay/api": "api"}, {})


def actions_in(node):
    if isinstance(node, list):
        return {action for each in node for action in actions_in(each)}
    if not isinstance(node, dict):
        return set()
    actions = node.get("Action", [])
    return {*([actions] if isinstance(actions, str) else actions), *actions_in([*node.values()])}


def test_every_action_that_the_template_grants_is_used(fleet, monkeypatch):
    fleet.sandbox.aws.create_seconds = 100
    fleet.cluster("prod", mode="CONFIG_MAP")
    fleet.iam.create_user(UserName="u0")
    fleet.allow_everything()
    fleet.eks().create_nodegroup(
        clusterName="prod", nodegroupName="n", nodeRole=fleet.role("node"), subnets=["subnet-1"]
    )
    fleet.eks().create_fargate_profile(
        clusterName="prod", fargateProfileName="f", podExecutionRoleArn=fleet.role("fargate")
    )
    fleet.apply(clusterSettings=SETTINGS)
    for index in range(1, 5):
        fleet.iam.create_user(UserName=f"u{index}")
    for index in range(5):
        fleet.role(f"r{index}", clusters="all", access="view", pod_identity=f"pay/s{index}")
    users = [
        {"name": f"u{i}", "user": f"u{i}", "clusters": "all", "groups": ["g"]} for i in range(5)
    ]
    fleet.iam.create_group(GroupName="devs")
    users.append({"name": "devs", "iamGroup": "devs", "clusters": "all", "groups": ["g"]})
    fleet.role("pods")
    fleet.apply("users", mappings=[*users[:-1], mapping("pods", type="FARGATE_LINUX")])
    fleet.apply("users", mappings=users)
    fleet.cluster("new")
    fleet.settle()
    fleet.tag("r0", access="edit@a", groups="g", pod_identity="pay/s1", expires=in_minutes(5))
    fleet.iam.delete_role(RoleName="r1")
    fleet.tag("r2", access="veiw")
    provider = fleet.iam.list_open_id_connect_providers()["OpenIDConnectProviderList"][0]
    fleet.iam.remove_client_id_from_open_id_connect_provider(
        OpenIDConnectProviderArn=provider["Arn"], ClientID="sts.amazonaws.com"
    )
    fleet.sweep()
    fleet.apply()
    fleet.cluster("auto", more={"computeConfig": {"enabled": True}})
    fleet.settle()
    fleet.allow_everything()
    with fleet.events_lost():
        fleet.cluster("unseen")
        fleet.settle()
        fleet.node_group("unseen", "n", "node")
        fleet.iam.add_user_to_group(GroupName="devs", UserName="u0")
        fleet.tag("r3", access="edit")
        while_waiting(monkeypatch, fleet.sandbox)
        fleet.sandbox.invoke("Ready", {"Role": "*", "Report": True})
        gate = {"ResponseURL": "http://127.0.0.1:9", "ResourceProperties": {"Cluster": "prod"}}
        fleet.sandbox.invoke("Ready", gate)
    fleet.store("previews", guardrails=[PREVIEWS | {"clusters": "all", "requesters": ["user/u0"]}])
    fleet.role("apps/pay/api")
    team = Caller(fleet, monkeypatch, policy := fleet.sandbox.outputs["RequesterPolicyArn"])
    fleet.iam.attach_user_policy(UserName="u0", PolicyArn=policy)
    key = fleet.iam.create_access_key(UserName="u0")["AccessKey"]
    team.keys = {
        "AWS_ACCESS_KEY_ID": key["AccessKeyId"],
        "AWS_SECRET_ACCESS_KEY": key["SecretAccessKey"],
    }
    asked = ("--role", "api", "--clusters", "prod", "--pod-identity", "pay-pr-1/api")
    assert team.run("grant", *asked, "--for", "1h", "--reason", "PR", "--yes").code == 0

    place, parameters = Place("eksid", ACCOUNT, "us-east-1", ""), {"PassableRoles": arn("*")}
    granted = {
        (name, action)
        for name, resource in resolve(default_template(), place, parameters).resources.items()
        if resource.type == "AWS::IAM::Role"
        for action in actions_in(resource.properties["Policies"])
    }
    # Lambda itself logs and polls with a function's role.
    by_lambda = {"logs:CreateLogStream", "logs:PutLogEvents", "dynamodb:ListStreams"}
    assert {each for each in granted - set(fleet.sandbox.used) if each[1] not in by_lambda} == set()
