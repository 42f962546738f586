"""Writes eksid's statements in role trust policies. `verdicts` judges such policies."""

import hashlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from eksid_core.model.arns import Arn
from eksid_core.model.text import show_time

PODS = "pods.eks.amazonaws.com"
POD_ACTIONS = ("sts:AssumeRole", "sts:TagSession")
POD_STATEMENT = {"Effect": "Allow", "Principal": {"Service": PODS}, "Action": list(POD_ACTIONS)}
WEB_IDENTITY = "sts:AssumeRoleWithWebIdentity"
AUDIENCE = "sts.amazonaws.com"
ANNOTATION = "eks.amazonaws.com/role-arn"  # on a service account, for IRSA
_NAMESPACE = "aws:RequestTag/kubernetes-namespace"
_ACCOUNT = "aws:RequestTag/kubernetes-service-account"

Statement = dict[str, Any]


def listed(value: Any) -> list[Any]:
    """Returns the value as a list. IAM takes one value wherever it takes a list."""
    return value if isinstance(value, list) else [] if value is None else [value]


def token_subject(service_account: str) -> str:
    """Returns the `sub` claim of a service account, given as namespace/name."""
    return f"system:serviceaccount:{service_account.replace('/', ':')}"


def statements(trust: str) -> list[Statement]:
    """Returns the statements of a trust policy."""
    return listed(json.loads(trust or "{}").get("Statement"))


def irsa_statement(
    provider_arn: str, subjects: Iterable[str], until: datetime | None = None
) -> Statement:
    """Returns a statement that trusts exactly these service accounts, given as namespace/name."""
    issuer = Arn.parse(provider_arn).path_and_name
    subs = [token_subject(subject) for subject in sorted({*subjects})]
    tests = {"StringEquals": {f"{issuer}:sub": plain(subs), f"{issuer}:aud": AUDIENCE}}
    if until:
        tests["DateLessThan"] = {"aws:CurrentTime": show_time(until.replace(microsecond=0))}
    return {
        "Effect": "Allow",
        "Principal": {"Federated": provider_arn},
        "Action": WEB_IDENTITY,
        "Condition": tests,
    }


@dataclass(frozen=True)
class Share:
    """What one cluster needs of a role's trust policy, for one service account."""

    principal_id: str
    subject: str
    provider_arn: str = ""  # empty for Pod Identity
    session_tags: bool = True
    leaving: bool = False  # its removal has begun, so no write for another share puts it back


def our_statements(shares: Iterable[Share], installation: str) -> list[Statement]:
    """Returns one statement for each IRSA issuer, and one for each Pod Identity namespace."""
    irsa: dict[str, set[str]] = defaultdict(set)
    pods: dict[str, set[str]] = defaultdict(set)
    made: dict[str, Statement] = {}
    for share in shares:
        namespace, _, name = share.subject.partition("/")
        if share.provider_arn:
            irsa[share.provider_arn].add(share.subject)
        elif share.session_tags:
            pods[namespace].add(name)
        else:
            made["pods"] = POD_STATEMENT  # without session tags there is nothing to test
    made |= {provider: irsa_statement(provider, subjects) for provider, subjects in irsa.items()}
    for namespace, names in pods.items():
        tests = {_NAMESPACE: namespace, _ACCOUNT: plain(sorted(names))}
        made[f"pods/{namespace}"] = POD_STATEMENT | {"Condition": {"StringEquals": tests}}
    return [_signed(made[name], name, installation) for name in sorted(made)]


def without_ours(trust: str, installation: str) -> str:
    """Returns the policy without the installation's statements."""
    return json.dumps({"Statement": _theirs(trust, installation)})


def with_ours(trust: str, ours: list[Statement], installation: str) -> str:
    """Returns the policy with the installation's statements replaced, and the others untouched."""
    # IAM takes no policy without a statement.
    nobody = {"Effect": "Deny", "Principal": {"Service": PODS}, "Action": WEB_IDENTITY}
    listing = _theirs(trust, installation) + ours or [_signed(nobody, "nobody", installation)]
    return json.dumps(json.loads(trust) | {"Statement": listing}, separators=(",", ":"))


def unaccounted(trust: str, shares: Iterable[Share], installation: str) -> list[str]:
    """Returns the Sids of the installation's Allow statements that no share calls for."""
    due = [_normal(statement) for statement in our_statements(shares, installation)]
    return [
        statement["Sid"]
        for statement in statements(trust)
        if is_ours(statement, installation)
        and statement.get("Effect") == "Allow"
        and _normal(statement) not in due
    ]


def signed_by_eksid(trust: str) -> bool:
    """Whether the policy allows something in the name of any installation."""
    allowing = [statement for statement in statements(trust) if statement.get("Effect") == "Allow"]
    return any(
        re.fullmatch(r"eksid[0-9a-f]{16}", statement.get("Sid", "")) for statement in allowing
    )


def shares_in(trust: str, installation: str) -> set[Share]:
    """Returns the shares that the installation's statements serve. `*` stands for any pod."""
    shares = set()
    for statement in statements(trust):
        if not (is_ours(statement, installation) and statement.get("Effect") == "Allow"):
            continue
        tests, named = (
            statement.get("Condition", {}).get("StringEquals", {}),
            statement.get("Principal"),
        )
        if isinstance(named, dict) and isinstance(provider := named.get("Federated"), str):
            subs = listed(tests.get(f"{Arn.parse(provider).path_and_name}:sub"))
            shares |= {Share("", "/".join(str(sub).split(":")[2:]), provider) for sub in subs}
        elif namespace := tests.get(_NAMESPACE):
            shares |= {Share("", f"{namespace}/{name}") for name in listed(tests.get(_ACCOUNT))}
        else:
            shares.add(Share("", "*", session_tags=False))
    return {share for share in shares if re.fullmatch(r"[a-z0-9./*-]{1,320}", share.subject)}


def may_serve(trust: str, share: Share, installation: str) -> bool:
    """Whether one of our statements serves the share, or was edited so that we cannot tell."""
    shown = shares_in(trust, installation)
    subjects = {other.subject for other in shown if other.provider_arn == share.provider_arn}
    (own,) = our_statements([share], installation)
    edited = own["Sid"] in unaccounted(trust, shown, installation)
    return edited or not subjects.isdisjoint((share.subject, "*"))


def without_share(trust: str, share: Share, installation: str) -> str:
    """Returns the policy as it is once eksid's statements no longer serve the share."""
    kept = []
    for statement in statements(trust):
        shares = shares_in(json.dumps({"Statement": statement}), installation)
        kept += our_statements(shares - {share}, installation) if share in shares else [statement]
    return json.dumps(json.loads(trust) | {"Statement": kept})


def without_principal(trust: str, id: str) -> str | None:
    """Returns the policy without a principal's id, or None if no statement names it.

    A statement that names nobody else goes with it.
    """
    kept = []
    for statement in statements(trust):
        named = statement.get("Principal")
        if not isinstance(named, dict) or id not in listed(named.get("AWS")):
            kept.append(statement)
            continue
        named = named | {"AWS": plain([arn for arn in listed(named["AWS"]) if arn != id])}
        if others := {kind: names for kind, names in named.items() if names}:
            kept.append(statement | {"Principal": others})
    return (
        json.dumps(json.loads(trust) | {"Statement": kept}) if kept != statements(trust) else None
    )


def fingerprint(trust: str) -> str:
    """Returns a hash of the policy that ignores what IAM may rewrite: order, lists and quotes."""
    return _digest(repr(_normal(statements(trust))), 16)


def _normal(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _normal(each) for key, each in sorted(value.items())}
    if isinstance(value, list):
        distinct = {repr(each): each for each in map(_normal, value)}
        return plain([distinct[text] for text in sorted(distinct)])
    return value if isinstance(value, str) else json.dumps(value)


def _theirs(trust: str, installation: str) -> list[Statement]:
    return [statement for statement in statements(trust) if not is_ours(statement, installation)]


def is_ours(statement: Statement, installation: str) -> bool:
    """Whether the statement's Sid marks it as the installation's."""
    return bool(installation and statement.get("Sid", "").startswith(_mark(installation)))


def _mark(installation: str) -> str:
    return f"eksid{installation[:8]}"  # short, since every character counts towards the quota


def _signed(statement: Statement, name: str, installation: str) -> Statement:
    return {"Sid": _mark(installation) + _digest(name, 8)} | statement


def _digest(text: str, length: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:length]


def plain(values: list[Any]) -> Any:
    """Returns a list of one value as that value, as IAM writes it."""
    return values[0] if len(values) == 1 else values
