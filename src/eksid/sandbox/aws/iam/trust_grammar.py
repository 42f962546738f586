"""Checks a trust policy's grammar. moto's own check refuses several forms that IAM takes."""

import json

from moto.iam.policy_validation import BaseIAMPolicyValidator

from eksid.sandbox.aws.call import AwsError, Json, listed

_GITHUB = "token.actions.githubusercontent.com"


class _Validator(BaseIAMPolicyValidator):
    def _validate_version(self) -> None:
        """Accepts any known version, since only permission policies need 2012-10-17."""


def check(document: str) -> None:
    """Raises IAM's error if it would refuse the trust policy."""
    try:
        # IAM reads a number in a condition as its text.
        policy = json.loads(document, parse_int=str, parse_float=str)
    except ValueError:
        raise _malformed("This policy contains invalid Json") from None
    _Validator(json.dumps(policy)).validate()
    for statement in listed(policy["Statement"]):
        if not statement.get("Principal"):
            raise _malformed("Missing required field Principal")
        if statement.keys() & {"Resource", "NotResource"}:
            raise _malformed("Has prohibited field Resource")
        for action in listed(statement.get("Action", [])):
            if action != "*" and not action.lower().startswith("sts:"):
                raise _malformed("AssumeRole policy may only specify STS AssumeRole actions.")
        if _admits_all_of_github(statement):
            raise _malformed(
                f"Trust policy with trusted principal {_GITHUB} must evaluate {_GITHUB}:sub or "
                f"{_GITHUB}:job_workflow_ref which is not scoped to all."
            )


def _admits_all_of_github(statement: Json) -> bool:
    """Returns whether the statement trusts every GitHub repository.

    Older roles keep such a statement, but IAM refuses it in an edit.
    """
    if statement["Effect"] != "Allow" or f"/{_GITHUB}" not in json.dumps(statement["Principal"]):
        return False
    return not any(
        str(value).strip("*?")
        for tests in statement.get("Condition", {}).values()
        for key, values in tests.items()
        if key.startswith(_GITHUB) and key.endswith((":sub", ":job_workflow_ref"))
        for value in listed(values)
    )


def _malformed(message: str) -> AwsError:
    return AwsError("MalformedPolicyDocument", message)
