"""Who gets a service account."""

import json

import pytest

from tests.support.fleet import arn, mapping, trusting


@pytest.fixture(autouse=True)
def prod(memory):
    memory.cluster("prod")
    memory.allow_everything()


def test_a_file_beats_a_tag_and_the_tag_gets_it_back(memory):
    memory.role("tagged", clusters="all", pod_identity="pay/api")
    memory.role("filed")
    memory.settle()
    memory.apply(mappings=[mapping("filed", podIdentity="pay/api")])
    assert memory.associations("prod") == {"pay/api": "filed"}
    assert memory.verdicts(source="tags") == {("conflict", "outranked")}
    assert "a file beats a tag" in memory.grant(source="tags").reason.text

    memory.apply(mappings=[mapping("filed", podIdentity="pay/other")])
    assert memory.associations("prod") == {"pay/api": "tagged", "pay/other": "filed"}


@pytest.mark.parametrize(
    "trust", [trusting(actions=["sts:AssumeRole"]), trusting("ec2.amazonaws.com")]
)
def test_a_role_without_the_trust_is_blocked_until_the_printed_statement_is_added(memory, trust):
    memory.role("api", trust, clusters="all", pod_identity="pay/api")
    memory.settle()
    assert memory.writes() == []
    statement = json.loads(str(memory.grant(state="blocked").reason).partition("statement: ")[2])
    memory.edit_role("api", trust=json.dumps({"Version": "2012-10-17", "Statement": [statement]}))
    memory.settle()
    assert memory.verdicts() == {("active", "")}
    assert memory.associations("prod") == {"pay/api": "api"}


def test_only_a_passable_role_gets_an_association(memory):
    memory.configure(passable_roles=(arn("apps/*"),))
    memory.role("apps/api", clusters="all", pod_identity="pay/api")
    memory.role("admin", clusters="all", pod_identity="pay/admin")
    memory.settle()
    assert memory.associations("prod") == {"pay/api": "apps/api"}
    assert memory.verdicts(subject="pay/admin") == {("blocked", "not-passable")}


def test_another_accounts_role_is_invalid_and_points_to_a_target_role(memory):
    foreign = arn("warehouse", account="444455556666")
    memory.apply(mappings=[mapping(foreign, name="m", podIdentity="pay/api")])
    assert (memory.verdicts(), memory.writes()) == ({("invalid", "foreign-role")}, [])
    assert "targetRoleArn" in memory.grant().reason.fix


def test_renaming_a_blocked_mapping_keeps_its_association(memory):
    memory.role("api")
    memory.apply(mappings=[mapping("api", name="old", podIdentity="pay/api")])
    memory.edit_role("api", trust=trusting("ec2.amazonaws.com"))
    memory.settle()
    memory.apply(mappings=[mapping("api", name="new", podIdentity="pay/api")])
    assert memory.grant(source="file/platform/new").state == "blocked"
    assert memory.associations("prod") == {"pay/api": "api"}
