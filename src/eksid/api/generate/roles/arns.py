"""Checks and writes ARNs that hold in any partition and account."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from pydantic.alias_generators import to_snake

from eksid_core.model.arns import Arn
from eksid_core.model.text import Invalid

# After a dollar sign, braces are one of IAM's own variables.
PLACEHOLDER = re.compile(r"(?<!\$)\{(\w+)\}")
DEPLOYED = re.compile(r"(?<!\$)\{(partition|account)\}")

_VARIABLE = re.compile(r"\$\{[^{}]+\}")
_PARTITION = r"(?:aws[a-z-]*|\{partition\})"
_ACCOUNT = r"(?:\d{12}|\{account\})"


def interpolate(text: str, literal: Callable[[str], str], **expressions: str) -> str:
    """Puts an expression in each placeholder's place, and escapes everything else."""
    pieces = DEPLOYED.split(text)
    return "".join(expressions[p] if index % 2 else literal(p) for index, p in enumerate(pieces))


def policy_arn(written: str) -> str:
    """Returns the text, if it is a managed policy's ARN."""
    pattern = rf"arn:{_PARTITION}:iam::(?:aws|{_ACCOUNT}):policy/(?:[\w+=,.@-]+/)*[\w+=,.@-]+"
    if not re.fullmatch(pattern, written, re.ASCII):
        raise Invalid(
            f"{written!r} is not a managed policy's ARN. Write it like "
            "arn:{partition}:iam::{account}:policy/NAME, with aws as the account of AWS's own."
        )
    return written


def provider_arn(issuer: str) -> str:
    """Returns the ARN of an issuer's IAM OIDC provider, in the role's own account."""
    parts = re.fullmatch(r"(?:https://)?([\w-]+(?:\.[\w-]+)+(?:/[\w.~-]+)*)/?", issuer, re.ASCII)
    if not parts:
        raise Invalid(
            f"{issuer!r} is not an issuer's https URL. Get it with `aws eks describe-cluster "
            "--name NAME --query cluster.identity.oidc.issuer`."
        )
    return "arn:{partition}:iam::{account}:oidc-provider/" + parts[1]


@dataclass(frozen=True)
class ResourceType:
    """A type of AWS resource. An option names some, and a preset's placeholder stands for them."""

    name: str
    expected: str
    prefix: str  # of the ARN
    pattern: str  # of what follows the prefix
    tidy: Callable[[str], str] = str

    @property
    def option(self) -> str:
        return "--" + to_snake(self.name).replace("_", "-")

    def arn(self, written: str) -> str:
        """Returns the ARN of a resource that is given by its name or ARN."""
        service = Arn.parse(self.prefix).service
        whole = re.fullmatch(rf"arn:{_PARTITION}:{service}:[^:]*:[^:]*:(.+)", written)
        resource = Arn.parse(self.prefix).resource
        if whole and whole[1].startswith(resource):
            name, arn = whole[1].removeprefix(resource), written
        else:
            name = self.tidy(written)
            arn = self.prefix + name
        plain = DEPLOYED.sub("0", _VARIABLE.sub("0", name))
        if not written.strip() or not re.fullmatch(self.pattern, plain, re.ASCII):
            raise Invalid(f"{written!r} is not {self.expected}, or its ARN. Give one at a time.")
        return arn


def _secret(name: str) -> str:
    # Secrets Manager ends each ARN with a hyphen and six random characters.
    return name if name.endswith("*") else f"{name}-??????"


RESOURCE_TYPES = {
    kind.name: kind
    for kind in (
        ResourceType(
            "hostedZone",
            "a hosted zone's id, like Z0123456789ABC",
            "arn:{partition}:route53:::hostedzone/",
            r"[A-Z0-9*]+",
            lambda name: name.removeprefix("/hostedzone/"),
        ),
        ResourceType(
            "bucket",
            "a bucket's name",
            "arn:{partition}:s3:::",
            r"[\w.*?-]+",
            lambda name: name.removeprefix("s3://").removesuffix("/"),
        ),
        ResourceType(
            "secret",
            "a secret's name",
            "arn:{partition}:secretsmanager:*:{account}:secret:",
            r"[\w/+=.@!*?-]+",
            _secret,
        ),
        ResourceType(
            "parameter",
            "a parameter's name",
            "arn:{partition}:ssm:*:{account}:parameter/",
            r"[\w/.*?-]+",
            lambda name: name.removeprefix("/"),
        ),
        ResourceType(
            "key",
            "a KMS key's id (IAM matches no alias here)",
            "arn:{partition}:kms:*:{account}:key/",
            r"(mrk-)?[0-9a-f*-]+",
        ),
        ResourceType("queue", "a queue's name", "arn:{partition}:sqs:*:{account}:", r"[\w.*?-]+"),
        ResourceType(
            "nodeRole",
            "a role's path and name",
            "arn:{partition}:iam::{account}:role/",
            r"[\w/+=.@*?-]+",
            lambda name: name.removeprefix("/"),
        ),
    )
}
