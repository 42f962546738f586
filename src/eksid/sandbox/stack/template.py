"""Turns a template and its parameters into plain values: no conditions, no intrinsic functions."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any

import yaml

from eksid.sandbox.aws.call import listed


class StackError(ValueError):
    """The template or its parameters would not deploy."""


@dataclass(frozen=True)
class Place:
    """Where a stack is deployed."""

    name: str
    account: str
    region: str
    endpoint: str
    partition: str = "aws"
    # Stands in for CloudFormation's random suffix, so a reinstall misses what was retained.
    suffix: str = ""

    def arn(self, service: str, resource: str) -> str:
        region = "" if service == "iam" else self.region
        return f"arn:{self.partition}:{service}:{region}:{self.account}:{resource}"


@dataclass(frozen=True)
class Resource:
    """One resource of a template, with its properties resolved."""

    logical_id: str
    type: str
    name: str
    arn: str
    properties: dict[str, Any]
    retained: bool


@dataclass(frozen=True)
class Template:
    """A template as deployed in one place, with its parameters and outputs."""

    place: Place
    directory: Path
    parameters: dict[str, str]
    resources: dict[str, Resource]
    outputs: dict[str, str]

    def of_type(self, *types: str) -> list[Resource]:
        return [resource for resource in self.resources.values() if resource.type in types]


ALIAS = "AWS::Lambda::Alias"
FUNCTION = "AWS::Serverless::Function"
INLINE_FUNCTION = "AWS::Lambda::Function"
MANAGED_POLICY = "AWS::IAM::ManagedPolicy"
QUEUE = "AWS::SQS::Queue"
ROLE = "AWS::IAM::Role"
RULE = "AWS::Events::Rule"
TABLE = "AWS::DynamoDB::Table"
STREAM_LABEL = "2020-01-01T00:00:00.000"

# For each type: the property that names it, its service, and its part of the ARN.
_NAMING = {
    FUNCTION: ("FunctionName", "lambda", "function:{name}"),
    INLINE_FUNCTION: ("FunctionName", "lambda", "function:{name}"),
    QUEUE: ("QueueName", "sqs", "{name}"),
    ROLE: ("RoleName", "iam", "role{path}{name}"),
    TABLE: ("TableName", "dynamodb", "table/{name}"),
    RULE: ("Name", "events", "rule/{name}"),
    MANAGED_POLICY: ("ManagedPolicyName", "iam", "policy{path}{name}"),
    "AWS::Logs::LogGroup": ("LogGroupName", "logs", "log-group:{name}:*"),
    "AWS::S3::Bucket": ("BucketName", "s3", "{name}"),
    "AWS::SNS::Topic": ("TopicName", "sns", "{name}"),
}
_REF_IS_ARN = {ALIAS, MANAGED_POLICY, "AWS::SNS::Topic", "AWS::Serverless::LayerVersion"}
_NO_VALUE = object()


def default_template() -> Path:
    """Returns the path of template.yaml: the wheel's copy, or else the checkout's."""
    sandbox = Path(__file__).resolve().parents[1]
    bundled = sandbox / "bundled" / "template.yaml"
    return bundled if bundled.exists() else sandbox.parents[2] / "template.yaml"


def resolve(path: Path, place: Place, parameters: Mapping[str, str]) -> Template:
    """Reads a template file, and resolves it for a place and parameters."""
    return resolve_source(read(path), path.parent, place, parameters)


def resolve_source(
    source: dict[str, Any], directory: Path, place: Place, parameters: Mapping[str, str]
) -> Template:
    """Resolves a parsed template. Raises `StackError` if the parameters break its rules."""
    values = _check_parameters(source.get("Parameters", {}), parameters)
    resolver = _Resolver(source, place, values)
    if problems := resolver.broken_rules():
        raise StackError("\n".join(problems))
    return Template(
        place=place,
        directory=directory,
        parameters=values,
        resources={
            logical_id: resolver.resource(logical_id)
            for logical_id, body in source["Resources"].items()
            if resolver.exists(body)
        },
        outputs={
            key: text(resolver.value(body["Value"]))
            for key, body in source.get("Outputs", {}).items()
            if resolver.exists(body)
        },
    )


def read(path: Path) -> dict[str, Any]:
    """Returns the parsed template in a file."""
    return parse(path.read_text(encoding="utf-8"))


def text(value: object) -> str:
    """Returns a scalar as the text that CloudFormation passes on."""
    return str(value).lower() if isinstance(value, bool) else str(value)


class _Loader(yaml.CSafeLoader):
    pass


def _short_form(loader: _Loader, tag: str, node: yaml.Node) -> dict[str, Any]:
    value: Any
    if isinstance(node, yaml.SequenceNode):
        value = loader.construct_sequence(node, deep=True)
    elif isinstance(node, yaml.MappingNode):
        value = loader.construct_mapping(node, deep=True)
    else:
        value = node.value
    return {tag if tag in ("Ref", "Condition") else f"Fn::{tag}": value}


_Loader.add_multi_constructor("!", _short_form)


@cache
def parse(source: str) -> dict[str, Any]:
    """Parses a template's YAML, with CloudFormation's tags."""
    return dict(yaml.load(source, _Loader))


def _check_parameters(declared: dict[str, Any], given: Mapping[str, str]) -> dict[str, str]:
    problems = []
    for name in given:
        if name not in declared:
            nearest = get_close_matches(name, declared, n=1)
            hint = f"Did you mean {nearest[0]}?" if nearest else f"It has {', '.join(declared)}."
            problems.append(f"The stack has no parameter {name}. {hint}")
    values = {}
    for name, rules in declared.items():
        if name not in given and "Default" not in rules:
            problems.append(f"Parameter {name} needs a value.")
            continue
        values[name] = text(given.get(name, rules.get("Default")))
        for item in listed(_typed(rules, values[name])):
            if broken := _broken_rule(rules, item):
                broken = rules.get("ConstraintDescription", broken)
                problems.append(f"Parameter {name} cannot be {item!r}: it {broken}.")
    if problems:
        raise StackError("\n".join(problems))
    return values


def _typed(rules: dict[str, Any], value: str) -> str | list[str]:
    return [item.strip() for item in value.split(",")] if "List" in rules["Type"] else value


def _broken_rule(rules: dict[str, Any], value: str) -> str | None:
    allowed = [text(choice) for choice in rules.get("AllowedValues", [])]
    if allowed and value not in allowed:
        return f"must be one of {', '.join(allowed)}"
    if not re.fullmatch(rules.get("AllowedPattern", "(?s).*"), value):
        return f"must match {rules['AllowedPattern']}"
    size: float = len(value)
    measure, unit = "Length", " characters long"
    if "Number" in rules["Type"]:
        if not re.fullmatch(r"-?\d+(\.\d+)?", value):
            return "must be a number"
        size, measure, unit = float(value), "Value", ""
    if size < float(rules.get(f"Min{measure}", size)):
        return f"must be at least {rules[f'Min{measure}']}{unit}"
    if size > float(rules.get(f"Max{measure}", size)):
        return f"must be at most {rules[f'Max{measure}']}{unit}"
    return None


def _with_globals(shared: Any, own: Any) -> Any:
    """Applies SAM's Globals: maps merge, lists join, and a resource's own scalar wins."""
    if isinstance(shared, dict) and isinstance(own, dict):
        return shared | {key: _with_globals(shared.get(key), value) for key, value in own.items()}
    if isinstance(shared, list) and isinstance(own, list):
        return shared + own
    return own


class _Resolver:
    def __init__(self, source: dict[str, Any], place: Place, parameters: dict[str, str]) -> None:
        self._source = source
        self._place = place
        self._variables: dict[str, Any] = {
            "AWS::AccountId": place.account,
            "AWS::NoValue": _NO_VALUE,
            "AWS::Partition": place.partition,
            "AWS::Region": place.region,
            "AWS::StackId": stack_id(place),
            "AWS::StackName": place.name,
            "AWS::URLSuffix": "amazonaws.com",
        } | {name: _typed(source["Parameters"][name], value) for name, value in parameters.items()}
        self._functions: dict[str, Callable[[Any], Any]] = {
            "Ref": self._ref,
            "Condition": self._condition,
            "Fn::And": all,
            "Fn::Or": any,
            "Fn::Not": lambda args: not args[0],
            "Fn::Contains": lambda args: args[1] in args[0],
            "Fn::Equals": lambda args: text(args[0]) == text(args[1]),
            "Fn::FindInMap": lambda args: source["Mappings"][args[0]][args[1]][args[2]],
            "Fn::GetAtt": self._attribute,
            "Fn::Join": lambda args: args[0].join(map(text, args[1])),
            "Fn::Select": lambda args: args[1][int(args[0])],
            "Fn::Split": lambda args: args[1].split(args[0]),
            "Fn::Sub": self._substitute,
        }

    def broken_rules(self) -> list[str]:
        return [
            each["AssertDescription"]
            for rule in self._source.get("Rules", {}).values()
            if self.value(rule.get("RuleCondition", True))
            for each in rule["Assertions"]
            if not self.value(each["Assert"])
        ]

    def exists(self, body: dict[str, Any]) -> bool:
        return "Condition" not in body or self._condition(body["Condition"])

    def resource(self, logical_id: str) -> Resource:
        body = self._body(logical_id)
        properties = self.value(body.get("Properties", {}))
        if body["Type"] == FUNCTION:
            shared = self.value(self._source.get("Globals", {}).get("Function", {}))
            properties = _with_globals(shared, properties)
        name, arn = self._identity(logical_id)
        retained = self.value(body.get("DeletionPolicy", "Delete")).startswith("Retain")
        return Resource(logical_id, body["Type"], name, arn, properties, retained)

    def value(self, node: Any) -> Any:
        if isinstance(node, list):
            return [item for item in map(self.value, node) if item is not _NO_VALUE]
        if not isinstance(node, dict):
            return node
        if len(node) == 1:
            [(key, argument)] = node.items()
            if key == "Fn::If":  # the other branch may name a resource that does not exist
                return self.value(argument[1 if self._condition(argument[0]) else 2])
            if key in self._functions:
                return self._functions[key](self.value(argument))
            if key.startswith("Fn::"):
                raise StackError(f"The sandbox does not know the function {key}.")
        values = {key: self.value(item) for key, item in node.items()}
        return {key: item for key, item in values.items() if item is not _NO_VALUE}

    def _condition(self, name: str) -> bool:
        if name not in self._source.get("Conditions", {}):
            raise StackError(f"The template has no condition {name}.")
        return bool(self.value(self._source["Conditions"][name]))

    def _body(self, logical_id: str) -> dict[str, Any]:
        body: dict[str, Any] | None = self._source["Resources"].get(logical_id)
        if body is None or not self.exists(body):
            raise StackError(f"The template refers to {logical_id}, which it does not create.")
        return body

    def _identity(self, logical_id: str) -> tuple[str, str]:
        body, place = self._body(logical_id), self._place
        properties = body.get("Properties", {})
        generic = ("Name", body["Type"].split("::")[1].lower(), "{name}")
        named_by, service, pattern = _NAMING.get(body["Type"], generic)
        name = self.value(properties.get(named_by, _NO_VALUE))
        if name is _NO_VALUE:
            name = f"{place.name}-{logical_id}{place.suffix}"
        if service == "s3":
            return name.lower(), f"arn:{place.partition}:s3:::{name.lower()}"
        if body["Type"] == ALIAS:
            function = self.value(properties["FunctionName"])
            return name, place.arn("lambda", f"function:{function}:{name}")
        path = self.value({"Path": properties.get("Path", "/")}).get("Path", "/")
        return name, place.arn(service, pattern.format(name=name, path=path))

    def _ref(self, target: str) -> Any:
        if target in self._variables:
            return self._variables[target]
        kind = self._body(target)["Type"]
        name, arn = self._identity(target)
        if kind == QUEUE:
            return f"{self._place.endpoint}/{self._place.account}/{name}"
        return arn if kind in _REF_IS_ARN else name

    def _attribute(self, argument: str | list[str]) -> Any:
        target, attribute = argument.split(".", 1) if isinstance(argument, str) else argument
        name, arn = self._identity(target)
        if attribute == "StreamArn":
            return f"{arn}/stream/{STREAM_LABEL}"
        if attribute == "QueueUrl":
            return self._ref(target)
        if attribute == "RegionalDomainName":
            return f"{name}.s3.{self._place.region}.amazonaws.com"
        if attribute == "DomainName" and ":cloudfront:" in arn:
            return f"d{sha256(arn.encode()).hexdigest()[:13]}.cloudfront.net"
        return arn if attribute.endswith("Arn") else name

    def _substitute(self, argument: str | list[Any]) -> str:
        pattern, local = (argument, {}) if isinstance(argument, str) else argument

        def fill(match: re.Match[str]) -> str:
            name = match[1]
            if name.startswith("!"):
                return f"${{{name[1:]}}}"
            if name in local:
                return text(local[name])
            return text(self._attribute(name) if "." in name else self._ref(name))

        return re.sub(r"\$\{([^}]+)\}", fill, pattern)


def stack_id(place: Place) -> str:
    """Returns the stack's ARN."""
    return place.arn("cloudformation", f"stack/{place.name}/00000000-0000-4000-8000-000000000000")
