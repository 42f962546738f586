"""Folds rows into mappings, and writes the file."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Set
from hashlib import sha256
from typing import Any

from eksid.api.escaping import printable
from eksid.api.migrate.rows import Found, SourceCluster, SourceRow, folded
from eksid.api.migrate.tag_groups import TagGroups
from eksid.api.yaml_text import to_yaml
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.rules import default_username
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.asks import Irsa
from eksid_core.model.policies import AWS_NAME, policy_arn, short_name
from eksid_core.model.selectors import Term

# Accounts, regions, and names or one tag's values. As a selector, it matches every combination.
_Block = tuple[tuple[str, ...], tuple[str, ...], tuple[Term, ...]]
_FIELDS = ("podIdentity", "irsa", "type", "access", "groups", "username")


def asks_of(row: SourceRow) -> dict[str, Any]:
    """Returns the fields of a mapping that ask for exactly this row."""
    spec = row.spec
    if isinstance(spec, Irsa):
        return {"irsa": [spec.subject]}
    if isinstance(spec, Association):
        return {"podIdentity": [_association(row.service_account, spec)]}
    return _entry(row, spec)


def _association(subject: str, spec: Association) -> str | dict[str, Any]:
    options = _filled(
        targetRoleArn=spec.target_role_arn,
        disableSessionTags=spec.disable_session_tags,
        policy=spec.policy,
    )
    namespace, _, name = subject.partition("/")
    return {"namespace": namespace, "serviceAccount": name, **options} if options else subject


def _entry(row: SourceRow, spec: Entry) -> dict[str, Any]:
    default = default_username(row.principal)
    asks = _filled(
        type=row.is_node and spec.type,
        access=[
            _access(policy, namespace)
            for policy, namespaces in sorted(spec.policies.items())
            for namespace in namespaces or (None,)
        ],
        groups=list(spec.groups),
        username=spec.username != default and spec.username,
    )
    # A mapping must ask for something, and RBAC may bind a bare entry by its username.
    return asks or {"username": default}


def _access(policy: str, namespace: str | None) -> str:
    name = short_name(policy) if AWS_NAME.fullmatch(policy) else policy_arn(policy, "aws")
    return f"{name}@{namespace}" if namespace else name


def _filled(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _single_asks(row: SourceRow) -> Iterator[dict[str, Any]]:
    """Yields the row's asks one by one, so that what clusters share parts from what they do not."""
    asks = asks_of(row)
    if row.is_node:  # its access is valid only beside its type
        yield asks
        return
    for field, value in asks.items():
        for single in [[item] for item in value] if isinstance(value, list) else [value]:
            yield {field: single}


def _blocks(clusters: Set[SourceCluster], tags: TagGroups | None = None) -> Iterator[_Block]:
    """Yields selectors that together match these clusters, and no namesake of one elsewhere."""
    if tags:
        terms, clusters = tags.split(clusters)
        if terms:
            yield (tags.account,), tags.regions, terms
    names = defaultdict(list)
    for cluster in sorted(clusters):
        names[cluster.account, cluster.region].append(Term("name", value=cluster.name))
    regions = defaultdict(list)
    for (account, region), named in names.items():
        regions[account, tuple(named)].append(region)
    accounts = defaultdict(list)
    for (account, same), where in regions.items():
        accounts[tuple(where), same].append(account)
    for (these_regions, these_names), these_accounts in accounts.items():
        yield tuple(these_accounts), these_regions, these_names


def _selector(block: _Block, *, several_accounts: bool) -> str | list[str]:
    accounts, regions, clusters = block
    terms = [*clusters, *(Term("region", value=region) for region in regions if region)]
    terms += [Term("account", value=account) for account in accounts if several_accounts]
    words = list(map(str, terms))
    # Only a list can hold a tag with a space in it.
    return text if (text := " ".join(words)).split() == words else words


def _whom(row: SourceRow) -> tuple[str, str, str]:
    """Returns a name for the row's mapping, and its principal's field and value."""
    if row.permission_set:
        return row.permission_set, "permissionSet", row.permission_set
    principal = row.name if row.by_name else row.principal
    if row.account and row.account == row.cluster.account:
        principal = principal.replace(f"::{row.account}:", "::{account}:", 1)
    return row.name, row.kind, principal


def _mappings(
    rows: Iterable[SourceRow], tags: TagGroups | None, *, several_accounts: bool
) -> Iterator[dict[str, Any]]:
    clusters = defaultdict(set)
    for row in rows:
        for part in _single_asks(row) if tags else [asks_of(row)]:
            clusters[*_whom(row), json.dumps(part)].add(row.cluster)
    folded: dict[tuple[str, str, str, _Block], dict[str, Any]] = defaultdict(dict)
    for (name, kind, principal, asks), where in sorted(clusters.items()):
        for block in _blocks(where, tags):
            fields = folded[name, kind, principal, block]
            for field, value in json.loads(asks).items():
                fields[field] = fields.get(field, []) + value if isinstance(value, list) else value
    taken: Counter[str] = Counter()
    for (name, kind, principal, block), fields in sorted(folded.items()):
        if len(block[0]) == 1:
            principal = principal.replace("{account}", block[0][0])
        # The stem has no dot, so a numbered name cannot be another principal's.
        stem = re.sub(r"[^a-z0-9]+", "-", name.lower()).strip("-") or kind
        taken[stem] += 1
        yield {
            "name": stem if taken[stem] == 1 else f"{stem}.{taken[stem]}",
            kind: principal,
            "clusters": _selector(block, several_accounts=several_accounts),
            **{field: fields[field] for field in _FIELDS if field in fields},
        }


def write(found: Found, name: str | None, removed: str, tags: TagGroups | None = None) -> str:
    """Returns the text of the mappings file, with the notes as comments."""
    provider = {found.oidc_provider} if found.oidc_provider else set()
    accounts = sorted({c.account for c in (*provider, *(row.cluster for row in found.rows))} - {""})
    several = len(accounts) > 1
    body = _filled(
        accounts=accounts,
        mappings=list(_mappings(found.rows, tags, several_accounts=several)),
        clusterSettings=[
            {"clusters": _selector(block, several_accounts=several), "oidcProvider": True}
            for block in _blocks(provider)
        ],
    )
    # Applying a file replaces the last of its name, so two imports must not share a default.
    name = name or f"{found.source}-{sha256(json.dumps(body).encode()).hexdigest()[:8]}"
    head = [f"Imported from {found.where} ({found.source}).", *map(str, folded(found.notes, None))]
    parts = [_comment(head) + to_yaml({"version": 1, "name": name, **body})]
    if removed:
        title = "For Terraform, in place of these resources. --removed prints only this."
        parts.append(_comment([title, "", *removed.splitlines()]))
    return "\n".join(parts)


def _comment(lines: Iterable[str]) -> str:
    return "".join(f"# {printable(line)}".rstrip() + "\n" for line in lines)
