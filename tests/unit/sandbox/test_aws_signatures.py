"""STS checks a presigned GetCallerIdentity, which is how eksid learns who calls it."""

from urllib.parse import parse_qsl, urlsplit
from xml.etree.ElementTree import fromstring

import pytest
import urllib3
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from tests.unit.sandbox import aws_support
from tests.unit.sandbox.aws_support import ACCOUNT, REGION

cloud = aws_support.cloud

HEADERS = {"x-purpose": "one thing"}
MISMATCH, INVALID = "SignatureDoesNotMatch", "InvalidClientTokenId"


def presigned(cloud, *keys):
    url = f"{cloud.server.url}/?Action=GetCallerIdentity&Version=2011-06-15"
    request = AWSRequest("GET", url, HEADERS)
    SigV4QueryAuth(Credentials(*keys), "sts", REGION, expires=60).add_auth(request)
    return dict(parse_qsl(urlsplit(request.url).query))


def answer(cloud, query, headers=HEADERS, field="UserId"):
    reply = urllib3.request("GET", f"{cloud.server.url}/", fields=query, headers=headers)
    return fromstring(reply.data).findtext(f".//{{*}}{field if reply.status == 200 else 'Code'}")


@pytest.fixture
def session(cloud):
    return list(cloud.aws.credentials(cloud.role("ci", Path="/teams/"), "run").values())


def test_the_answer_has_the_roles_id_and_not_its_path(cloud, session):
    query, role = presigned(cloud, *session), cloud.iam.get_role(RoleName="ci")["Role"]
    assert answer(cloud, query) == f"{role['RoleId']}:run"
    assert answer(cloud, query, field="Arn") == f"arn:aws:sts::{ACCOUNT}:assumed-role/ci/run"


def test_any_change_to_what_was_signed_is_refused(cloud, session):
    query, (key, secret, token) = presigned(cloud, *session), session
    other_key, _, other_token = cloud.aws.credentials(cloud.role("other")).values()
    as_other = {
        "X-Amz-Credential": query["X-Amz-Credential"].replace(key, other_key),
        "X-Amz-Security-Token": other_token,
    }
    for change in (
        {"X-Amz-Signature": "0" * 64},
        {"X-Amz-Expires": "61"},
        {"X-Amz-SignedHeaders": "host"},
        {"More": "1"},
        as_other,
    ):
        assert answer(cloud, query | change) == MISMATCH, change
    for headers in ({}, {"x-purpose": "another"}, HEADERS | {"Host": "sts.example"}):
        assert answer(cloud, query, headers) == MISMATCH, headers
    assert answer(cloud, presigned(cloud, key, "a guess", token)) == MISMATCH
    for keys in ((key, secret), (key, secret, other_token), ("unknown", secret)):
        assert answer(cloud, presigned(cloud, *keys)) == INVALID
    del query["X-Amz-Signature"]
    assert answer(cloud, query) == "IncompleteSignature"


@pytest.mark.parametrize(("minutes", "works"), [(14, True), (16, False), (-14, True), (-16, False)])
def test_a_signature_lasts_15_minutes_whatever_it_says(
    cloud, session, minutes_pass, minutes, works
):
    query = presigned(cloud, *session)
    minutes_pass(minutes)
    assert answer(cloud, query).endswith(":run" if works else MISMATCH)


def test_a_deleted_roles_sessions_end_and_a_namesake_does_not_revive_them(cloud, session):
    query = presigned(cloud, *session)
    old_id = answer(cloud, query)
    cloud.iam.delete_role(RoleName="ci")
    assert answer(cloud, query) == INVALID
    again = cloud.aws.credentials(cloud.role("ci", Path="/teams/"), "run")
    assert answer(cloud, query) == INVALID
    assert answer(cloud, presigned(cloud, *again.values())) not in (old_id, INVALID, MISMATCH)


def test_a_user_signs_with_its_own_key_and_no_token(cloud):
    user = cloud.iam.create_user(UserName="ana", Path="/people/")["User"]
    key = cloud.iam.create_access_key(UserName="ana")["AccessKey"]
    query = presigned(cloud, key["AccessKeyId"], key["SecretAccessKey"])
    assert answer(cloud, query) == user["UserId"]
    assert answer(cloud, query, field="Arn") == user["Arn"]
