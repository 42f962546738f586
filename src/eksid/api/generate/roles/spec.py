"""The format of a preset's file, and of the IAM statements in it."""

import re
from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import ConfigDict
from pydantic.alias_generators import to_pascal

from eksid.api.generate.roles.arns import PLACEHOLDER, RESOURCE_TYPES, policy_arn
from eksid.api.mappings.syntax.sections import (
    Fault,
    FileContext,
    Many,
    Section,
    Sections,
    Written,
    as_text,
    parsed,
    read_by,
)
from eksid_core.model.asks import parse_pod_identity
from eksid_core.model.text import Invalid, did_you_mean, nearest
from eksid_core.planning.trust.statements import Statement, listed, plain

POLICY_VERSION = "2012-10-17"
_OPERATOR = re.compile(
    r"(For(AllValues|AnyValue):)?(Null|Bool|BinaryEquals|(Not)?IpAddress"
    r"|String(Not)?(Equals(IgnoreCase)?|Like)|Arn(Not)?(Equals|Like)"
    r"|(Numeric|Date)((Not)?Equals|(Less|Greater)Than(Equals)?))(IfExists)?"
)


def role_name(written: str) -> str:
    """Returns the name, if IAM would take it for a role."""
    if not re.fullmatch(r"[\w+=,.@-]{1,64}", written, re.ASCII):
        raise Invalid(f"{written!r} cannot name a role. Use up to 64 letters, digits and +=,.@_-")
    return written


def _matching(pattern: str, expected: str) -> Any:
    def parse(written: str) -> str:
        if not re.fullmatch(pattern, written, re.ASCII):
            raise Invalid(f"{written!r} is not {expected}. Correct it.")
        return written

    return parsed(parse)


def _policy_text(written: object) -> str:
    text = as_text(written)
    if refused := re.search(r"[^ -~\xa1-\xff]", text):
        raise Invalid(f"IAM takes no {refused[0]!r} in a policy. Remove it, or match it with ?.")
    return text


def _kind(written: str) -> str:
    if written not in RESOURCE_TYPES:
        raise Invalid(f"No option fills in {written!r}. {did_you_mean(written, RESOURCE_TYPES)}")
    return written


def _resource(written: str) -> str:
    for found in PLACEHOLDER.finditer(_policy_text(written)):
        # Other words in braces are text: an S3 key may have them.
        meant = nearest(found[1], ("partition", "account", *RESOURCE_TYPES))
        if meant and meant != found[1]:
            raise Invalid(f"Nothing fills in {found[0]}. Did you mean {meant}?")
        if meant in RESOURCE_TYPES and found.start():
            raise Invalid(f"{found[0]} stands for a whole ARN. Put it first, as in {{bucket}}/*.")
    start = PLACEHOLDER.match(written)
    if not (
        re.fullmatch(r"\*|arn(:[^:]*){4}:.+", written) or (start and start[1] in RESOURCE_TYPES)
    ):
        raise Invalid(f"{written!r} is not a resource. Write an ARN, * or a placeholder.")
    return written


def _fields(written: object, example: str) -> Written:
    if not isinstance(written, dict) or not written:
        raise Invalid(f"Expected fields, like {example}.")
    return written


def _condition(written: object) -> dict[str, dict[str, Any]]:
    """Parses a condition strictly, since CloudFormation would run a key such as Ref."""
    example = "StringEquals: {aws:RequestedRegion: eu-west-1}"
    condition: dict[str, dict[str, Any]] = {}
    for operator, tests in _fields(written, example).items():
        if not _OPERATOR.fullmatch(operator):
            raise Invalid(f"{operator!r} is not a condition operator. Write one like {example}.")
        for key, values in _fields(tests, example).items():
            if not re.fullmatch(r"[\w-]+:[^:].*", _policy_text(key)) or not listed(values):
                raise Invalid(f"{key!r} is not a condition key with a value, as in {example}.")
            texts = [_policy_text(value) for value in listed(values)]
            condition.setdefault(operator, {})[key] = plain(texts)
    return condition


def _defaults(written: object) -> dict[str, str]:
    given = _fields(written, "queue: events")
    return {name: RESOURCE_TYPES[_kind(name)].arn(as_text(value)) for name, value in given.items()}


Text = Annotated[str, parsed(lambda written: " ".join(written.split()))]
Actions = Many[Annotated[str, _matching(r"\*|[\w-]+:[\w*?]+", "an action, like s3:GetObject")]]
Resources = Sections[Annotated[str, parsed(_resource)]]


class StatementSpec(Section):
    """An IAM statement, whose resources may be placeholders."""

    model_config = ConfigDict(alias_generator=to_pascal)

    sid: Annotated[str, _matching(r"[A-Za-z0-9]*", "a Sid, of letters and digits only")] = ""
    effect: Annotated[str, _matching("Allow|Deny", "Allow or Deny")] = "Allow"
    action: Actions = ()
    not_action: Actions = ()
    resource: Resources = ()
    not_resource: Resources = ()
    condition: Annotated[dict[str, dict[str, Any]] | None, read_by(_condition, {})] = None

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        for name in ("Action", "Resource"):
            if bool(written.get(name)) == bool(written.get(f"Not{name}")):
                yield (), f"A statement needs {name} or Not{name}. Give exactly one."

    @property
    def kinds(self) -> set[str]:
        """Returns the types of resource that it has placeholders for."""
        return RESOURCE_TYPES.keys() & PLACEHOLDER.findall(
            " ".join(self.resource + self.not_resource)
        )

    def filled(self, arns: dict[str, list[str]]) -> Statement | None:
        """Returns it with ARNs for its placeholders, or None if that leaves it no resource."""
        lists = {
            "Action": list(self.action),
            "NotAction": list(self.not_action),
            "Resource": _fill(self.resource, arns),
            "NotResource": _fill(self.not_resource, arns),
        }
        if self.not_resource and not lists["NotResource"]:
            lists["Resource"] = ["*"]  # all but nothing, which a Deny must not lose
        if not lists["Resource"] and not lists["NotResource"]:
            return None
        statement = {"Sid": self.sid, "Effect": self.effect}
        fields = statement | {name: plain(item) for name, item in lists.items()}
        return {k: v for k, v in (fields | {"Condition": self.condition}).items() if v}


def _fill(resources: tuple[str, ...], arns: dict[str, list[str]]) -> list[str]:
    filled = []
    for resource in resources:
        if start := PLACEHOLDER.match(resource):
            filled += [arn + resource[start.end() :] for arn in arns.get(start[1], ())]
        else:
            filled.append(resource)
    return list(dict.fromkeys(filled))


class _PolicyStatement(StatementSpec):
    """A statement that must give its Effect, so that a lost Deny cannot become an Allow."""

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        yield from super().mistakes(written)
        if not written.get("Effect"):
            yield (), "A statement needs an Effect. Add Effect: Allow or Effect: Deny."


class PolicySpec(Section):
    """An IAM policy document, or only its statements."""

    model_config = ConfigDict(alias_generator=to_pascal)

    version: Annotated[str, _matching(POLICY_VERSION, POLICY_VERSION)] = POLICY_VERSION
    id: Text = ""
    statement: Sections[_PolicyStatement]
    """The policy's statements."""

    @classmethod
    def prepare(cls, written: object, context: FileContext) -> object:
        whole = isinstance(written, dict) and written.keys() & {"Statement", "Version"}
        return written if whole else {"Statement": written}


class PresetSource(Section):
    """The document against which a preset was checked."""

    source: Text
    """The repository and path, or the page."""
    version: Text
    """The release or commit that was read."""


class Preset(Section):
    """An add-on's service account, and the permissions that it needs."""

    name: Annotated[str, parsed(role_name)]
    """The role's name, unless --name gives another."""
    service_account: Annotated[str, parsed(lambda word: parse_pod_identity(word).subject)]
    """Write it as namespace/serviceaccount."""
    summary: Text = ""
    notes: Sections[Text] = ()
    checked: Sections[PresetSource] = ()
    needs: Many[Annotated[str, parsed(_kind)]] = ()
    defaults: Annotated[dict[str, str] | None, read_by(_defaults, {})] = None
    managed_policies: Many[Annotated[str, parsed(policy_arn)]] = ()
    statements: Sections[StatementSpec] = ()

    @property
    def kinds(self) -> list[str]:
        """Returns the types of resource that can narrow it."""
        return [
            name
            for name in RESOURCE_TYPES
            if any(name in statement.kinds for statement in self.statements)
        ]
