"""What each principal asks for, and which of it each cluster may grant."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from eksid_core.model.asks import Access, Ask, Group, PodIdentity, Username
from eksid_core.model.clusters import Cluster
from eksid_core.model.mappings import TEMPORARY, AppliedFiles, ClusterSetting, Mapping
from eksid_core.model.principals import Principal, is_collection, is_foreign
from eksid_core.model.reasons import INVALID_TAGS, Reason
from eksid_core.model.selectors import Selector
from eksid_core.model.text import show_time
from eksid_core.planning.grants import Grant
from eksid_core.planning.revocations import unless_withdrawn, withdrawn
from eksid_core.planning.rules import RuleBook
from eksid_core.planning.world import World

_WRITE_THE_PATH = " If it will have a path, write its ARN: otherwise its grants will be held."


@dataclass(frozen=True)
class ResolvedMapping:
    """A mapping from tags or a file, with the grants it would make wherever it applies."""

    source: str
    arn: str
    selector: Selector | None
    grants: tuple[Grant, ...]
    errors: tuple[str, ...] = ()


def mappings_of(
    key: str, principal: Principal | None, applied: AppliedFiles, partition: str
) -> Iterator[ResolvedMapping]:
    """Of a local principal that has not been read yet, nothing is known and nothing asked."""
    if principal is not None or is_foreign(key):
        indirect = applied.through(principal.member_of) if principal else []
        for file, mapping in (*applied.mappings.get(key, ()), *indirect):
            request = _from_file(key, principal, file, mapping, applied.account, partition)
            yield _temporary(request, file, applied) if file.startswith(TEMPORARY) else request
    if principal is None or principal.identity is None:
        return
    arn = principal.identity.arn
    for tag_set in principal.tag_sets:
        grants = tuple(
            Grant(tag_set.source, ask, key, arn, principal.identity.id, expires=tag_set.expires)
            for ask in tag_set.asks
        )
        if tag_set.errors:
            grants = tuple(
                grant.marked("invalid", invalid_tags(tag_set.errors)) for grant in grants
            )
        yield ResolvedMapping(tag_set.source, arn, tag_set.selector, grants, tag_set.errors)


def invalid_tags(errors: Iterable[str]) -> Reason:
    return Reason(INVALID_TAGS, " ".join(errors))


def _temporary(request: ResolvedMapping, source: str, applied: AppliedFiles) -> ResolvedMapping:
    """A temporary grant says who gave it and why, and so do its history and its events."""
    order = next(each for each in applied.overrides.grants if each.source == source)
    reason = Reason("temporary", f"Given by {order.cause.caller}: {order.reason}")
    grants = tuple(replace(g, source=source, reason=g.reason or reason) for g in request.grants)
    return replace(request, source=source, grants=grants)


def _from_file(
    key: str, principal: Principal | None, file: str, mapping: Mapping, account: str, partition: str
) -> ResolvedMapping:
    ref = mapping.principal
    identity = principal.identity if principal else None
    written = ref.arn(account)
    arn = identity.arn if identity else written or f"arn:{partition}:iam::{account}:{key}"
    source = f"file/{file}/{mapping.name}"

    def grant(ask: Ask) -> Grant:
        ask = _filled(ask, account, user=arn.rpartition("/")[2])
        made = Grant(
            source, ask, key, arn, identity.id if identity else "", expires=mapping.expires
        )
        if is_collection(ref.key(account)):
            return replace(made, via=ref.key(account))  # judged afresh, so there is no pin
        if principal is None:
            return made  # in another account, where only EKS can check it
        if identity is None:
            return made.refused(
                "blocked",
                Reason(
                    "no-such-principal",
                    f"The {ref.kind} {ref.written} does not exist.",
                    "Create it, or correct the file." + ("" if written else _WRITE_THE_PATH),
                ),
            )
        if written and written.rpartition("/")[0] != arn.rpartition("/")[0]:
            return made.refused(
                "blocked",
                Reason(
                    "wrong-path",
                    f"The file says {written}, but the {ref.kind} of that name is {arn}.",
                    "If that is the one, write its ARN with the path.",
                ),
            )
        return made

    return ResolvedMapping(source, arn, mapping.selector, tuple(map(grant, mapping.asks)))


def _filled(ask: Ask, account: str, user: str) -> Ask:
    match ask:
        case Username(name):
            return Username(name.replace("{user}", user))
        case PodIdentity(target_role_arn=str(target)):
            return replace(ask, target_role_arn=target.replace("{account}", account))
    return ask


def grants_of(key: str, world: World) -> Iterator[Grant]:
    """One principal's grants on the cluster. The empty key stands for the cluster itself."""
    cluster, rules = world.cluster, world.rules
    if not key:
        for file, setting in world.applied.cluster_settings:
            yield from (
                unless_withdrawn(g, world) for g in setting_grants(file, setting, cluster, rules)
            )
        yield from (grant for kind in rules for grant in kind.cluster_grants(world))
        return
    principal = world.principals.get(key)
    for request in mappings_of(key, principal, world.applied, cluster.partition):
        if request.selector is None or not request.selector.matches(cluster):
            continue
        basis = _basis(request.selector, cluster)
        for grant in request.grants:
            if rules.takes(cluster.id, grant.ask):
                judged = _judged(replace(grant, basis=basis), world)
                yield from (
                    rules.serving(grant.ask).expand(judged, world) if judged.wanted else [judged]
                )


def _judged(grant: Grant, world: World) -> Grant:
    if grant.expired(world.now):
        return expire(grant)
    if taken_away := withdrawn(grant, world.applied.overrides, world.rules):
        return taken_away
    return guarded(grant, world) if grant.from_tags else grant


def setting_grants(
    file: str, setting: ClusterSetting, cluster: Cluster, rules: RuleBook
) -> list[Grant]:
    if not setting.selector.matches(cluster):
        return []
    asks: list[tuple[str, Ask]] = [("", ask) for ask in setting.asks]
    asks += [each for kind in rules for each in kind.setting_asks(setting, cluster)]
    basis = _basis(setting.selector, cluster)
    return [
        Grant(f"file/{file}", ask, arn=arn, basis=basis)
        for arn, ask in asks
        if rules.takes(cluster.id, ask)
    ]


def expire(grant: Grant) -> Grant:
    assert grant.expires is not None
    text = f"Expired at {show_time(grant.expires)}."
    reason = Reason("expired", text, "Remove the request, or give it a later time.")
    return replace(grant.refused("invalid", reason), hold="")


def guarded(grant: Grant, world: World) -> Grant:
    """A tag's grant with the guardrail that allows it, or denied with what each would allow."""
    principal, cluster = world.principals[grant.principal], world.cluster
    assert principal.identity is not None
    is_node_role = (
        principal.node_role
        or grant.arn in cluster.node_roles.values()
        or grant.principal in world.applied.node_roles
    )
    if is_node_role and isinstance(grant.ask, Access | Group):
        return grant.refused(
            "denied",
            Reason(
                "node-role",
                "This is a node role, and an entry like this would cut its nodes off.",
                "Tag a role of its own.",
            ),
        )
    role = principal.identity.path_and_name
    seen, end = dict(principal.expiries_seen), grant.expires
    lasts = end - seen.get(end, world.now) if end else None
    objections, allowing = [], []
    for file, guardrail in world.applied.guardrails_covering(role):
        objection = guardrail.objection(grant.ask, cluster) or guardrail.objection_to_length(lasts)
        if objection is None:
            basis = grant.basis | _basis(guardrail.selector, cluster)
            rule = f"{file}/{guardrail.name}"
            allowing.append(replace(grant, rule=rule, basis=basis, edit_trust=guardrail.edit_trust))
            continue
        # One that is for this cluster came nearer, so its objection is the one to lead with.
        objections.append((not guardrail.selector.matches(cluster), guardrail.name, *objection))
    if allowing:
        return max(allowing, key=lambda allowed: allowed.edit_trust)
    if not objections:
        return grant.refused(
            "denied",
            Reason(
                "no-guardrail",
                f"No guardrail covers role {role}.",
                "An administrator can add one to a mappings file and apply it.",
            ),
        )
    objections.sort()
    allowed = "; ".join(f'"{name}" allows {allows}' for _, name, _, allows in objections[:3])
    text = f"No guardrail allows {objections[0][2]} for this role ({allowed})."
    return grant.refused("denied", Reason("outside-guardrail", text))


def _basis(selector: Selector, cluster: Cluster) -> dict[str, str]:
    return {key: cluster.tags[key] for key in sorted(selector.tag_keys)}
