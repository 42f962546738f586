"""Entries that AWS services make, and those that only look like them."""

import json

import pytest
import yaml

from eksid.sandbox.aws.eks import entries
from eksid_core.model.policies import CLUSTER_ADMIN, policy_arn
from tests.flows.revoke.test_foreign import ADMIN, foreign, watch
from tests.support.fleet import trusting

CAPABILITIES, BACKUP = "capabilities.eks.amazonaws.com", "backup.amazonaws.com"
ARGO = ("AmazonEKSArgoCDClusterPolicy", "AmazonEKSArgoCDPolicy")
SERVICES = {
    "argo": (CAPABILITIES, *ARGO),
    "ack": (CAPABILITIES, "AmazonEKSACKPolicy"),
    "kro": (CAPABILITIES, "AmazonEKSKROPolicy"),
    "backup": (BACKUP, "AWSBackupFullAccessPolicyForBackup", "AWSBackupFullAccessPolicyForRestore"),
}


@pytest.fixture
def fleet_removing(prod):
    prod.sandbox.update_stack({"RemoveForeignAccess": "true"})
    prod.role("boss")
    watch(prod, "remove", ADMIN)
    return prod


def make(fleet, role, *policies, cluster="prod", **more):
    fleet.eks().create_access_entry(clusterName=cluster, principalArn=role, **more)
    give(fleet, role, *policies, cluster=cluster)


def give(fleet, role, *policies, cluster="prod"):
    for policy in policies:
        fleet.eks().associate_access_policy(
            clusterName=cluster,
            principalArn=role,
            policyArn=policy_arn(policy, "aws"),
            accessScope={"type": "cluster"},
        )


def owners(fleet, name, *more):
    ways = fleet.run("who", "--json", *more).json["access"]
    return {way["owner"] for way in ways if way["principal"].endswith(f"/{name}")}


def findings(fleet, name):
    found = fleet.run("review", "--json").json["findings"]
    return {
        (each["code"], each["severity"])
        for each in found
        if any(arn.endswith(f"/{name}") for arn in each["principals"])
    }


def imported(fleet):
    document = yaml.safe_load(fleet.run("import", "--live").out) or {}
    return {each["role"].rpartition("/")[2] for each in document.get("mappings") or ()}


def and_also(statement):
    trust = json.loads(trusting(CAPABILITIES))
    trust["Statement"].append({"Effect": "Allow", "Action": "sts:AssumeRole", **statement})
    return json.dumps(trust)


def test_a_services_entry_is_not_removed_imported_or_called_foreign(fleet_removing):
    fleet = fleet_removing
    for name, (service, *policies) in SERVICES.items():
        role = fleet.role(name, trusting(service))
        make(fleet, role)
        fleet.settle()  # the service's second call has yet to come
        give(fleet, role, *policies)
    fleet.settle(), fleet.sweep(deep=True)
    assert fleet.entries("prod").keys() >= SERVICES.keys()
    assert (foreign(fleet), imported(fleet)) == ({}, set())
    for name in SERVICES:
        assert owners(fleet, name) == {"aws"}
        codes = {code for code, _ in findings(fleet, name)}
        assert "service-access" in codes
        assert "foreign-access" not in codes


def test_only_the_node_entries_that_aws_makes_are_a_services(fleet):
    compute = {"enabled": True, "nodePools": ["system"], "nodeRoleArn": fleet.role("auto")}
    fleet.cluster("prod", more={"computeConfig": compute})
    fleet.role("workers"), fleet.node_group("prod", "main")
    fleet.eks().create_fargate_profile(
        clusterName="prod",
        fargateProfileName="main",
        podExecutionRoleArn=fleet.role("pods"),
        selectors=[{"namespace": "pay"}],
    )
    make(fleet, fleet.role("hyperpod", trusting("sagemaker.amazonaws.com")), type="HYPERPOD_LINUX")
    make(fleet, fleet.role("karpenter"), type="EC2_LINUX")
    make(fleet, fleet.role("no-profile"), type="FARGATE_LINUX")
    fleet.settle()
    assert imported(fleet) == {"karpenter", "no-profile"}
    for name in ("auto", "workers", "pods", "hyperpod"):
        assert owners(fleet, name) == {"aws"}
        assert {severity for _, severity in findings(fleet, name)} == {"info"}
    assert owners(fleet, "karpenter") == owners(fleet, "no-profile") == {"other"}


def test_a_service_linked_role_is_known_without_its_path(fleet_removing):
    fleet = fleet_removing
    role = fleet.iam.create_service_linked_role(AWSServiceName="eks.amazonaws.com")["Role"]
    name = role["RoleName"]
    with pytest.MonkeyPatch.context() as patch:  # only AWS can make such an entry
        patch.setattr(entries.Context, "visible_principal", lambda *_: role)
        make(fleet, fleet.arn(name), "AmazonEMRJobPolicy")
    fleet.settle()
    assert name in fleet.entries("prod")
    assert (foreign(fleet), imported(fleet), findings(fleet, name)) == ({}, set(), set())
    assert owners(fleet, name) == {"aws"}


@pytest.mark.parametrize(
    ("trust", "policies"),
    [
        (and_also({"Principal": {"AWS": "arn:aws:iam::123456789012:root"}}), ARGO),
        (and_also({"Principal": {"Service": "ec2.amazonaws.com"}}), ARGO),
        (and_also({"Principal": {"Service": CAPABILITIES, "AWS": "*"}}), ()),
        (trusting(), (CLUSTER_ADMIN, *ARGO)),
        (trusting(BACKUP), ARGO),
        (trusting(CAPABILITIES), (CLUSTER_ADMIN,)),
    ],
    ids=["people too", "instances too", "anyone", "only the policy", "mixed", "only the trust"],
)
def test_an_entry_that_only_looks_like_a_services_is_foreign(fleet_removing, trust, policies):
    fleet = fleet_removing
    make(fleet, fleet.role("sly", trust), *policies)
    assert owners(fleet, "sly") == {"other"}
    assert {code for code, _ in findings(fleet, "sly")} & {"foreign-access", "administrator"}
    fleet.settle()
    assert "sly" not in fleet.entries("prod")


@pytest.mark.parametrize(
    ("policies", "more", "finding"),
    [
        ((CLUSTER_ADMIN,), {}, ("administrator", "high")),
        ((), {"kubernetesGroups": ["admins"]}, ("foreign-access", "medium")),
        ((), {"username": "alice"}, ("foreign-access", "medium")),
    ],
)
def test_what_is_added_to_a_services_entry_is_reported(fleet_removing, policies, more, finding):
    fleet = fleet_removing
    make(fleet, fleet.role("argo", trusting(CAPABILITIES)), *ARGO, *policies, **more)
    fleet.settle()
    assert "argo" in fleet.entries("prod")
    assert foreign(fleet) == {"argo": ("conflict", "foreign")}
    assert fleet.metric("ForeignAccess")[-1] == 1
    assert (owners(fleet, "argo"), imported(fleet)) == ({"aws", "other"}, set())
    assert finding in findings(fleet, "argo")

    watch(fleet, "remove", ADMIN, allowForeign=["role/argo"])
    assert foreign(fleet) == {}


def test_the_entry_goes_once_others_can_assume_its_role(fleet_removing):
    fleet = fleet_removing
    make(fleet, fleet.role("argo", trusting(CAPABILITIES)), *ARGO)
    fleet.settle()
    wider = and_also({"Principal": {"AWS": "*"}})
    fleet.iam.update_assume_role_policy(RoleName="argo", PolicyDocument=wider)
    assert owners(fleet, "argo") == {"other"}
    fleet.settle(), fleet.sweep(deep=True), fleet.sweep()
    assert "argo" not in fleet.entries("prod")


def test_the_entry_stays_while_its_role_cannot_be_read(fleet_removing):
    fleet = fleet_removing
    role = fleet.role("argo", trusting(CAPABILITIES))
    fleet.settle()
    with fleet.failing("iam:GetRole", "AccessDenied"):
        make(fleet, role, *ARGO)
        fleet.settle()
    assert "argo" in fleet.entries("prod")


def test_revoking_a_services_role_with_foreign_removes_its_entry(prod):
    make(prod, prod.role("argo", trusting(CAPABILITIES)), *ARGO)
    prod.settle()
    prod.run("revoke", "role/argo", "--foreign", "--reason", "Leaked", "--yes")
    prod.settle()
    assert "argo" not in prod.entries("prod")
