"""The CLI across accounts, and the permissions that the spoke gives."""

import json

import pytest

from eksid.sandbox import ACCOUNT
from eksid.sandbox.aws.call import listed
from eksid_core.planning.trust.statements import irsa_statement
from tests.flows.organization.support import PAY, VIEW, WEB
from tests.flows.organization.test_spoke import EVERYTHING, spoke, statements
from tests.support.fleet import OPEN_GUARDRAIL, arn, mapping, trusting
from tests.support.waiting import while_waiting

SETTINGS = {"clusters": "all", "oidcProvider": True, "podIdentityAgent": True}
LIVE = [
    ("plan", "--deep"),
    ("who",),
    ("review",),
    ("doctor",),
    ("explain", arn("api", account=PAY)),
]


def unused(org, role):
    granted = statements(spoke(**EVERYTHING).resources[role]).values()
    actions = {a for each in granted if each["Effect"] == "Allow" for a in listed(each["Action"])}
    return actions - {action for name, action in org.sandbox.used if name == f"Spoke{role}"}


def take_on(org, policy):
    org.become(org.sandbox.credentials(org.sandbox.outputs[f"{policy}Arn"]))


@pytest.fixture
def furnished(org):
    """One member has one of everything, and enough entries for `who` to list the principals."""
    for id in (PAY, WEB):
        org.deploy(id, OperatorPrincipals=arn("eksid-Operator*"))
    org.populate(org.pay)
    org.pay.tag("api", pod_identity="pay/api")
    org.pay.iam.create_user(UserName="ann")
    org.pay.eks("prod").create_nodegroup(
        clusterName="prod", nodegroupName="n", nodeRole=org.pay.role("node"), subnets=["subnet-1"]
    )
    ann = {"name": "ann", "user": "ann", "clusters": "all", "access": ["view"]}
    org.pay.eks("prod").create_fargate_profile(
        clusterName="prod", fargateProfileName="f", podExecutionRoleArn=org.pay.role("fargate")
    )
    org.pay.role("pods")
    pods = mapping("pods", type="FARGATE_LINUX")
    org.hub.store(accounts=[PAY], clusterSettings=[SETTINGS], mappings=[ann, pods])
    for name in "abcde":
        user = org.pay.iam.create_user(UserName=name)["User"]["Arn"]
        for principal in (user, org.pay.role(name)):
            org.pay.eks("prod").create_access_entry(clusterName="prod", principalArn=principal)
    org.hub.sweep()
    return org


def test_an_operator_reads_every_account_and_needs_every_permission(furnished):
    take_on(furnished, "OperatorPolicy")
    for command in [*LIVE, ("explain", arn("ann", "user", PAY)), ("status",), ("history",)]:
        ran = furnished.hub.run(*command)
        assert ran.code == 0, (command, ran.out, ran.err)
    assert "role/pods" in furnished.hub.run("plan", furnished.hub.file(accounts=[PAY])).out
    assert unused(furnished, "OperatorRole") == set()


def test_without_the_operator_role_records_are_still_read_and_the_gap_is_named(org):
    org.populate(org.pay, org.web)
    org.deploy(PAY, AdministratorPrincipals="")
    assert len(org.hub.rows(state="active")) == 2
    assert org.hub.run("history").code == 0
    for command in [*LIVE, ("release", "--all", "--dry-run")]:
        ran = org.hub.run(*command)
        assert ran.code in (1, 3), (command, ran.out, ran.err)
        assert f"{PAY}:role/eksid-operator" in ran.out + ran.err, command
    ran = org.hub.run("who", "--json")
    assert arn("api", account=WEB) in ran.out
    assert ran.json["failures"][0].startswith(f"{PAY}: The role")
    assert org.complaints(PAY) == [("operator", "unknown")]
    assert org.pay.entries("prod") == VIEW


def test_doctor_checks_each_accounts_role_forwarder_and_trail(org):
    assert org.hub.run("doctor").code == 0
    org.sandbox.delete_spoke(PAY, "eu-west-1")
    org.sandbox.client("events", account=PAY).disable_rule(Name="eksid-spoke-RoleCalls")
    org.sandbox.client("cloudtrail", account=WEB).stop_logging(Name="sandbox")
    trusted = {"AWS": [org.sandbox.outputs["WriterRoleArn"], org.web.arn("someone")]}
    policy = {"Statement": [{"Effect": "Allow", "Principal": trusted, "Action": "sts:AssumeRole"}]}
    org.web.iam.update_assume_role_policy(
        RoleName="eksid-writer", PolicyDocument=json.dumps({"Version": "2012-10-17", **policy})
    )
    with org.hub.failing("eks:ListClusters", when=lambda call: call.account == WEB):
        org.hub.sweep()
    assert org.complaints(ACCOUNT) == []
    assert org.complaints(PAY) == [("iam-events", "problem"), ("cluster-events", "warning")]
    assert set(org.complaints(WEB)) == {(name, "problem") for name in ("account", "roles", "trail")}


def test_the_writer_and_an_administrator_need_every_permission_that_they_are_given(org):
    pay, switches = org.pay, ("ManageTrustPolicies", "ManageNodePolicies", "AttachablePolicies")
    org.sandbox.update_stack({name: EVERYTHING[name] for name in switches})
    for id in (PAY, WEB):
        org.deploy(id, AdministratorPrincipals=arn("eksid-Administrator*"))
    take_on(org, "AdministratorPolicy")
    while_waiting(org.monkeypatch, org.sandbox)
    document = {"Statement": [{"Effect": "Allow", "Action": "s3:Get*", "Resource": "*"}]}
    policy = pay.iam.create_policy(
        PolicyName="dns",
        Path="/nodes/",
        PolicyDocument=json.dumps({"Version": "2012-10-17", **document}),
    )["Policy"]["Arn"]
    pay.cluster("prod", mode="CONFIG_MAP")
    org.hub.settle()
    pay.eks().create_nodegroup(
        clusterName="prod", nodegroupName="n", nodeRole=pay.role("node"), subnets=["subnet-1"]
    )
    pay.role("fargate")
    pay.iam.create_group(GroupName="devs")
    mappings = [{"name": "devs", "iamGroup": "devs", "clusters": "all", "groups": ["g"]}]
    for index in range(5):
        pay.iam.create_user(UserName=f"u{index}")
        pay.role(f"r{index}", clusters="all", access="view", pod_identity=f"pay/s{index}")
        mappings += [{"name": f"u{index}", "user": f"u{index}", "clusters": "all", "groups": ["g"]}]
    pay.role("old", trusting("ec2.amazonaws.com"), clusters="all", irsa="pay/old")
    org.hub.apply(
        accounts=[PAY],
        mappings=mappings,
        guardrails=[OPEN_GUARDRAIL | {"name": "irsa", "irsa": True, "editTrust": True}],
        clusterSettings=[
            SETTINGS | {"enableAccessEntries": True, "nodePolicies": [{"policy": policy}]}
        ],
    )
    pay.cluster("new")
    org.hub.settle()
    pay.tag("r0", access="edit@a", groups="g", pod_identity="pay/s1")
    pay.iam.delete_role(RoleName="r1")
    provider = pay.iam.list_open_id_connect_providers()["OpenIDConnectProviderList"][0]
    pay.iam.remove_client_id_from_open_id_connect_provider(
        OpenIDConnectProviderArn=provider["Arn"], ClientID="sts.amazonaws.com"
    )
    assert org.hub.run("sync").code == 0
    org.hub.settle()

    for command, state in (("release", "external"), ("adopt", "active")):
        ran = org.hub.run(command, "--cluster", "prod", "--yes")
        assert ran.code == 0, (ran.out, ran.err)
        org.hub.settle()
        assert org.hub.row(cluster="prod", subject="pay/s2")["state"] == state
    assert org.hub.run("wait", "--role", pay.arn("r2")).code == 0

    # Only a full policy makes it ask for the quota.
    document = pay.iam.get_role(RoleName="old")["Role"]["AssumeRolePolicyDocument"]
    document["Statement"][0]["Sid"] = "x" * 900
    pay.iam.update_assume_role_policy(RoleName="old", PolicyDocument=json.dumps(document))
    pay.tag("old", irsa__long=f"a/{'w' * 240}")
    org.hub.settle()

    # Only a removal makes them ask who else uses a provider or a Fargate entry.
    org.hub.store("pods", accounts=[PAY], mappings=[mapping("fargate", type="FARGATE_LINUX")])
    pay.eks().create_fargate_profile(
        clusterName="prod", fargateProfileName="f", podExecutionRoleArn=pay.arn("fargate")
    )
    trust = {"Version": "2012-10-17", "Statement": [irsa_statement(provider["Arn"], ["a/b"])]}
    pay.role("legacy", json.dumps(trust))
    org.hub.store("pods", accounts=[PAY])
    org.hub.store(accounts=[PAY])
    assert {row["kind"] for row in org.hub.rows(state="held")} == {"node", "oidc-provider"}
    assert org.hub.run("release", "--all", "--yes").code == 0
    for role in ("WriterRole", "ForwarderRole", "AdministratorRole"):
        assert (role, unused(org, role)) == (role, set())


def test_apply_starts_its_plan_in_a_member_whose_cluster_and_role_sent_no_event(org):
    with org.hub.events_lost():
        org.populate(org.pay)
    org.hub.apply(accounts="all")
    assert org.pay.entries("prod") == VIEW


def test_a_members_orphans_are_taken_back(org):
    org.pay.cluster("prod")
    org.hub.settle()
    backup = org.hub.table()
    org.pay.role("api", clusters="all", access="view")
    org.hub.settle()
    org.hub.restore(backup)
    org.pay.untag("api", "access")
    org.hub.sweep(deep=True)
    assert org.pay.entries("prod") == VIEW
    assert org.hub.run("adopt", "--orphans", "--yes").code == 0
    org.hub.settle()
    assert org.pay.entries("prod") == {}
