import json

import pytest

from eksid.api import Installation
from eksid.api.explain.strays import stray_tags
from eksid_core.model.principals import Principal
from eksid_core.model.tags import parse_tags
from eksid_core.planning.trust.statements import POD_STATEMENT
from tests.support.fleet import arn, in_minutes, trusting

NAMESPACE = "aws:RequestTag/kubernetes-namespace"


def policy(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": list(statements)})


def when(operator, key, value):
    return POD_STATEMENT | {"Condition": {operator: {key: value}}}


def with_agent(fleet, name, **tags):
    fleet.cluster(name, **tags)
    fleet.settle()
    fleet.eks(name).create_addon(clusterName=name, addonName="eks-pod-identity-agent")


def associate(fleet, name, role):
    fleet.eks().create_pod_identity_association(
        clusterName="prod", namespace="pay", serviceAccount=name, roleArn=role
    )


def pod(name, cluster="prod"):
    return "--cluster", cluster, "--service-account", name


def answers(fleet, *question, code):
    ran = fleet.run("explain", *question, "--json")
    assert ran.code == code, ran.out + ran.err
    return ran.json["answers"]


def assert_cause(fleet, question, state, link, words):
    (answer,) = [each for each in answers(fleet, *question, code=3) if each["broken"]]
    assert (answer["state"], answer["broken"]) == (state, link), answer
    assert answer["fix"]
    assert answer["code"] == answer["links"][-1]["code"] is not None
    assert words in f"{answer['reason']} {answer['fix']}"
    return answer


def test_a_working_grant_is_explained_once_for_like_clusters_and_writes_nothing(fleet):
    fleet.allow_everything()
    with_agent(fleet, "prod", env="prod")
    with_agent(fleet, "prod-2", env="prod")
    fleet.cluster("dev", env="dev")
    fleet.role("apps/api", clusters="env=prod", pod_identity="pay/api", access="view")
    fleet.settle()
    fleet.writes()

    for written in ("API", "role/apps/api", arn("apps/api")):
        found = answers(fleet, written, code=0)
        assert [(a["state"], len(a["clusters"])) for a in found] == [("active", 2)] * 2
    ran = fleet.run("explain", *pod("pay/api"))
    assert ran.code == 0
    assert all(words in ran.out for words in ("made ", "eksid pods --namespace", "SDK", "eksid's"))
    assert_cause(fleet, pod("pay/apii"), "unrequested", "request", "pod-identity,Value=pay/apii")
    assert "Did you mean pay/api?" in fleet.run("explain", *pod("pay/apii")).out
    missed = fleet.run("explain", *pod("pay/api", "dev"))
    assert missed.code == 3
    assert "it needs env=prod, and has env=dev" in missed.out
    assert fleet.run("explain", "api", "--cluster", "dev").code == 3
    fleet.settle()
    assert fleet.writes() == {}

    for wrong in ((), ("--service-account", "a/b"), pod("api"), ("a b",), ("api", *pod("a/b"))):
        assert fleet.run("explain", *wrong).code == 2
    assert "Did you mean prod?" in fleet.run("explain", "api", "--cluster", "prd").err
    assert_cause(fleet, ["nobody"], "unrequested", "request", "no role or user nobody")


def test_each_refused_request_gets_its_own_cause(fleet):
    fleet.allow_everything()
    with_agent(fleet, "prod")
    fleet.cluster("old", mode="CONFIG_MAP")
    fleet.cluster("frozen", **{"eksid/ignore": "true"})
    fleet.role("typo", clusters="prod", pod_identiy="pay/typo")
    fleet.role("late", clusters="prod", access="view", expires=in_minutes(-5))
    fleet.role("greedy", clusters="prod", access="admin@pay")
    fleet.role("ec2", trusting("ec2.amazonaws.com"), clusters="prod", pod_identity="pay/ec2")
    picky = policy(when("StringEquals", NAMESPACE, "bi"))
    fleet.role("picky", picky, clusters="prod", pod_identity="pay/picky")
    fleet.role("legacy", clusters="old", access="view")
    fleet.role("cold", clusters="frozen", access="view")
    fleet.role("agentless", clusters="old", pod_identity="pay/a")
    fleet.role("loser", clusters="prod", pod_identity="pay/shared")
    fleet.role("winner")
    fleet.store(
        mappings=[
            {"name": "w", "role": "winner", "clusters": "prod", "podIdentity": ["pay/shared"]},
            {"name": "g", "user": "ghost", "clusters": "prod", "access": ["view"]},
        ]
    )

    for name, state, link, code, words in (
        ("typo", "invalid", "request", "invalid-tags", "eksid/pod-identity?"),
        ("late", "invalid", "expiry", "expired", "eksid/expires"),
        ("ec2", "blocked", "trust", "trust-refuses", "Add this statement"),
        ("picky", "blocked", "trust", "trust-refuses", "accepts pay"),
        ("legacy", "blocked", "mode", "no-access-entries", "enableAccessEntries"),
        ("cold", "blocked", "cluster", "frozen", "eksid/ignore"),
        ("agentless", "active", "agent", "no-agent", "Helm"),
        ("loser", "conflict", "conflict", "outranked", "a file beats a tag"),
        ("ghost", "blocked", "request", "no-such-principal", "does not exist"),
    ):
        assert assert_cause(fleet, [name], state, link, words)["code"] == code
    assert "role/typo may be meant" in fleet.run("explain", *pod("pay/typo")).out

    denied = assert_cause(fleet, ["greedy"], "denied", "guardrail", "policy admin")
    fleet.store("more", guardrails=[json.loads(denied["fix"].partition(": ")[2])])
    assert answers(fleet, "greedy", code=0)[0]["state"] == "active"


def test_someone_elses_association_is_explained_whether_or_not_it_is_asked_for(fleet):
    fleet.allow_everything()
    with_agent(fleet, "prod")
    other = fleet.role("other", policy(when("StringLike", NAMESPACE, "p?y")))
    associate(fleet, "same", fleet.role("same"))
    associate(fleet, "taken", other)
    associate(fleet, "theirs", other)
    fleet.tag("same", clusters="prod", pod_identity="pay/same")
    fleet.role("rival", clusters="prod", pod_identity="pay/taken")
    fleet.settle()

    assert [a["state"] for a in answers(fleet, *pod("pay/same"), code=0)] == ["external"]
    assert_cause(fleet, pod("pay/taken"), "conflict", "resource", "eksid adopt")
    (theirs,) = answers(fleet, *pod("pay/theirs"), code=0)
    assert (theirs["state"], theirs["principal"]) == ("unmanaged", other)
    assert [link["name"] for link in theirs["links"]] == ["resource", "trust", "agent"]
    fleet.iam.delete_role(RoleName="other")
    assert_cause(fleet, pod("pay/theirs"), "unmanaged", "trust", "does not exist")


def test_what_only_the_stack_knows_comes_from_its_records(fleet):
    fleet.allow_everything()
    with_agent(fleet, "prod")
    fleet.role("admin", clusters="prod", access="cluster-admin")
    fleet.role("ci")
    fleet.apply(mappings=[{"name": "ci", "role": "ci", "clusters": "prod", "access": ["view"]}])
    with fleet.failing("eks:CreatePodIdentityAssociation"):
        fleet.role("refused", clusters="prod", pod_identity="pay/refused")
        fleet.untag("admin", "access", "clusters")
        fleet.iam.delete_role(RoleName="ci")
        fleet.role("ci")
        fleet.settle()
    with fleet.events_lost():
        fleet.role("unseen", clusters="prod", access="view")

    assert_cause(fleet, ["refused"], "blocked", "resource", "Injected by the test")
    assert_cause(fleet, ["unseen"], "pending", "resource", "has not seen")
    for name in ("admin", "ci"):
        hold = fleet.row(principal=arn(name))["hold"]
        assert_cause(fleet, [name], "held", "hold", f"eksid approve {hold}")


def test_a_freeze_a_queue_and_the_stacks_parameters_are_named(fleet):
    fleet.allow_everything()
    with_agent(fleet, "prod")
    fleet.role("kept", clusters="prod", pod_identity="pay/kept")
    fleet.settle()
    with fleet.events_lost():
        fleet.untag("kept", "pod_identity")
    gone = assert_cause(fleet, pod("pay/kept"), "pending", "request", "Nothing asks")
    assert "not revoked it yet" in gone["notes"][0]
    fleet.retag("prod", **{"eksid/ignore": "true"})
    kept = assert_cause(fleet, ["kept"], "blocked", "resource", "Not revoked yet")
    fleet.sweep()
    row = fleet.row(principal=arn("kept"))
    assert (row["state"], row["code"]) == (kept["state"], kept["code"])

    fleet.sandbox.update_stack({"Mode": "report", "PassableRoles": arn("apps/*")})
    fleet.cluster("open")
    fleet.role("apps/inside", clusters="open", pod_identity="pay/inside")
    fleet.role("outside", clusters="open", pod_identity="pay/outside")
    fleet.settle()
    assert_cause(fleet, ["inside"], "blocked", "resource", "Mode is report")
    assert_cause(fleet, ["outside"], "blocked", "passable", "PassableRoles")

    fleet.sandbox.update_stack({"Mode": "enforce"})
    assert fleet.run("sync").code == 0
    assert_cause(fleet, ["inside"], "pending", "resource", "queued")
    fleet.sandbox.aws.create_seconds = 600
    fleet.cluster("new")
    fleet.role("early", clusters="new", access="view")
    assert_cause(fleet, ["early"], "pending", "cluster", "CREATING")


def test_what_a_cluster_has_by_its_settings_is_explained(fleet):
    fleet.cluster("prod", mode="CONFIG_MAP")
    assert [each.kind for each in Installation().explain(cluster="prod").answers] == [None]
    switches = {"podIdentityAgent": True, "enableAccessEntries": True, "oidcProvider": True}
    fleet.store(clusterSettings=[{"clusters": "all", **switches}])
    explained = Installation().explain(cluster="prod").answers
    assert len(explained) == len(switches)
    assert {(a.kind, a.state) for a in explained} == {(r["kind"], r["state"]) for r in fleet.rows()}


def test_a_tag_whose_suffix_matches_no_request_is_pointed_out(fleet):
    fleet.allow_everything()
    fleet.cluster("prod")
    fleet.role("api", clusters="all", access__prod="view", expires__prd=in_minutes(60))
    fleet.settle()
    for command in (("explain", "api"), ("doctor",)):
        assert "Did you mean eksid/expires/prod?" in fleet.run(*command).out


def test_groups_and_permission_sets_are_explained_through_their_members(fleet):
    fleet.cluster("prod")
    fleet.iam.create_group(GroupName="Devs")
    fleet.iam.create_user(UserName="ann")
    view = {"clusters": "all", "access": ["view"]}
    devs, oncall = {"name": "a", "iamGroup": "Devs"}, {"name": "b", "permissionSet": "OnCall"}
    fleet.store(mappings=[devs | view, oncall | view])
    assert_cause(fleet, ["OnCall"], "pending", "members", "Identity Center")
    assert_cause(fleet, ["group/devs"], "pending", "members", "no members")
    assert_cause(fleet, ["ann"], "unrequested", "request", "mapped IAM group (group/devs)")

    fleet.iam.add_user_to_group(GroupName="Devs", UserName="ann")
    fleet.settle()
    _, member = answers(fleet, "Devs", code=0)
    assert (member["principal"], member["state"]) == (arn("ann", "user"), "active")
    assert "through group/devs" in member["links"][0]["text"]


def test_suggested_commands_name_a_stack_that_they_would_not_find(fleet, monkeypatch):
    assert "`eksid explain` says why" in fleet.run("wait", "--role", "api").out
    monkeypatch.setenv("EKSID_STACK", "another")
    ran = fleet.run("wait", "--role", "api", "--stack", "eksid")
    assert "`eksid --stack eksid explain` says why" in ran.out


def test_an_unhealthy_agent_is_named_by_explain_and_doctor(fleet):
    fleet.allow_everything()
    with_agent(fleet, "prod")
    fleet.role("api", clusters="all", pod_identity="pay/api")
    fleet.settle()

    for status in ("DEGRADED", "CREATE_FAILED"):
        fleet.addons_are(status)
        answer = assert_cause(fleet, pod("pay/api"), "active", "agent", status)
        assert "describe-addon --region us-east-1 --cluster-name prod" in answer["fix"]
        assert f"on us-east-1/prod is {status}" in fleet.run("doctor", "--json").out


@pytest.mark.parametrize(
    ("keys", "fixes"),
    [
        (["access/prod", "expires/prod"], []),
        (["access/prod", "expires/prd"], ["Did you mean eksid/expires/prod? Rename it"]),
        (["access/staging", "clusters/stag"], ["Did you mean eksid/clusters/staging? Rename it"]),
        (["access/prod", "expires/dev"], ["Correct it"]),
        (["access", "expires/prod"], ["Correct it"]),
    ],
)
def test_a_stray_tag_is_offered_the_suffix_that_was_meant(keys, fixes):
    values = {"access": "view", "clusters": "all", "expires": "2099-01-01T00:00Z"}
    tags = {f"eksid/{key}": values[key.partition("/")[0]] for key in ("clusters", *keys)}
    found = stray_tags(Principal("", "role/api", tags=tags, tag_sets=parse_tags(tags)))
    assert [each.fix for each in found] == [f"{fix}, or remove it." for fix in fixes]
