"""The account that the samples in events/ talk about, set up and read through the AWS APIs."""

import json

from eksid_core.model.settings import Settings
from eksid_core.store.partitions import Store
from eksid_core.store.table import Table
from tests.external.deployed.support import ACCOUNT, REGION, sample
from tests.support.fleet import store_file

CLUSTER = "prod"
ROLE = "payments-api"
ROLE_ARN = f"arn:aws:iam::{ACCOUNT}:role/{ROLE}"
VIEW = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSViewPolicy"

FILE = """\
version: 1
name: platform
clusterSettings:
  - {clusters: env=prod, oidcProvider: true, podIdentityAgent: true}
guardrails:
  - name: payments-team
    roles: ["payments-*"]
    clusters: env=prod
    namespaces: [payments]
    podIdentity: true
    access: [view, edit]
    groups: [deployer]
"""

GRANTED = {
    "associations": {"payments/api": ROLE_ARN},
    "entries": {ROLE_ARN: {VIEW: ["payments"]}},
    "providers": 1,
}
REVOKED = {"associations": {}, "entries": {}, "providers": 1}

SWEPT = {"clusters": [{"account": ACCOUNT, "region": REGION, "name": "prod"}], "failures": []}
REPLIES = {  # the other samples get none
    "on_mapping_change/stream": {"batchItemFailures": []},
    "rbac/observe": {"outcome": "refused", "live": None},  # the sandbox has no Kubernetes API
    "ready/report": {"outcome": "ready"},
    "reconcile/queue": {"batchItemFailures": []},
    "requests/expired": {"outcome": "refused"},
    "sweep/deep": SWEPT | {"depth": "deep"},
    "sweep/routine": SWEPT | {"depth": "routine"},
}


def check_reply(name, reply):
    """Checks a function's reply to a sample, in an account that `set_up` has made."""
    expected = REPLIES.get(name)
    assert (reply and {field: reply[field] for field in expected or reply}) == expected, (
        name,
        reply,
    )


def request(name):
    return sample(name)["detail"]["requestParameters"]


def apply_file(sandbox):
    table = Table(sandbox.client("dynamodb"), sandbox.outputs["TableName"])
    files = Store(table, Settings("aws", ACCOUNT, REGION, (REGION,))).files
    store_file(files, "platform", FILE, "ann")


def create_role(iam, name=ROLE, path="/"):
    trust = request("on_iam_event/CreateRole")["assumeRolePolicyDocument"]
    return iam.create_role(RoleName=name, Path=path, AssumeRolePolicyDocument=trust)["Role"]["Arn"]


def tag_role(iam):
    tags = request("on_iam_event/TagRole")["tags"]
    iam.tag_role(RoleName=ROLE, Tags=[{"Key": tag["key"], "Value": tag["value"]} for tag in tags])


def untag_role(iam):
    iam.untag_role(RoleName=ROLE, TagKeys=request("on_iam_event/UntagRole")["tagKeys"])


def create_cluster(iam, eks, **changes):
    trust = {
        "Version": "2012-10-17",
        "Statement": [
            {
                "Effect": "Allow",
                "Principal": {"Service": "eks.amazonaws.com"},
                "Action": "sts:AssumeRole",
            }
        ],
    }
    iam.create_role(RoleName="eks-cluster", AssumeRolePolicyDocument=json.dumps(trust))
    call = request("on_cluster_event/CreateCluster")
    call["accessConfig"]["bootstrapClusterCreatorAdminPermissions"] = False
    eks.create_cluster(**call | changes)
    eks.get_waiter("cluster_active").wait(name=CLUSTER, WaiterConfig={"Delay": 1})


def set_up(sandbox):
    """The file, the cluster and the tagged role. It does not settle."""
    iam = sandbox.client("iam")
    apply_file(sandbox)
    create_cluster(iam, sandbox.client("eks"))
    create_role(iam)
    tag_role(iam)


def identities(iam, eks):
    """All three kinds of resource, in the form of GRANTED."""
    on = {"clusterName": CLUSTER}
    associations, entries = {}, {}
    try:
        for listed in eks.list_pod_identity_associations(**on)["associations"]:
            found = eks.describe_pod_identity_association(
                **on, associationId=listed["associationId"]
            )["association"]
            associations[f"{found['namespace']}/{found['serviceAccount']}"] = found["roleArn"]
        for arn in eks.list_access_entries(**on)["accessEntries"]:
            policies = eks.list_associated_access_policies(**on, principalArn=arn)
            entries[arn] = {
                policy["policyArn"]: policy["accessScope"]["namespaces"]
                for policy in policies["associatedAccessPolicies"]
            }
    except eks.exceptions.ResourceNotFoundException as error:
        raise AssertionError("a resource went while it was being read") from error
    return {"associations": associations, "entries": entries, "providers": len(providers(iam))}


def providers(iam):
    listed = iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]
    return [provider["Arn"] for provider in listed]
