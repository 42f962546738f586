"""Evaluates the templates' policies. What it cannot judge raises `StackError`."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from fnmatch import translate
from functools import cache, lru_cache
from typing import Any

from eksid.sandbox.aws.call import listed
from eksid.sandbox.stack.template import MANAGED_POLICY, ROLE, Resource, StackError, Template, text


@dataclass(frozen=True)
class Need:
    """One permission, with the condition keys that the request carries."""

    action: str
    resource: str
    context: Mapping[str, list[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class Denial:
    """A permission that a role needed and did not have."""

    role: str
    action: str
    resource: str
    context: Mapping[str, list[str]]


@dataclass
class Audit:
    """The permissions that roles used, and those that they were denied."""

    used: set[tuple[str, str]] = field(default_factory=set)
    denied: list[Denial] = field(default_factory=list)


class Role:
    """A role of a template, with its policies' statements."""

    def __init__(
        self, resource: Resource, template: Template, audit: Audit, prefix: str = ""
    ) -> None:
        self.logical_id = prefix + resource.logical_id
        self.name = resource.name
        self.arn = resource.arn
        self._audit = audit
        policies = list(resource.properties.get("Policies", []))
        policies += [
            policy.properties
            for policy in template.of_type("AWS::IAM::Policy", MANAGED_POLICY)
            if self.name in policy.properties.get("Roles", [])
            or policy.arn in resource.properties.get("ManagedPolicyArns", [])
        ]
        self.statements: list[dict[str, Any]] = [
            statement
            for policy in policies
            for statement in listed(policy["PolicyDocument"]["Statement"])
        ]
        self._by_action: dict[str, list[dict[str, Any]]] = {}

    def allows(self, need: Need) -> bool:
        if (statements := self._by_action.get(need.action)) is None:
            statements = [each for each in self.statements if _is_about(each, need.action)]
            self._by_action[need.action] = statements
        return {each["Effect"] for each in statements if _reaches(each, need)} == {"Allow"}

    def use(self, need: Need) -> bool:
        """Returns whether the role has the permission, and notes the answer in the audit."""
        if self.allows(need):
            self._audit.used.add((self.logical_id, need.action))
            return True
        self._audit.denied.append(Denial(self.logical_id, need.action, need.resource, need.context))
        return False


def roles_of(template: Template, audit: Audit, prefix: str = "") -> dict[str, Role]:
    """Returns a template's roles by ARN. In the audit, the prefix tells them from another's."""
    return {role.arn: Role(role, template, audit, prefix) for role in template.of_type(ROLE)}


def holder_of(
    arn: str, attached: Collection[str], templates: list[Template], audit: Audit
) -> Role | None:
    """Returns the rights of a principal that has some of the templates' managed policies, or None.

    In the audit it is named after those policies.
    """
    policies = [
        it for each in templates for it in each.of_type(MANAGED_POLICY) if it.arn in attached
    ]
    if not policies:
        return None
    name = "+".join(each.name for each in policies)
    resource = Resource(
        name, ROLE, name, arn, {"Policies": [it.properties for it in policies]}, False
    )
    return Role(resource, templates[0], audit)


def admits(statements: Any, caller: str, need: Need) -> bool:
    """Returns whether a trust policy or a resource's policy lets the caller in."""
    _, partition, _, _, account, _ = caller.split(":", 5)
    names = {"*", caller, account, f"arn:{partition}:iam::{account}:root"}

    def on_itself(statement: dict[str, Any]) -> dict[str, Any]:
        return statement if "NotResource" in statement else {"Resource": "*"} | statement

    def names_caller(statement: dict[str, Any]) -> bool:
        if (principal := statement.get("Principal")) is None:
            raise StackError("The sandbox knows only statements with a Principal.")
        return principal == "*" or not names.isdisjoint(listed(principal.get("AWS", [])))

    return {"Allow"} == {
        each["Effect"]
        for each in listed(statements or [])
        if names_caller(each) and _applies(on_itself(each), need)
    }


@cache
def _glob(pattern: str) -> re.Pattern[str]:
    return re.compile(translate(pattern.replace("[", "[[]")))  # IAM has no character classes


@lru_cache(maxsize=4096)
def like(value: str, pattern: str) -> bool:
    """Returns whether the value matches a pattern with IAM's wildcards."""
    return bool(_glob(pattern).match(value))


def _arn_like(arn: str, pattern: str) -> bool:
    """Returns whether an ARN matches. IAM compares the six parts one by one."""
    parts, wanted = arn.split(":", 5), pattern.split(":", 5)
    if len(parts) < 6 or len(wanted) < 6:
        raise StackError(f"The sandbox compares only whole ARNs, not {arn} with {pattern}.")
    return all(map(like, parts, wanted))


_OPERATORS: dict[str, Callable[[str, str], bool]] = {
    "ArnEquals": _arn_like,
    "ArnLike": _arn_like,
    "Bool": lambda value, wanted: value.lower() == wanted.lower(),
    "StringEquals": lambda value, wanted: value == wanted,
    "StringEqualsIgnoreCase": lambda value, wanted: value.lower() == wanted.lower(),
    "StringLike": like,
}


def _applies(statement: dict[str, Any], need: Need) -> bool:
    return _is_about(statement, need.action) and _reaches(statement, need)


def _is_about(statement: dict[str, Any], action: str) -> bool:
    return _covers(statement, "Action", lambda each: like(action.lower(), each.lower()))


def _reaches(statement: dict[str, Any], need: Need) -> bool:
    if not _covers(statement, "Resource", lambda each: like(need.resource, each)):
        return False
    context = {key.lower(): values for key, values in need.context.items()}
    return all(
        _holds(operator, context.get(key.lower(), []), [text(each) for each in listed(wanted)])
        for operator, keys in statement.get("Condition", {}).items()
        for key, wanted in keys.items()
    )


def _covers(statement: dict[str, Any], element: str, test: Callable[[str], bool]) -> bool:
    if element in statement:
        return any(map(test, listed(statement[element])))
    return not any(map(test, listed(statement[f"Not{element}"])))


def _holds(operator: str, values: list[str], wanted: list[str]) -> bool:
    quantifier, _, name = operator.rpartition(":")
    if name == "Null":
        return text(not values) in wanted
    negated = "Not" in name
    compare = _OPERATORS.get(name.removesuffix("IfExists").replace("Not", ""))
    if compare is None:
        raise StackError(f"The sandbox does not know the condition operator {operator}.")
    if any("${" in each for each in wanted):
        raise StackError(f"The sandbox does not fill in policy variables, as in {wanted}.")
    if len(values) > 1 and not quantifier:
        return False  # a key with several values matches only under the set operators
    if not (values or quantifier):
        return negated or name.endswith("IfExists")
    verdicts = [any(compare(value, each) for each in wanted) != negated for value in values]
    return all(verdicts) if quantifier == "ForAllValues" else any(verdicts)
