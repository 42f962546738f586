"""Writes a role as Terraform, laid out as `terraform fmt` would."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from eksid.api.generate.roles.arns import interpolate
from eksid.api.generate.roles.quotas import document
from eksid.api.generate.roles.role import INLINE_POLICY, GeneratedRole

_KEYWORDS = ("for", "null", "true", "false")


@dataclass(frozen=True)
class _Reference:
    to: str


@dataclass(frozen=True)
class _Encoded:
    value: Any


def write(role: GeneratedRole) -> str:
    """Returns the role's resources and output."""
    module = _Module(role.name)
    label = module.label
    owner = _Reference(f"aws_iam_role.{label}.name")
    module.resource(
        "aws_iam_role",
        label,
        name=role.name,
        path=role.path,
        description=role.description,
        permissions_boundary=role.boundary,
        tags=role.tags,
        assume_role_policy=_Encoded(document(role.trust)),
    )
    if role.inline:
        policy = _Encoded(document(role.inline))
        module.resource("aws_iam_role_policy", label, name=INLINE_POLICY, role=owner, policy=policy)
    # Named after their policies, so that adding one later moves no other.
    attached: dict[str, object] = {}
    for arn in role.attached:
        name = f"{label}_{_identifier(arn.rpartition('/')[2])}"
        attached[name if name not in attached else f"{name}_{len(attached)}"] = arn
    for number, statements in enumerate(role.overflow, 1):
        name, policy = f"{label}-{number}", _Encoded(document(statements))
        module.resource(
            "aws_iam_policy", name, name=f"{role.name}-{number}", path=role.path, policy=policy
        )
        attached[name] = _Reference(f"aws_iam_policy.{name}.arn")
    for name, policy_arn in attached.items():
        module.resource("aws_iam_role_policy_attachment", name, role=owner, policy_arn=policy_arn)
    module.block(f'output "{label}_role_arn"', {"value": _Reference(f"aws_iam_role.{label}.arn")})
    return module.text()


def _identifier(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name)


def _escaped(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)[1:-1]
    return quoted.replace("${", "$${").replace("%{", "%%{")


class _Module:
    """Terraform's blocks for one role. Each is named after it, so that roles can share a folder."""

    def __init__(self, role_name: str) -> None:
        self.label = _identifier(role_name)
        self._blocks: list[str] = []

    def resource(self, kind: str, label: str, /, **arguments: object) -> None:
        given = {name: value for name, value in arguments.items() if value is not None}
        self.block(f'resource "{kind}" "{label}"', given)

    def block(self, header: str, arguments: Mapping[str, object]) -> None:
        self._blocks.append(f"{header} {self._object(arguments, '')}")

    def text(self) -> str:
        body = "\n\n".join(self._blocks)
        sources = [
            f'data "{kind}" "{self.label}" {{}}'
            for kind in ("aws_partition", "aws_caller_identity")
            if f"${{data.{kind}." in body
        ]
        return "\n\n".join([*sources, body]) + "\n"

    def _value(self, value: object, indent: str) -> str:
        match value:
            case _Reference():
                return value.to
            case _Encoded():
                return f"jsonencode({self._value(value.value, indent)})"
            case dict():
                return self._object(value, indent)
            case list():
                items = (f"{indent}  {self._value(item, indent + '  ')},\n" for item in value)
                return f"[\n{''.join(items)}{indent}]"
        text = interpolate(
            str(value),
            _escaped,
            partition=f"${{data.aws_partition.{self.label}.partition}}",
            account=f"${{data.aws_caller_identity.{self.label}.account_id}}",
        )
        return f'"{text}"'

    def _object(self, fields: Mapping[str, object], indent: str) -> str:
        pairs = [(_key(key), self._value(value, indent + "  ")) for key, value in fields.items()]
        lines = []
        # Equals signs line up within each run of one-line values.
        for spans_lines, run in groupby(pairs, lambda pair: "\n" in pair[1]):
            group = list(run)
            width = 0 if spans_lines else max(len(key) for key, _ in group)
            lines += [f"{indent}  {key:<{width}} = {value}\n" for key, value in group]
        return f"{{\n{''.join(lines)}{indent}}}"


def _key(key: str) -> str:
    bare = re.fullmatch(r"[A-Za-z_]\w*", key, re.ASCII) and key not in _KEYWORDS
    return key if bare else f'"{_escaped(key)}"'
