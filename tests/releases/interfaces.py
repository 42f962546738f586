"""Describes what a checkout offers its users, as JSON that a later checkout must still contain."""

import inspect
import json
from enum import EnumType
from pathlib import Path

import yaml

import eksid.cli.main
import eksid.sandbox
from tests.releases import internals

ROOT = Path(eksid.__file__).parents[2]

# The resources that hold data, or whose names others rely on. CloudFormation replaces one when
# any of these properties changes.
REPLACED_BY = {
    "AWS::DynamoDB::Table": [
        "TableName",
        "KeySchema",
        "AttributeDefinitions",
        "LocalSecondaryIndexes",
        "ImportSourceSpecification",
    ],
    "AWS::SQS::Queue": ["QueueName", "FifoQueue"],
    "AWS::S3::Bucket": ["BucketName", "BucketNamePrefix", "BucketNamespace"],
    "AWS::CloudFront::Distribution": [],
    "AWS::Logs::LogGroup": ["LogGroupName"],
    "AWS::SNS::Topic": ["TopicName", "FifoTopic"],
    "AWS::IAM::ManagedPolicy": ["ManagedPolicyName", "Path", "Description"],
    "AWS::IAM::Role": ["RoleName", "Path"],
}


def describe(sandbox, earlier=None):
    """Each value is a name that must stay, or text that must stay the same.

    A parameter that the `earlier` description lacks is taken at its default, as an update takes it.
    """
    return {
        "commands": command(internals.command_tree()),
        "hub": template(ROOT / "template.yaml", earlier and earlier["hub"]),
        "spoke": template(ROOT / "stacks/spoke.yaml", earlier and earlier["spoke"]),
        "file": file_fields(json.loads((ROOT / "docs/eksid.schema.json").read_text())),
        "python": python_names(sandbox),
    }


def exactly(value):
    return json.dumps(value, sort_keys=True)


def command(found):
    def parameter(each):
        kind = each.type_descriptor.annotation
        return {
            "default": each.default,
            "variable": each.envvar,
            "switch": getattr(each, "is_flag", False),
            "choices": [str(choice) for choice in kind] if isinstance(kind, EnumType) else [],
        } | ({"repeats": True} if each.multiple or each.nargs == -1 else {})

    options = [each for each in found.params if each.param_type_name == "option"]
    arguments = [each for each in found.params if each not in options]
    described = {flag: each for each in options for flag in (*each.opts, *each.secondary_opts)}
    described |= {f"argument {n}": each for n, each in enumerate(arguments, 1)}
    return {
        **json.loads(json.dumps({k: parameter(v) for k, v in described.items()}, default=str)),
        "required": exactly(sorted(name for name, each in described.items() if each.required)),
        **{name: command(each) for name, each in getattr(found, "commands", {}).items()},
    }


class TemplateLoader(yaml.CSafeLoader):
    def intrinsic(self, name, node):
        is_list = isinstance(node, yaml.SequenceNode)
        if isinstance(node, yaml.MappingNode):
            return {name: self.construct_mapping(node, deep=True)}
        return {name: self.construct_sequence(node, deep=True) if is_list else node.value}


TemplateLoader.add_multi_constructor("!", TemplateLoader.intrinsic)


def decided(value):
    """What is left of a function once its constant arguments are taken into account."""
    match value:
        case {"Equals": [str(one), str(other)]}:
            return one == other
        case {"Not": [bool(holds)]}:
            return not holds
        case {"Or": list(terms)}:
            return {"Or": [each for each in terms if each is not False]}
        case {"If": [bool(holds), yes, no]}:
            chosen = yes if holds else no
            return None if chosen == {"Ref": "AWS::NoValue"} else chosen
    return value


def template(path, earlier):
    source = yaml.load(path.read_text(), TemplateLoader)
    parameters, outputs = source["Parameters"], source.get("Outputs", {})

    added = parameters.keys() - earlier["parameters"].keys() if earlier else ()

    def spelled_out(value):
        match value:
            case {"Ref": name} if name in added:
                return parameters[name]["Default"]
            case {"If": [name, *branches]} if isinstance(
                holds := spelled_out({"Condition": name}), bool
            ):
                return decided({"If": [holds, *branches]})
            case {"Condition": name}:
                return spelled_out(source["Conditions"][name])
            case dict():
                return decided({name: spelled_out(each) for name, each in value.items()})
            case list():
                return [spelled_out(each) for each in value]
        return value

    def is_relied_on(name, resource):
        if resource["Type"] == "AWS::IAM::Role":
            return "RoleName" in resource["Properties"] or f'"{name}.Arn"' in exactly(outputs)
        return resource["Type"] in REPLACED_BY

    def kept(resource):
        properties = resource.get("Properties", {})
        return {
            **{k: v for k, v in resource.items() if k == "Type" or k.endswith("Policy")},
            "exists if": exactly(spelled_out(resource) if "Condition" in resource else True),
            **{
                name: exactly(spelled_out(properties.get(name)))
                for name in REPLACED_BY[resource["Type"]]
            },
        }

    return {
        "parameters": {
            name: {k: each[k] for k in ("Type", "Default", "AllowedValues") if k in each}
            for name, each in parameters.items()
        },
        "required": exactly(sorted(k for k, each in parameters.items() if "Default" not in each)),
        "outputs": sorted(outputs),
        "resources": {k: kept(v) for k, v in source["Resources"].items() if is_relied_on(k, v)},
    }


def file_fields(schema):
    def fields(node, path):
        if not isinstance(node, dict):
            return
        if "$ref" in node:
            yield from fields(schema["$defs"][node["$ref"].rpartition("/")[2]], path)
        for name, child in node.get("properties", {}).items():
            yield f"{path}{name}"
            yield from fields(child, f"{path}{name}.")
        yield from (f"{path.rstrip('.')}={value}" for value in node.get("enum", ()))
        inner = [node.get("items"), node.get("additionalProperties")]
        inner += node.get("patternProperties", {}).values()
        for child in (*inner, *node.get("anyOf", ()), *node.get("oneOf", ())):
            yield from fields(child, path)

    return sorted(set(fields(schema, "")))


def python_names(sandbox):
    def parameters(function):
        if not inspect.isroutine(function):
            return {}
        return {
            each.name: {} if each.kind is each.KEYWORD_ONLY else {"position": position}
            for position, each in enumerate(inspect.signature(function).parameters.values())
        }

    def members(of):
        return {name: parameters(getattr(of, name)) for name in dir(of) if name[0] != "_"}

    return {
        "eksid.sandbox": [name for name in eksid.sandbox.__all__ if hasattr(eksid.sandbox, name)],
        "Sandbox()": parameters(sandbox.__init__),
        "Sandbox": members(sandbox),
        "Sandbox.aws": members(sandbox.aws),
        "eksid.cli.main.main": parameters(eksid.cli.main.main),
    }
