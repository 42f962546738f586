import json

import pytest

from tests.support.fleet import ACCOUNT, arn

ON = ("--cluster", "us-east-1/prod")


def listing(**roles):
    items = [{"kind": "ServiceAccount", "metadata": {"namespace": "web", "name": "default"}}]
    for name, role in roles.items():
        annotations = {"eks.amazonaws.com/role-arn": role}
        metadata = {"namespace": "web", "name": name, "annotations": annotations}
        items.append({"kind": "ServiceAccount", "metadata": metadata})
    return json.dumps({"kind": "List", "items": items})


def trust(issuer, operator, subject):
    host = issuer.removeprefix("https://")
    statement = {
        "Effect": "Allow",
        "Principal": {"Federated": arn(host, "oidc-provider")},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {operator: {f"{host}:sub": f"system:serviceaccount:{subject}"}},
    }
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


@pytest.mark.parametrize("condition", [("StringEquals", "web:api"), ("StringLike", "web:a*")])
def test_only_annotations_that_the_role_trusts_become_associations(fleet, imported, condition):
    fleet.cluster("prod")
    fleet.cluster("staging")
    fleet.settle()
    role = fleet.role("apps/api", trust(fleet.issuer("prod"), *condition))
    staging = fleet.role("staging", trust(fleet.issuer("staging"), "StringLike", "*"))
    far = arn("far", account="999988887777")
    got = imported(listing(api=role, squatter=role, stray=staging, far=far), *ON)
    assert got.mappings == [
        {"role": role, "clusters": "prod region:us-east-1", "podIdentity": ["web/api"]}
    ]
    foreign, squatter, stray = got.said("refused")
    assert "targetRoleArn" in foreign
    assert "does not trust web/squatter" in squatter
    assert "does not trust web/stray" in stray


def test_offline_the_trust_is_said_to_be_unchecked(imported):
    role = arn("apps/api")
    got = imported(listing(a=role, b=role), "--offline", "--cluster", f"{ACCOUNT}/us-east-1/prod")
    assert got.mappings[0]["podIdentity"] == ["web/a", "web/b"]
    assert any("Not checked" in note and "trust policy" in note for note in got.said("note"))


@pytest.mark.parametrize(
    ("effect", "words"),
    [("Deny", "denies sts:AssumeRoleWithWebIdentity"), ("Allow", "cannot tell")],
)
def test_a_deny_or_a_doubtful_condition_keeps_an_annotation_out(fleet, imported, effect, words):
    fleet.cluster("prod")
    fleet.settle()
    policy = json.loads(trust(fleet.issuer("prod"), "StringEquals", "web:api"))
    (plain,) = policy["Statement"]
    from_vpc = plain | {"Condition": {"StringEquals": {"aws:SourceVpc": "vpc-1"}}}
    policy["Statement"] = [plain, plain | {"Effect": "Deny"}] if effect == "Deny" else [from_vpc]
    got = imported(listing(api=fleet.role("api", json.dumps(policy))), *ON)
    (refusal,) = got.said("refused")
    assert words in refusal


def test_other_irsa_annotations_are_named_as_not_carried_over(imported):
    accounts = json.loads(listing(api=arn("api")))
    accounts["items"][1]["metadata"]["annotations"]["eks.amazonaws.com/audience"] = "vault"
    got = imported(json.dumps(accounts), "--offline", "--cluster", f"{ACCOUNT}/us-east-1/prod")
    assert any("eks.amazonaws.com/audience is not carried" in note for note in got.said("note"))


@pytest.mark.parametrize(
    ("trusted", "registered", "refusal"),
    [
        ("tokens.example", "tokens.example", ""),
        ("sts.amazonaws.com", "tokens.example", "does not trust web/api"),
        ("tokens.example", "sts.amazonaws.com", "with the audience 'tokens.example'"),
    ],
)
def test_an_annotation_is_judged_with_its_audience(fleet, imported, trusted, registered, refusal):
    fleet.cluster("prod")
    fleet.settle()
    issuer = fleet.issuer("prod")
    fleet.iam.create_open_id_connect_provider(Url=issuer, ClientIDList=[registered])
    policy = json.loads(trust(issuer, "StringEquals", "web:api"))
    claim = f"{issuer.removeprefix('https://')}:aud"
    policy["Statement"][0]["Condition"]["StringEquals"][claim] = trusted
    accounts = json.loads(listing(api=fleet.role("api", json.dumps(policy))))
    accounts["items"][1]["metadata"]["annotations"]["eks.amazonaws.com/audience"] = "tokens.example"
    got = imported(json.dumps(accounts), *ON)
    assert [each["podIdentity"] for each in got.mappings] == ([] if refusal else [["web/api"]])
    assert refusal in "".join(got.said("refused"))
