"""Makes a role, as a value, from a preset and the user's choices."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from eksid.api.choices import TrustMode
from eksid.api.generate.roles import catalog, quotas
from eksid.api.generate.roles.arns import policy_arn, provider_arn
from eksid.api.generate.roles.permissions import CLUSTER_TAG, is_per_cluster, statements_for
from eksid.api.generate.roles.spec import Preset, role_name
from eksid_core.model import text
from eksid_core.model.selectors import Selector, parse_selector
from eksid_core.model.tags import PREFIX
from eksid_core.model.text import Invalid
from eksid_core.planning.trust.statements import Share, Statement, our_statements

INLINE_POLICY = "permissions"


@dataclass(frozen=True)
class Choices:
    """The options of `eksid role`, as typed. None is one left out; an empty one is a mistake."""

    clusters: str
    trust: TrustMode = TrustMode.POD_IDENTITY
    issuers: Sequence[str] = ()
    irsa_cluster: str | None = None
    namespace: str | None = None
    service_account: str | None = None
    name: str | None = None
    path: str = "/"
    boundary: str | None = None
    resources: Mapping[str, Sequence[str]] = field(default_factory=dict)  # by placeholder
    policies: Sequence[str] = ()
    statements: Sequence[Path] = ()  # files of IAM statements
    preset_policy: bool = True


@dataclass(frozen=True)
class GeneratedRole:
    """A role that is ready to be written in any format."""

    name: str
    path: str
    description: str
    boundary: str | None
    trust: list[Statement]
    inline: list[Statement]
    overflow: list[list[Statement]]  # managed policies to create
    attached: list[str]
    tags: dict[str, str]
    warnings: list[str]


def make_role(preset: Preset, choices: Choices, *, built_in: bool) -> GeneratedRole:
    """Returns the role, checked against IAM's limits."""
    if not choices.preset_policy:
        preset = preset.model_copy(update={"statements": (), "managed_policies": (), "needs": ()})
    subject, word = _subject(preset, choices, built_in)
    added = [
        statement for file in choices.statements for statement in catalog.read_statements(file)
    ]
    statements = statements_for(preset, added, choices.resources)
    inline, overflow = quotas.pack(statements)
    attached = list(dict.fromkeys([*preset.managed_policies, *map(policy_arn, choices.policies)]))
    trust = _trust(subject, choices)
    _check_irsa(statements, choices)
    warnings = list(quotas.warnings(trust, len(attached) + len(overflow)))
    if not statements and not attached:
        warnings.append("The role has no permissions. Add some with --policy or --statements.")
    return GeneratedRole(
        name=preset.name if choices.name is None else role_name(choices.name),
        path=_path(choices.path),
        description=f"For the Kubernetes service account {subject}",
        boundary=None if choices.boundary is None else policy_arn(choices.boundary),
        trust=trust,
        inline=inline,
        overflow=overflow,
        attached=attached,
        tags=_tags(word, choices),
        warnings=warnings,
    )


def _subject(preset: Preset, choices: Choices, built_in: bool) -> tuple[str, str]:
    """Returns the service account, and how a tag says it. The stack knows no user's preset."""
    usual_namespace, _, usual_name = preset.service_account.partition("/")
    namespace = text.namespace(usual_namespace if choices.namespace is None else choices.namespace)
    name = usual_name if choices.service_account is None else choices.service_account
    subject = f"{namespace}/{text.service_account(name)}"
    if not built_in or name != usual_name:
        return subject, subject
    return subject, preset.name if namespace == usual_namespace else f"{preset.name}@{namespace}"


def _trust(subject: str, choices: Choices) -> list[Statement]:
    if choices.trust is TrustMode.POD_IDENTITY and (choices.issuers or choices.irsa_cluster):
        raise Invalid("--issuer and --irsa-cluster are for IRSA. Add --trust irsa or --trust both.")
    if choices.trust is not TrustMode.POD_IDENTITY and not choices.issuers:
        raise Invalid("IRSA trusts clusters one by one. Give each one's URL with --issuer.")
    shares = [Share("", subject, provider_arn(issuer)) for issuer in choices.issuers]
    if choices.trust is not TrustMode.IRSA:
        shares.append(Share("", subject))
    # The statements that the stack would write, less the Sid by which it claims them.
    return [
        {k: v for k, v in statement.items() if k != "Sid"}
        for statement in our_statements(shares, "")
    ]


def _check_irsa(statements: list[Statement], choices: Choices) -> None:
    issuers = {provider_arn(issuer) for issuer in choices.issuers}
    alone = len(issuers) == 1 and choices.irsa_cluster is not None
    if issuers and not alone and (is_per_cluster(statements) or choices.irsa_cluster):
        raise Invalid(
            "A policy that is scoped by the cluster's name serves one cluster through IRSA, which "
            "has no session tags. Give one --issuer and its --irsa-cluster, or use Pod Identity."
        )


def _tags(word: str, choices: Choices) -> dict[str, str]:
    selector = parse_selector(choices.clusters)
    tags = {f"{PREFIX}clusters": str(selector)}
    if choices.trust is not TrustMode.IRSA:
        tags[f"{PREFIX}pod-identity"] = word
    if choices.irsa_cluster is not None:
        # A set of its own, so that no other cluster is ever trusted under this one's name.
        tags[f"{PREFIX}clusters/irsa"] = str(_only(choices.irsa_cluster, selector))
        tags[f"{PREFIX}irsa/irsa"] = word
        # IAM reads a role's tag as a principal tag, unless the session has its own.
        tags[CLUSTER_TAG] = choices.irsa_cluster
    elif choices.trust is not TrustMode.POD_IDENTITY:
        tags[f"{PREFIX}irsa"] = word
    for key, value in tags.items():
        quotas.check_tag(key, value)
    return tags


def _only(cluster: str, selector: Selector) -> Selector:
    (named,) = parse_selector([f"name:{cluster}"]).terms
    only = selector.only(named.value) if named.kind == "name" else None
    if only is None:
        raise Invalid(f"--clusters does not select a cluster named {cluster!r}. Correct one.")
    return only


def _path(written: str) -> str:
    path = f"/{written.strip('/')}/".replace("//", "/")
    if len(path) > 512 or not re.fullmatch(r"/([\w+=,.@-]+/)*", path, re.ASCII):
        raise Invalid(f"{written!r} is not a role's path. Write it like /addons/.")
    return path
