from datetime import UTC, datetime

import pytest

from eksid_core.model.mappings import AppliedFiles, Mapping, MappingsFile
from eksid_core.model.principals import Identity, is_foreign, parse_principal
from eksid_core.model.selectors import parse_selector
from eksid_core.model.text import Invalid

HOME, OTHER = "111122223333", "444455556666"


@pytest.mark.parametrize(
    "written",
    ["Deploy", f"arn:aws:iam::{HOME}:role/ci/deploy", "arn:aws-cn:iam::{account}:role/DEPLOY"],
)
def test_a_local_role_has_one_key_whatever_its_path_and_case(written):
    assert parse_principal("role", written).key(HOME) == "role/deploy"


def test_another_accounts_role_is_not_taken_for_a_local_one_of_its_name():
    arn = f"arn:aws:iam::{OTHER}:role/Deploy"
    assert parse_principal("role", arn).key(HOME) == arn
    assert is_foreign(arn)


def test_the_account_is_filled_in_and_a_bare_name_has_no_arn():
    written = "arn:aws:iam::{account}:user/staff/dana"
    assert parse_principal("user", written).arn(HOME) == f"arn:aws:iam::{HOME}:user/staff/dana"
    assert parse_principal("user", "dana").arn(HOME) is None


@pytest.mark.parametrize(
    ("written", "advice"),
    [
        (f"arn:aws:iam::{HOME}:user/dana", "Put it under user:"),
        ("apps/api", "without a path"),
        ("x" * 65, "not an IAM role"),
        ("<role-name>", "not an IAM role"),
        (f"arn:aws:sts::{HOME}:assumed-role/deploy/session", "not an IAM role"),
        ("AWSServiceRoleForAmazonEKS", "service-linked"),
    ],
)
def test_what_eks_would_refuse_as_a_role_is_refused(written, advice):
    with pytest.raises(Invalid, match=advice):
        parse_principal("role", written)


def test_guardrails_see_the_path_and_name_without_a_leading_slash():
    arn = f"arn:aws:iam::{HOME}:role/apps/a:b/api"
    assert Identity(arn, "AROA1", datetime(2026, 1, 1, tzinfo=UTC)).path_and_name == "apps/a:b/api"


def test_files_that_spell_a_role_differently_name_the_same_role():
    def file(name, role):
        mapping = Mapping("m", parse_principal("role", role), parse_selector("all"), ())
        return MappingsFile(name, mappings=(mapping,))

    files = file("a", "Deploy"), file("b", f"arn:aws:iam::{HOME}:role/ci/deploy"), file("c", "x")
    assert AppliedFiles(HOME, files).files_naming("role/deploy") == {"a", "b"}


@pytest.mark.parametrize(
    ("accounts", "reached"), [((), [HOME]), ((OTHER,), [OTHER]), (("all",), [HOME, OTHER])]
)
def test_a_file_reaches_the_stacks_account_unless_it_lists_others(accounts, reached):
    file = MappingsFile("a", accounts)
    assert [account for account in (HOME, OTHER) if file.applies_to(account, HOME)] == reached
