"""Which pods the Pod Identity agent serves: on Auto Mode, on hybrid nodes and on Fargate."""

import json
import shlex

import pytest

from tests.support.fleet import arn, trusting

ADDON = {"clusterName": "prod", "addonName": "eks-pod-identity-agent"}
ASKING = [{"clusters": "all", "podIdentityAgent": True}]
AUTO = {"computeConfig": {"enabled": True}}
HYBRID = {"remoteNetworkConfig": {"remoteNodeNetworks": [{"cidrs": ["10.80.0.0/16"]}]}}


def with_pod(fleet, more=None):
    fleet.cluster("prod", more=more)
    fleet.role("workers", trusting("ec2.amazonaws.com"))
    fleet.role("api", clusters="all", pod_identity="pay/api")
    fleet.allow_everything()
    fleet.settle()


def fault(fleet):
    """Returns explain's answer if it is broken, once wait and doctor have agreed with it."""
    fleet.settle()
    (answer,) = fleet.run("explain", "api", "--json").json["answers"]
    warnings = fleet.run("wait", "--role", "api", "--json").json["warnings"]
    findings = fleet.run("doctor", "--json").json["findings"]
    codes = [each["code"] for each in findings if "agent" in (each["code"] or "")]
    assert (len(warnings), codes) == ((1, [answer["code"]]) if answer["broken"] else (0, []))
    return answer if answer["broken"] else None


def setting_states(fleet):
    """Returns the states that status, plan and explain give podIdentityAgent."""
    rows = [
        *fleet.run("status", "--json").json["grants"],
        *fleet.run("plan", "--json").json["grants"],
        *fleet.run("explain", "--cluster", "prod", "--json").json["answers"],
    ]
    return {row["state"] for row in rows if row["kind"] == "pod-identity-agent"}


def self_managed(fleet):
    fleet.eks().create_access_entry(
        clusterName="prod", principalArn=arn("workers"), type="EC2_LINUX"
    )


@pytest.mark.parametrize("join", [lambda fleet: fleet.node_group("prod", "gpu"), self_managed])
def test_other_nodes_that_join_auto_mode_need_the_add_on(fleet, join):
    with_pod(fleet, AUTO)
    assert fault(fleet) is None
    join(fleet)
    answer = fault(fleet)
    assert (answer["code"], "outside Auto Mode" in answer["reason"]) == ("no-agent", True)
    fleet.store("agent", clusterSettings=ASKING)
    assert fault(fleet) is None


def test_auto_mode_gets_the_add_on_before_any_other_node_shows(fleet):
    fleet.cluster("prod", mode="API_AND_CONFIG_MAP", more=AUTO)
    fleet.store(clusterSettings=ASKING)
    assert "configurationValues" not in fleet.eks().describe_addon(**ADDON)["addon"]
    (answer,) = fleet.run("explain", "--cluster", "prod", "--json").json["answers"]
    assert answer["state"] == fleet.row(kind="pod-identity-agent")["state"] == "active"


def test_the_add_on_is_installed_for_hybrid_nodes_too(fleet):
    with_pod(fleet, HYBRID)
    assert '"hybrid":{"create":true}' in fault(fleet)["fix"]
    fleet.store("agent", clusterSettings=ASKING)
    values = json.loads(fleet.eks().describe_addon(**ADDON)["addon"]["configurationValues"])
    assert (values, fault(fleet)) == ({"daemonsets": {"hybrid": {"create": True}}}, None)


def test_hybrid_nodes_that_come_later_are_named_with_a_fix_that_works(fleet):
    with_pod(fleet)
    fleet.store("agent", clusterSettings=ASKING)
    fleet.eks().update_cluster_config(name="prod", **HYBRID)
    answer = fault(fleet)
    assert answer["code"] == "agent-not-on-hybrid"
    assert "daemonsets.hybrid.create" in fleet.run("explain", "--cluster", "prod").out
    assert setting_states(fleet) == {"blocked"}
    fleet.eks().update_addon(**ADDON, configurationValues=shlex.split(answer["fix"])[-1])
    assert (fault(fleet), setting_states(fleet)) == (None, {"active"})


def test_the_hybrid_setting_is_read_from_json_and_from_yaml(fleet):
    with_pod(fleet, HYBRID)
    fleet.eks().create_addon(**ADDON)
    for values, works in {
        '{"daemonsets": {"hybrid-bottlerocket": {"create": true}}}': True,
        '{"daemonsets": {"hybrid": {"create": false}, "cloud": {"create": true}}}': False,
        "daemonsets:\n  hybrid: # ours\n    nameSuffix: h\n\n    create: true\n": True,
        '"daemonsets":\n  "hybrid":\n    "create": true\n': True,
        "daemonsets: {hybrid: {create: true}}": True,
        "daemonsets:\n  hybrid:\n    create: false\n  cloud:\n    create: true\n": False,
        "daemonsets:\n  hybrid:\n    # create: true\n": False,
    }.items():
        fleet.eks().update_addon(**ADDON, configurationValues=values)
        assert fleet.run("explain", "api").code == (0 if works else 3), values


@pytest.mark.parametrize(
    ("selector", "verdicts"),
    [
        ({"namespace": "pay"}, ["broken"]),
        ({"namespace": "p?y*"}, ["broken"]),
        ({"namespace": "pay", "labels": {"runs": "serverless"}}, ["note"]),
        ({"namespace": "payroll"}, []),
    ],
)
def test_pods_that_a_fargate_profile_takes_cannot_use_an_association(fleet, selector, verdicts):
    with_pod(fleet)
    fleet.eks().create_addon(**ADDON)
    fleet.eks().create_fargate_profile(
        clusterName="prod",
        fargateProfileName="jobs",
        podExecutionRoleArn=fleet.role("fargate"),
        selectors=[{"namespace": "other"}, selector],
    )
    fleet.settle()
    (answer,) = fleet.run("explain", "api", "--json").json["answers"]
    links = [link for link in answer["links"] if link["name"] == "fargate"]
    assert [link["verdict"] for link in links] == verdicts
    warnings = fleet.run("wait", "--role", "api", "--json").json["warnings"]
    assert ["profile jobs" in warning for warning in warnings] == [True] * len(verdicts)


@pytest.mark.parametrize("health", ["DEGRADED", "CREATE_FAILED"])
def test_status_and_explain_agree_on_an_unhealthy_add_on(fleet, health):
    with_pod(fleet)
    fleet.store("agent", clusterSettings=ASKING)
    assert fleet.run("status").code == 0

    unhealthy = fleet.addons_are(health)
    answer = fault(fleet)
    ran = fleet.run("status", "--principal", "api", "--attention", "--json")
    (row,) = ran.json["grants"]
    assert (ran.code, row["state"], row["code"]) == (3, answer["state"], "agent-unhealthy")
    assert fleet.run("status", "--principal", "api").out.startswith("broken ")
    assert setting_states(fleet) == {"blocked"}
    assert [fleet.run("wait", *on).code for on in (["--role=api"], ["--cluster=prod"])] == [0, 3]
    fleet.sandbox.aws.middleware.remove(unhealthy)
    assert (fleet.run("status").code, setting_states(fleet)) == (0, {"active"})
