from urllib.parse import quote

from eksid.sandbox.aws import AwsError
from tests.unit.sandbox import aws_support
from tests.unit.sandbox.aws_support import POD_TRUST, TOKEN, policy, refused

cloud = aws_support.cloud


def deny(call, proceed):
    raise AwsError("AccessDeniedException" if call.service == "eks" else "AccessDenied", "no", 403)


def test_eks_events_use_wire_names_and_leave_path_arns_encoded(cloud):
    cloud.cluster()
    role, view = cloud.role("a+b"), policy("View")
    cloud.eks.create_access_entry(clusterName="c", principalArn=role, clientRequestToken=TOKEN)
    detail = cloud.last_call()["detail"]
    assert detail["requestParameters"] == {
        "name": "c",
        "principalArn": role,
        "clientRequestToken": TOKEN,
    }
    assert detail["responseElements"]["accessEntry"]["clusterName"] == "c"
    scope = {"type": "cluster"}
    cloud.eks.associate_access_policy(
        clusterName="c", principalArn=role, policyArn=view, accessScope=scope
    )
    assert cloud.last_call()["detail"]["requestParameters"] == {
        "name": "c",
        "principalArn": quote(role, safe=""),
        "policyArn": view,
        "accessScope": scope,
    }


def test_iam_events_are_lower_camel_in_the_home_region_and_name_the_callers_role(cloud):
    caller = cloud.role("ci", Path="/tools/")
    iam = cloud.client("iam", "eu-west-1", role=caller)
    tags = [{"Key": "K", "Value": "V"}]
    iam.create_role(RoleName="app", AssumeRolePolicyDocument=POD_TRUST, Tags=tags)
    event = cloud.last_call()
    detail = event["detail"]
    assert (event["source"], event["region"]) == ("aws.iam", "us-east-1")
    assert detail["userIdentity"]["sessionContext"]["sessionIssuer"]["arn"] == caller
    assert detail["requestParameters"]["tags"] == [{"key": "K", "value": "V"}]
    assert detail["responseElements"]["role"]["assumeRolePolicyDocument"].startswith("%7B%22")
    iam.delete_role(RoleName="APP")
    detail = cloud.last_call()["detail"]
    assert (detail["requestParameters"], detail["responseElements"]) == ({"roleName": "APP"}, None)


def test_reads_leave_no_event(cloud):
    cloud.iam.list_roles()
    cloud.eks.list_clusters()
    assert cloud.events == []


def test_failed_calls_are_recorded_with_cloudtrails_codes(cloud):
    with refused("NoSuchEntity"):
        cloud.iam.delete_role(RoleName="gone")
    assert cloud.last_call()["detail"]["errorCode"] == "NoSuchEntityException"
    cloud.aws.middleware.append(deny)
    with refused("AccessDenied"):
        cloud.role()
    assert cloud.last_call()["detail"]["requestParameters"] is None
    with refused("AccessDeniedException"):
        cloud.cluster()
    detail = cloud.last_call()["detail"]
    assert (detail["errorCode"], detail["responseElements"]) == ("AccessDenied", {"message": "no"})
    assert detail["requestParameters"]["name"] == "c"
    assert "errorMessage" not in detail


def test_a_write_whose_reply_is_lost_is_recorded_once_as_a_success(cloud):
    def lose_reply(call, proceed):
        proceed()
        raise AwsError("ServiceFailure", "lost", 500)

    cloud.aws.middleware.append(lose_reply)
    with refused("ServiceFailure"):
        cloud.role()
    assert [event["detail"].get("errorCode") for event in cloud.events] == [None]


def test_native_events_follow_the_call_and_the_clock(cloud):
    cloud.aws.create_seconds = 600
    arn = cloud.cluster()["arn"]
    assert cloud.events[0]["detail"]["responseElements"]["cluster"]["status"] == "CREATING"
    assert [event["detail-type"] for event in cloud.events[1:]] == ["EKS Cluster Creation Started"]
    cloud.aws.skip(600)
    assert cloud.events[-1]["detail-type"] == "EKS Cluster Creation Succeeded"
    assert cloud.events[-1]["resources"] == [arn]
