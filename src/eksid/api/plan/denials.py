"""Finds what the guardrails would deny a role on any cluster, existing or not."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from eksid.api.plan.denied import Denial, ExampleCluster
from eksid.api.plan.planned import AskedRole
from eksid.api.plan.possible_clusters import possible_clusters
from eksid_core.kinds import RULES
from eksid_core.model.clusters import Cluster
from eksid_core.model.mappings import AppliedFiles, MappingsFile
from eksid_core.model.principals import Identity
from eksid_core.model.settings import Settings
from eksid_core.planning.mappings import grants_of
from eksid_core.planning.principals import Reading, observed
from eksid_core.planning.world import World

_ANY_ACCOUNT = "000000000000"


def denials(role: AskedRole, files: Sequence[MappingsFile]) -> list[Denial]:
    """Returns a denial for each item of the role's tags that some cluster would refuse."""
    first: dict[tuple[str, str, str], Denial] = {}
    for account in _accounts(role, files):
        # Only the stack knows its own account, so a file without `accounts` counts in each.
        for each in _in_account(role, AppliedFiles.among(files, account, account)):
            first.setdefault((each.source, each.kind, each.subject), each)
    return list(first.values())


def hub_only(role: AskedRole, files: Sequence[MappingsFile]) -> Iterator[str]:
    """Yields a sentence for each file without `accounts` that the role needs in a named account."""
    for account in filter(_shown, _accounts(role, files)):
        here = len([*_in_account(role, AppliedFiles.among(files, account, account))])
        if len([*_in_account(role, AppliedFiles.among(files, account, _ANY_ACCOUNT))]) <= here:
            continue
        for file in files:
            if not file.accounts and any(g.covers(_path_and_name(role)) for g in file.guardrails):
                yield (
                    f"The file {file.name} has no accounts, so it is only for the stack's own. "
                    f"If {account} is a member account, the tags are denied there: "
                    f"list it under accounts, with the stack's, or write accounts: all."
                )


def _path_and_name(role: AskedRole) -> str:
    return f"{role.path or '/'}{role.name}".removeprefix("/")


def _accounts(role: AskedRole, files: Sequence[MappingsFile]) -> list[str]:
    """Returns the role's account, or without an ARN any that its tags or guardrails are for."""
    if role.account:
        return [role.account]
    sets = AppliedFiles("", tuple(files)).tag_sets(role.tags or {})
    terms = [term for each in sets if each.selector for term in each.selector.included]
    name = _path_and_name(role)
    covering = [f for f in files if any(g.covers(name) or g.team_of(name) for g in f.guardrails)]
    listed = {account for file in covering for account in file.accounts or ("all",)} or {"all"}
    if "all" in listed:
        terms += [
            term for file in covering for g in file.guardrails for term in g.selector.excluded
        ]
    named = {term.value for term in terms if term.kind == "account"}
    return sorted(named | {_ANY_ACCOUNT if account == "all" else account for account in listed})


def _in_account(role: AskedRole, applied: AppliedFiles) -> Iterator[Denial]:
    account, now, name = applied.account, datetime.now(UTC), _path_and_name(role)
    reading = Reading(Identity(f"arn:aws:iam::{account}:role/{name}", "new", now), role.tags or {})
    principal = observed(role.key, None, reading, applied, frozenset())
    assert principal is not None
    settings = Settings("aws", account, "", ())
    selectors = [guardrail.selector for _, guardrail in applied.guardrails_covering(name)]
    for tag_set in principal.tag_sets:
        if tag_set.errors:  # such as a preset that is declared only for other accounts
            example = ExampleCluster("other", "any region", _shown(account), {})
            reason = " ".join(tag_set.errors)
            yield Denial(tag_set.source, "tags", "", "invalid", "invalid-tags", reason, example)
            continue
        assert tag_set.selector is not None
        for cluster in possible_clusters(tag_set.selector, selectors, account):
            world = World(RULES, settings, "", applied, cluster, {role.key: principal}, set(), now)
            for grant in grants_of(role.key, world):
                if grant.source == tag_set.source and not grant.wanted:
                    ask, why = grant.ask, grant.reason
                    what = grant.source, ask.kind, ask.subject, grant.state
                    yield Denial(*what, why.code, str(why), _example(cluster))


def _shown(account: str) -> str | None:
    return None if account == _ANY_ACCOUNT else account


def _example(cluster: Cluster) -> ExampleCluster:
    id = cluster.id
    return ExampleCluster(id.name, id.region, _shown(id.account), cluster.tags, cluster.auto_mode)
