"""What does this role or user have, and why not more?"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from eksid.api.explain.answers import Chain
from eksid.api.explain.chain import follow, invalid_tags_link
from eksid.api.explain.cluster import cluster_requests
from eksid.api.explain.facts import AccountFacts, ClusterFacts
from eksid.api.explain.resource import described
from eksid.api.explain.targets import clusters_named, on_each, principal_keys
from eksid_core.adapters.aws import AwsFailure
from eksid_core.kinds import RULES
from eksid_core.kinds.entry.rules import Entries
from eksid_core.kinds.explanation import Case, Link, broken, ok
from eksid_core.model.asks import Username
from eksid_core.model.clusters import ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.names import some
from eksid_core.model.principals import SSO_PATH, is_foreign, key_of_arn, principal_key
from eksid_core.model.reasons import Reason
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.grants import Grant
from eksid_core.planning.mappings import ResolvedMapping
from eksid_core.planning.revocations import revoked
from eksid_core.stack import Stack

_MOST_MEMBERS = 3


def explain_principal(
    stack: Stack, written: str, cluster: str | None, failures: list[str]
) -> list[Chain]:
    keys = {id: principal_keys(written, id) for id in stack.accounts()}
    clusters = clusters_named(stack, cluster, failures)
    explain = partial(_explain, clusters=clusters, named=cluster is not None, failures=failures)
    chains: list[Chain] = []
    # Most accounts know nothing of a given principal, which is news only if none does.
    idle: list[tuple[bool, Chain]] = []
    for id in keys:
        try:
            account = AccountFacts(stack, id)
            key = _chosen(account, keys[id])
            if collection := _collection(account, key, written):
                members = _members(account, collection)
                chains.append(_membership(account, collection, members))
                for member in members[:_MOST_MEMBERS]:
                    found = explain(account, member)
                    chains += (
                        found if found or failures else [_unrequested(account, member, member)]
                    )
            elif found := explain(account, key):
                chains += found
            else:
                idle.append((bool(account.readings.get(key)), _unrequested(account, key, written)))
        except AwsFailure as error:
            if id == stack.settings.account:
                raise
            if (failure := f"{id}: {error}") not in failures:
                failures.append(failure)
    if chains or failures:
        return chains
    return [chain for exists, chain in idle if exists] or [idle[0][1]]


def _members(account: AccountFacts, collection: str) -> list[str]:
    # From the listing, which is all that the operator's policy allows.
    everyone = account.stack.iam(account.id).read_all()
    members = sorted(each for each in everyone if collection in everyone[each].member_of)
    account.read(members[:_MOST_MEMBERS])
    return members


def _explain(
    account: AccountFacts, key: str, *, clusters: list[ClusterId], named: bool, failures: list[str]
) -> list[Chain]:
    requests = account.requests(key, account.fresh.get(key))
    ask = partial(_on_cluster, key=key, requests=requests, named=named)
    chains = list(on_each(account, clusters, ask, failures))
    chains = _without_idle_misses(chains, named=named)
    if failures:
        return chains
    return chains + _unplaced(requests, chains)


def _collection(account: AccountFacts, key: str, written: str) -> str | None:
    """The mapped IAM group or permission set that is meant. A bare name prefers a role or user."""
    kind, _, name = written.rpartition("/")
    if not kind and (account.readings.get(key) or key in account.fresh):
        return None
    keys = (principal_key(each, name) for each in ("group", "permission-set") if kind in ("", each))
    return next((each for each in keys if each in account.applied.collections), None)


def _membership(account: AccountFacts, collection: str, members: list[str]) -> Chain:
    kind, _, name = collection.partition("/")
    if members:
        text = f"{collection} stands for {some(members, 'member', _MOST_MEMBERS)}."
        if len(members) > _MOST_MEMBERS:
            text += f" The first {_MOST_MEMBERS} are explained; ask about any other by name."
        return Chain((ok("members", text),))
    if kind == "group":
        text = f"The IAM group {name} has no members in account {account.id}, or does not exist."
        fix = "Add a user to it, or correct iamGroup in the file."
    else:
        text = f"The permission set {name} is not provisioned in account {account.id}."
        fix = "Assign it to this account in Identity Center, or correct its name and letter case."
    return Chain((broken("members", Reason("no-members", text, fix), "pending"),))


def _chosen(account: AccountFacts, keys: list[str]) -> str:
    for key in keys:
        account.read([key])
        if account.readings.get(key) or key in account.fresh or key in account.stored:
            return key
    return keys[0]


def _arn(account: AccountFacts, key: str) -> str:
    if reading := account.readings.get(key):
        return reading.identity.arn
    stored = account.stored.get(key)
    if stored and stored.identity:
        return stored.identity.arn
    return key if is_foreign(key) else ""


def _on_cluster(
    facts: ClusterFacts, *, key: str, requests: list[ResolvedMapping], named: bool
) -> list[Chain]:
    account, issuer = facts.account, facts.world.cluster.issuer
    from_cluster = cluster_requests(facts.world)
    requests = requests + [each for each in from_cluster if key_of_arn(each.arn, account.id) == key]
    # What it used to ask for may be held, frozen, or not revoked yet.
    earlier = account.requests(key, account.stored.get(key))
    keys = {
        RULES.key_of(grant, issuer) for request in requests + earlier for grant in request.grants
    }
    arn = _arn(account, key)
    resources = facts.resources(keys | {ResourceKey.of(Entries.name, arn)}, [key])
    cases = [
        Case(facts, resources[RULES.key_of(grant, issuer)], grant, request)
        for request in requests
        for grant in request.grants
        if RULES.takes(facts.id, grant.ask)
    ]
    # Invalid tags are no news on the clusters that they never selected.
    cases = [c for c in cases if c.asked or c.recorded or not (c.request and c.request.errors)]
    asked = {case.grant.id for case in cases}
    cases += [
        Case(facts, desired, grant)
        for desired in resources.values()
        for grant in desired.record.grants
        if grant.principal == key and grant.placed and grant.id not in asked
    ]
    chains = [follow(case) for case in cases] + list(_not_taken(facts, requests))
    entry = resources[ResourceKey.of(Entries.name, arn)]
    if arn and (named or not requests) and not entry.wanted and not entry.record.claim:
        chains += _others_entry(facts, entry, key, arn)
    return chains


def _not_taken(facts: ClusterFacts, requests: list[ResolvedMapping]) -> Iterator[Chain]:
    text = "The cluster matches, but it is self-managed, and takes only IRSA."
    fix = "Ask for irsa instead, or select an EKS cluster."
    link = broken("selector", Reason("no-match", text, fix), "unmatched")
    for request in requests:
        if request.selector and request.selector.matches(facts.world.cluster):
            for ask in (each.ask for each in request.grants if not RULES.takes(facts.id, each.ask)):
                yield Chain(
                    (link,), request.arn, ask.kind, ask.subject, request.source, cluster=facts.id
                )


def _others_entry(
    facts: ClusterFacts, desired: DesiredResource, key: str, arn: str
) -> Iterator[Chain]:
    cluster = facts.world.cluster
    if cluster.id.self_managed or not cluster.has_access_entries or not cluster.usable:
        return
    if (live := facts.live(desired.key)) is None:
        return
    case = Case(facts, desired, Grant("", Username(""), key, arn))
    link = Link("resource", "note", described(case, live), state="unmanaged")
    if reason := desired.record.foreign_reason(live):
        link = broken("resource", reason, "unmanaged")
    elif case.reading and case.reading.identity.is_newer_than(live.created):
        text = f"{link.text} It is older than the principal, so it no longer works."
        link = broken(
            "resource", Reason("dead-resource", text, "Delete it and create it again."), "unmanaged"
        )
    yield Chain((link,), arn, desired.rules.title, cluster=facts.id, made=live.created)


def _without_idle_misses(chains: list[Chain], *, named: bool) -> list[Chain]:
    """A selector is meant to miss some clusters. That is a fault only if nothing else is hit."""
    hits = [chain for chain in chains if chain.state != "unmatched" and chain.source]
    sources, clusters = {hit.source for hit in hits}, {hit.cluster for hit in hits}
    kept = []
    for chain in chains:
        if chain.state != "unmatched" or chain.notes:
            kept.append(chain)
        elif named and chain.cluster in clusters:
            aside = replace(chain.links[-1], verdict="note", code=None)
            kept.append(replace(chain, links=(*chain.links[:-1], aside)))
        elif chain.source not in sources:
            kept.append(chain)
    return kept


def _unplaced(requests: list[ResolvedMapping], chains: list[Chain]) -> list[Chain]:
    """Requests that no cluster has spoken for: they name nothing, or there is no cluster."""
    covered = {chain.source for chain in chains}
    unplaced = []
    for request in requests:
        if request.source in covered:
            continue
        if request.errors:
            links: tuple[Link, ...] = (invalid_tags_link(request),)
        elif not request.grants:
            fix = "Give eksid/pod-identity, eksid/irsa, eksid/access or eksid/groups a value."
            reason = Reason("not-asked", "The tags are empty, so they ask for nothing.", fix)
            links = (broken("request", reason),)
        else:
            fix = "Create one, or add its region to the stack's Regions."
            links = (
                ok("request", f"Asked for by {request.source}."),
                broken(
                    "selector",
                    Reason("no-match", f"No cluster matches {request.selector}.", fix),
                    "unmatched",
                ),
            )
        unplaced.append(Chain(links, request.arn, source=request.source))
    return unplaced


def _unrequested(account: AccountFacts, key: str, written: str) -> Chain:
    arn = _arn(account, key)
    if revocation := account.applied.overrides.revocation_of(arn):
        return Chain((broken("revocation", revoked(revocation), "denied"),), arn)
    fix = "Name it in a mappings file, and apply that."
    code, text = "not-asked", "Nothing asks for anything for it."
    if not is_foreign(key) and account.readings.get(key) is None:
        code, text = (
            "no-such-principal",
            f"There is no role or user {written} in account {account.id}.",
        )
        fix = "Check the name, and AWS_PROFILE."
    elif key.startswith("user/") and (
        groups := sorted(each for each in account.applied.collections if each.startswith("group/"))
    ):
        fix = f"Add the user to a mapped IAM group ({some(groups, 'group')}), or name it in a file."
    elif ":role" + SSO_PATH in arn:
        fix = "Map its permission set in a file, by its exact name, with permissionSet."
    elif key.startswith("role/"):
        fix = (
            "Tag it with eksid/clusters and one of eksid/pod-identity, eksid/irsa, "
            "eksid/access and eksid/groups, or name it in a mappings file."
        )
    return Chain((broken("request", Reason(code, text, fix), "unrequested"),), arn)
