"""The release, deployed by `sam deploy`, each function running under its own role."""

import json

import pytest
from botocore.exceptions import ClientError

from tests.external.deployed import story, support
from tests.external.deployed.ministack import deployed
from tests.external.deployed.steps import (
    apply_file,
    ask_for_everything,
    becomes,
    grants,
    identities,
    is_idle,
)
from tests.external.deployed.story import CLUSTER, GRANTED, REVOKED, ROLE, ROLE_ARN, VIEW
from tests.external.deployed.support import ACCOUNT, eventually, sample
from tests.support import issuers
from tests.support.keys import key, public


@pytest.fixture
def stack(request, tmp_path):
    with deployed(tmp_path, **getattr(request, "param", {})) as stack:
        yield stack
        print(*stack.denials(), f"MiniStack's log: {stack.log}", sep="\n")  # shown on failure


def test_all_three_resources_come_and_go(stack):
    iam, eks = stack.client("iam"), stack.client("eks")
    ask_for_everything(stack)
    becomes(stack, GRANTED)
    issuer = eks.describe_cluster(name=CLUSTER)["cluster"]["identity"]["oidc"]["issuer"]
    [provider] = story.providers(iam)
    assert provider.endswith(issuer.removeprefix("https:/"))
    assert eks.list_addons(clusterName=CLUSTER)["addons"] == ["eks-pod-identity-agent"]

    eks.delete_access_entry(clusterName=CLUSTER, principalArn=ROLE_ARN)
    stack.deliver(sample("on_cluster_event/DeleteAccessEntry"))
    becomes(stack, GRANTED)

    # From here on only the table's stream can carry a change to the cluster.
    changes = {"eksid/access": "edit@payments", "eksid/groups": "deployer"}
    iam.tag_role(RoleName=ROLE, Tags=[{"Key": k, "Value": v} for k, v in changes.items()])
    stack.deliver(sample("on_iam_event/TagRole"))
    edit = VIEW.replace("View", "Edit")
    becomes(stack, {**GRANTED, "entries": {ROLE_ARN: {edit: ["payments"]}}})

    def has_the_group():
        entry = eks.describe_access_entry(clusterName=CLUSTER, principalArn=ROLE_ARN)
        assert entry["accessEntry"]["kubernetesGroups"] == ["deployer"]

    eventually(has_the_group)

    iam.untag_role(RoleName=ROLE, TagKeys=["eksid/groups"])
    story.untag_role(iam)
    stack.deliver(sample("on_iam_event/UntagRole"))
    becomes(stack, REVOKED)

    # A missing cluster gets a second look, so this also takes a job's postponement and return.
    eks.delete_cluster(name=CLUSTER)
    stack.deliver(sample("on_cluster_event/ClusterDeletionSucceeded"))

    def has_no_provider():
        assert story.providers(iam) == [], stack.function_logs()

    eventually(has_no_provider)
    assert stack.denials() == []


def test_sweeps_alone_grant_and_repair(stack):
    iam, eks = stack.client("iam"), stack.client("eks")
    apply_file(stack)
    story.create_role(iam)
    story.tag_role(iam)
    story.create_cluster(iam, eks)
    stack.schedule("RoutineSweep")
    becomes(stack, GRANTED)

    [association] = eks.list_pod_identity_associations(clusterName=CLUSTER)["associations"]
    eks.update_pod_identity_association(
        clusterName=CLUSTER,
        associationId=association["associationId"],
        roleArn=story.create_role(iam, "reports"),
    )
    stack.schedule("ExpirySweep")
    stack.schedule("DeepSweep")
    becomes(stack, GRANTED)
    assert stack.denials() == []


@pytest.mark.parametrize("stack", [{"Mode": "report"}], indirect=True)
def test_report_mode_records_grants_and_writes_nothing_until_it_is_enforced(stack):
    ask_for_everything(stack)

    def recorded():
        assert len([grant for grant in grants(stack) if grant["cluster"] == CLUSTER]) >= 3

    eventually(recorded)
    assert identities(stack) == {"associations": {}, "entries": {}, "providers": 0}
    assert stack.denials() == []
    with pytest.raises(ClientError, match="AccessDenied"):
        with_policy_of(stack, "ReconcileRole")("eks").create_access_entry(
            clusterName=CLUSTER, principalArn=ROLE_ARN
        )

    stack.deploy(Mode="enforce")
    stack.schedule("DeepSweep")
    becomes(stack, GRANTED)


def test_deleting_the_stack_removes_no_access_and_a_new_one_takes_over_the_table(stack):
    ask_for_everything(stack)
    becomes(stack, GRANTED)
    table = stack.client("dynamodb").describe_table(TableName=stack.resource("Table"))["Table"]

    # A worker that is cut off keeps its lease, and the cluster then waits for a sweep.
    eventually(lambda: is_idle(stack))
    stack.delete()
    assert identities(stack) == GRANTED

    stack.deploy(ExistingTable=table["TableName"], ExistingTableStreamArn=table["LatestStreamArn"])
    story.untag_role(stack.client("iam"))
    stack.deliver(sample("on_iam_event/UntagRole"))
    becomes(stack, REVOKED)


@pytest.mark.parametrize(
    "stack", [issuers.ON, issuers.ON | {"IssuerHosting": "cloudfront"}], indirect=True
)
def test_a_self_managed_clusters_documents_provider_and_trust_come_and_go(stack):
    iam, s3, bucket = stack.client("iam"), stack.client("s3"), stack.resource("IssuerDocuments")
    iam.create_role(RoleName="api", Path="/apps/", AssumeRolePolicyDocument=issuers.THEIRS)

    def apply(**fields):
        path = stack.log.with_name("eksid.json")
        path.write_text(json.dumps({"version": 1, "name": "lab", **fields}))
        stack.eksid("apply", path, "--yes")

    def has(documents, providers, statements):
        listed = s3.list_objects_v2(Bucket=bucket).get("Contents", ())
        assert [each["Key"] for each in listed] == documents, stack.function_logs()
        assert story.providers(iam) == providers, stack.function_logs()
        found = [each["Condition"] for each in issuers.irsa_statements(iam)]
        assert found == [each["Condition"] for each in statements], stack.function_logs()

    apply(**issuers.declaring(public(key())))
    told = json.loads(stack.eksid("issuer", "lab", "--service-account", "pay/api", "--json"))
    documents = [issuers.DISCOVERY, issuers.KEYS]
    eventually(lambda: has(documents, [told["providerArn"]], told["trustPolicy"]["Statement"]))
    assert json.loads(issuers.objects(s3, bucket)[issuers.DISCOVERY])["issuer"] == told["issuer"]

    apply()
    eventually(lambda: has([], [], []))
    assert stack.denials() == []


def with_policy_of(stack, logical_id):
    """Clients under a copy of a function's policy, since only Lambda may assume its role."""
    iam = stack.client("iam")
    deployed_policy = iam.get_role_policy(RoleName=stack.resource(logical_id), PolicyName="eksid")
    trust = {"Effect": "Allow", "Principal": {"AWS": ACCOUNT}, "Action": "sts:AssumeRole"}
    role = iam.create_role(
        RoleName=f"like-{logical_id}",
        AssumeRolePolicyDocument=json.dumps({"Version": "2012-10-17", "Statement": [trust]}),
    )["Role"]
    iam.put_role_policy(
        RoleName=role["RoleName"],
        PolicyName="copy",
        PolicyDocument=json.dumps(deployed_policy["PolicyDocument"]),
    )
    keys = stack.client("sts").assume_role(RoleArn=role["Arn"], RoleSessionName="test")
    keys = [keys["Credentials"][key] for key in ("AccessKeyId", "SecretAccessKey", "SessionToken")]
    return lambda service: support.client(service, stack.endpoint, *keys)


@pytest.mark.parametrize(
    "stack", [{"PassableRoles": f"arn:aws:iam::{ACCOUNT}:role/payments-*"}], indirect=True
)
def test_iam_refuses_what_the_template_does_not_allow(stack):
    iam = stack.client("iam")
    story.create_role(iam)
    story.create_cluster(iam, stack.client("eks"))
    writer = with_policy_of(stack, "ReconcileRole")
    association = {"clusterName": CLUSTER, "namespace": "payments", "serviceAccount": "api"}

    def refused():
        return pytest.raises(ClientError, match="AccessDenied")

    with refused():
        writer("eks").create_pod_identity_association(
            **association, roleArn=story.create_role(iam, "admin")
        )
    with refused():
        writer("eks").delete_cluster(name=CLUSTER)
    with refused():
        writer("iam").create_open_id_connect_provider(Url="https://issuer.example")
    with refused():
        writer("dynamodb").put_item(
            TableName=stack.resource("Table"), Item={"pk": {"S": "input#files#"}, "sk": {"S": "x"}}
        )
    writer("eks").create_pod_identity_association(**association, roleArn=ROLE_ARN)
    assert identities(stack)["associations"] == GRANTED["associations"]

    # The functions themselves are held to their roles too.
    iam.delete_role_policy(RoleName=stack.resource("OnIamEventRole"), PolicyName="eksid")
    with pytest.raises(AssertionError, match=r"AccessDenied|not authorized"):
        stack.deliver(sample("on_iam_event/TagRole"))
