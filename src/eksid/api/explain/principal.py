"""Explains what a role or user has, and why it has no more."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from eksid.api.explain.answers import Chain
from eksid.api.explain.chain import follow, invalid_tags_link
from eksid.api.explain.facts import AccountFacts, ClusterFacts
from eksid.api.explain.requests import lately_over, made_by
from eksid.api.explain.resource import described
from eksid.api.explain.service_account import is_served, unasked_association
from eksid.api.explain.strays import misnamed
from eksid.api.fleet import FleetReader
from eksid_core.kinds import ACCESS, RULES, driver_for
from eksid_core.kinds.association.driver import AssociationReader
from eksid_core.kinds.association.rules import Associations
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.rules import Entries
from eksid_core.kinds.explanation import Case, Link, broken, ok
from eksid_core.model.arns import Arn
from eksid_core.model.asks import Irsa, Username
from eksid_core.model.clusters import Cluster
from eksid_core.model.keys import ResourceKey
from eksid_core.model.names import PrincipalName, check_path, names_principal, one_principal, some
from eksid_core.model.principals import (
    SSO_PATH,
    is_foreign,
    key_of_arn,
    parse_principal,
    permission_set_of,
    principal_key,
)
from eksid_core.model.reasons import Reason
from eksid_core.model.text import Invalid
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.grants import Grant
from eksid_core.planning.mappings import ResolvedMapping, cluster_mappings
from eksid_core.planning.resources import Record
from eksid_core.planning.revocations import revoked
from eksid_core.stack import Stack

_MOST_MEMBERS = 3
_SET = "permission-set"


def explain_principal(
    stack: Stack, fleet: FleetReader, written: str, cluster: str | None
) -> list[Chain]:
    """Returns the chains of a role, user, IAM group or permission set, in every account."""
    name = one_principal(written)
    if name.kind in ("", "role"):
        parse_principal("role", name.name[:64])  # refuses a service-linked role
    ids = fleet.clusters(stack, cluster)
    chains: list[Chain] = []
    # Most accounts know nothing of a given principal, which is news only if none does.
    idle: list[tuple[bool, Chain]] = []
    real: list[str] = []

    def explain(account: AccountFacts, key: str) -> list[Chain]:
        mappings, named = account.mappings(key, account.fresh.get(key)), cluster is not None
        ask = partial(_on_cluster, fleet=fleet, key=key, mappings=mappings)
        found = _without_idle_misses(account.on_clusters(fleet, ids, ask), named=named)
        return found if fleet.failures else [*found, *_unplaced(mappings, found)]

    for id in stack.accounts():
        with fleet.noting(id):
            account = AccountFacts(stack, id, ids)
            keys = _possible_keys(account, name)
            known = _known(account, keys)
            real += (_arn(account, key) for key in known)
            collections = _collections(account, name, search=not known)
            for collection in collections:
                members = _members(account, collection)
                chains.append(_membership(account, collection, members))
                for member in members[:_MOST_MEMBERS]:
                    found = explain(account, member)
                    chains += (
                        found if found or fleet.failures else [_unasked(account, member, member)]
                    )
            for key in known or ([] if collections else keys):
                if found := explain(account, key):
                    chains += [*found, *_misnamed(account, key)]
                else:
                    chain = replace(_unasked(account, key, written), notes=_requests(account, key))
                    idle.append((bool(account.readings.get(key)), chain))
    if not fleet.failures:
        check_path(written, real, (chain.principal for chain in chains))
    if chains or fleet.failures:
        return chains
    if not idle:
        raise Invalid(f"No mapping names {written}. Check the name, or ask about a member.")
    return [chain for exists, chain in idle if exists] or [idle[0][1]]


def _possible_keys(account: AccountFacts, name: PrincipalName) -> list[str]:
    """Returns the keys of the roles and users that the name may stand for, likeliest first."""
    kinds = [kind for kind in ("role", "user") if name.kind in ("", kind)]
    outsiders = [
        key
        for key in account.applied.mappings
        if is_foreign(key) and name.fits((arn := Arn.parse(key)).type, arn.name, arn.account)
    ]
    if name.account in ("", account.id):
        return [principal_key(kind, name.name) for kind in kinds] + outsiders
    start = f"arn:{account.stack.settings.partition}:iam::{name.account}"
    return outsiders or [f"{start}:{kind}/{name.path}{name.name}" for kind in kinds]


def _known(account: AccountFacts, keys: list[str]) -> list[str]:
    """Returns those of the principals that exist, are asked for, or were."""
    account.read(keys)
    known = (account.fresh, account.stored, account.applied.mappings)
    return [key for key in keys if account.readings.get(key) or any(key in each for each in known)]


def _members(account: AccountFacts, collection: str) -> list[str]:
    # From the listing, which is all that the operator's policy allows.
    everyone = account.stack.iam(account.id).read_all()
    members = sorted(key for key in everyone if collection in everyone[key].member_of)
    account.read(members[:_MOST_MEMBERS])
    return members


def _collections(account: AccountFacts, name: PrincipalName, *, search: bool) -> list[str]:
    """Returns the mapped groups and permission sets of that name, or else a set that IAM has."""

    def named(keys: Iterable[str]) -> list[str]:
        return sorted({key for key in keys if name.fits(*key.partition("/")[::2], account.id)})

    if (mapped := named(account.applied.collections)) or not search:
        return mapped
    everyone = account.stack.iam(account.id).read_all() if name.kind in ("", _SET) else {}
    return named(filter(None, (permission_set_of(each.identity.arn) for each in everyone.values())))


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


def _arn(account: AccountFacts, key: str) -> str:
    if reading := account.readings.get(key):
        return reading.identity.arn
    stored = account.stored.get(key)
    if stored and stored.identity:
        return stored.identity.arn
    return key if is_foreign(key) else ""


def _arn_on(facts: ClusterFacts, key: str) -> str:
    """Returns the principal's ARN. If IAM does not show it, a leftover entry may have its path."""
    account, cluster = facts.account, facts.world.cluster
    arn = _arn(account, key) or f"arn:{cluster.partition}:iam::{account.id}:{key}"
    if account.readings.get(key) or not _has_entries(cluster):
        return arn
    listed = driver_for(Entries.name, facts.stack, facts.world).listing() or {}
    return next((each for each in listed if names_principal(arn, each)), arn)


def _has_entries(cluster: Cluster) -> bool:
    return cluster.has_access_entries and cluster.usable and not cluster.id.self_managed


def _on_cluster(
    facts: ClusterFacts, *, fleet: FleetReader, key: str, mappings: list[ResolvedMapping]
) -> list[Chain]:
    account, from_cluster = facts.account, cluster_mappings(facts.world)
    mappings = mappings + [m for m in from_cluster if key_of_arn(m.arn, account.id) == key]
    # What it used to ask for may be held, frozen, or not revoked yet.
    earlier = account.mappings(key, account.stored.get(key))
    keys = {facts.key_of(grant) for mapping in mappings + earlier for grant in mapping.grants}
    records = facts.stack.store.read_records(facts.id).values()
    keys |= {record.key for record in records if _gives_to(key, record)}
    arn = _arn_on(facts, key)
    resources = facts.resources(keys | {ResourceKey.of(Entries.name, arn)}, [key])
    cases = [
        Case(facts, resources[facts.key_of(grant)], grant, mapping)
        for mapping in mappings
        for grant in mapping.grants
        if RULES.takes(facts.id, grant.ask)
    ]
    # Invalid tags are no news on the clusters that they never selected.
    cases = [c for c in cases if c.checked or c.recorded or not (c.mapping and c.mapping.errors)]
    asked = {case.grant.id for case in cases}
    cases += [
        Case(facts, desired, grant)
        for desired in resources.values()
        for grant in desired.record.grants
        if grant.principal == key and grant.placed and grant.id not in asked
    ]
    chains = [follow(case) for case in cases] + list(_not_taken(facts, mappings))
    entry = resources[ResourceKey.of(Entries.name, arn)]
    if not entry.wanted and not entry.record.claim:
        chains += _others_entry(facts, entry, key, arn)
    served = {case.desired.key for case in cases if is_served(case)}
    if not facts.world.cluster.ignored:  # elsewhere, eksid keeps its own as recorded
        served |= {record.key for record in records if record.claim}
    return chains + list(_others_associations(facts, fleet, arn, served))


def _gives_to(key: str, record: Record) -> bool:
    """Whether the resource still gives the principal access, asked for or not."""
    return any(
        grant.principal == key
        and grant.placed
        and (isinstance(grant.ask, Irsa) or record.key.kind in ACCESS)
        for grant in record.grants
    )


def _others_associations(
    facts: ClusterFacts, fleet: FleetReader, arn: str, served: set[ResourceKey]
) -> Iterator[Chain]:
    """Yields the role's associations that serve none of its grants. No listing shows the role."""
    if ":role/" not in arn or facts.id.self_managed or not facts.world.cluster.usable:
        return
    reader = AssociationReader(partial(facts.stack.aws, facts.id.account), facts.world.cluster)
    refs = {ResourceKey.of(Associations.name, name): ref for name, ref in reader.listing().items()}
    keys = sorted(refs.keys() - served)
    found = fleet.calls(facts.id).map(lambda key: reader.observe(key.name, refs[key]), keys)
    for key, live in zip(keys, found, strict=True):
        if not (live and isinstance(spec := live.spec, Association)):
            continue
        if any(names_principal(arn, role) for role in (spec.role_arn, spec.target_role_arn)):
            yield unasked_association(facts, key, spec)


def _not_taken(facts: ClusterFacts, mappings: list[ResolvedMapping]) -> Iterator[Chain]:
    text = "The cluster matches, but it is self-managed, and takes only IRSA."
    fix = "Ask for irsa instead, or select an EKS cluster."
    link = broken("selector", Reason("no-match", text, fix), "unmatched")
    for mapping in mappings:
        if mapping.selector and mapping.selector.matches(facts.world.cluster):
            for ask in (g.ask for g in mapping.grants if not RULES.takes(facts.id, g.ask)):
                yield Chain(
                    (link,), mapping.arn, ask.kind, ask.subject, mapping.source, cluster=facts.id
                )


def _others_entry(
    facts: ClusterFacts, desired: DesiredResource, key: str, arn: str
) -> Iterator[Chain]:
    if not _has_entries(facts.world.cluster) or (live := facts.live(desired.key)) is None:
        return
    case = Case(facts, desired, Grant("", Username(""), key, arn))
    link = Link("resource", "note", described(case, live), state="unmanaged")
    if reason := desired.record.foreign_reason(live):
        link = broken("resource", reason, "unmanaged")
    elif case.reading and desired.rules.dead(live, case.reading.identity):
        text = f"{link.text} It is older than the principal, so it no longer works."
        reason = Reason("dead-resource", text, "Delete it and create it again.")
        link = broken("resource", reason, "unmanaged")
    elif not (case.reading or is_foreign(key)):
        text = f"{link.text} Its principal was deleted, so it no longer works."
        link = broken("resource", Reason("no-such-principal", text, "Delete it."), "unmanaged")
    yield Chain((link,), arn, desired.rules.title, cluster=facts.id, made=live.created)


def _without_idle_misses(chains: list[Chain], *, named: bool) -> list[Chain]:
    """Drops the clusters that a selector misses, unless it matches none."""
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


def _unplaced(mappings: list[ResolvedMapping], chains: list[Chain]) -> Iterator[Chain]:
    """Yields a chain for each mapping that has none: it names nothing, or there is no cluster."""
    covered = {chain.source for chain in chains}
    for mapping in (mapping for mapping in mappings if mapping.source not in covered):
        if mapping.errors:
            links = [invalid_tags_link(mapping)]
        elif not mapping.grants:
            fix = "Give eksid/pod-identity, eksid/irsa, eksid/access or eksid/groups a value."
            reason = Reason("not-asked", "The tags are empty, so they ask for nothing.", fix)
            links = [broken("request", reason)]
        else:
            fix = "Create one, or add its region to the stack's Regions."
            reason = Reason("no-match", f"No cluster matches {mapping.selector}.", fix)
            asked = ok("request", f"Asked for by {mapping.source}.")
            links = [asked, broken("selector", reason, "unmatched")]
        yield Chain(tuple(links), mapping.arn, source=mapping.source)


def _misnamed(account: AccountFacts, key: str) -> list[Chain]:
    reading = account.readings.get(key) if key.startswith("role/") else None
    if reading and (reason := misnamed(Arn.parse(reading.identity.arn).name, reading.tags)):
        return [Chain((broken("tags", reason, "unrequested"),), reading.identity.arn)]
    return []


def _requests(account: AccountFacts, key: str) -> tuple[str, ...]:
    return *made_by(account, key), *lately_over(account, lambda request: request.role.key == key)


def _unasked(account: AccountFacts, key: str, written: str) -> Chain:
    arn = _arn(account, key)
    if revocation := account.applied.overrides.revocation_of(arn):
        return Chain((broken("revocation", revoked(revocation), "denied"),), arn)
    if chains := _misnamed(account, key):
        return chains[0]
    fix = "Name it in a mappings file, and apply that."
    code, text = "not-asked", "Nothing asks for anything for it."
    if not is_foreign(key) and account.readings.get(key) is None:
        text = f"There is no role or user {written} in account {account.id}."
        code = "no-such-principal"
        fix = "Check the name, and AWS_PROFILE."
    elif key.startswith("user/") and (
        groups := sorted(name for name in account.applied.collections if name.startswith("group/"))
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
