"""The sandbox's IAM conditions. `make test-evaluator` compares them with another evaluator's."""

import pytest

from eksid.sandbox import StackError
from eksid.sandbox.stack.policies import Need, admits
from tests.support.fleet import arn

FUNCTION = "arn:aws:lambda:us-east-1:123456789012:function:123456789012:ready"


def holds(operator, wanted, values, **principal):
    statement = {"Effect": "Allow", "Action": "*", "Condition": {operator: {"key": wanted}}}
    need = Need("sts:AssumeRole", arn("api"), {"key": values})
    return admits(statement | (principal or {"Principal": "*"}), arn("caller"), need)


@pytest.mark.parametrize(
    ("operator", "wanted", "values", "expected"),
    [
        ("ArnLike", "arn:aws:lambda:*:123456789012:*:ready", [FUNCTION], True),
        ("ArnLike", "arn:aws:lambda:*:123456789012:ready", [FUNCTION], False),
        ("StringEqualsIfExists", "a", [], True),
        ("StringNotEquals", "a", [], True),
        ("ForAllValues:StringEquals", "a", [], True),
        ("ForAnyValue:StringNotEquals", "a", [], False),
        ("ForAnyValue:StringEqualsIfExists", "a", [], False),
        ("StringEquals", "a", ["a", "b"], False),
    ],
)
def test_a_condition_is_judged_as_in_iam(operator, wanted, values, expected):
    assert holds(operator, wanted, values) is expected


@pytest.mark.parametrize(
    ("operator", "wanted", "principal"),
    [
        ("NumericEquals", "1", {}),
        ("StringEquals", "${aws:username}", {}),
        ("ArnLike", "arn:aws:lambda:*", {}),
        ("StringLike", "*", {"NotPrincipal": {"AWS": arn("other")}}),
    ],
)
def test_what_the_sandbox_cannot_judge_is_refused(operator, wanted, principal):
    with pytest.raises(StackError, match="The sandbox"):
        holds(operator, wanted, [FUNCTION], **principal)
