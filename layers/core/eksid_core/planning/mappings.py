"""Turns tags, mappings and cluster settings into the grants that they ask for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from eksid_core.model.arns import Arn
from eksid_core.model.asks import Ask, PodIdentity, Username
from eksid_core.model.clusters import Cluster
from eksid_core.model.mappings import TEMPORARY, AppliedFiles, ClusterSetting, Mapping
from eksid_core.model.principals import Principal, is_collection, is_foreign, name_too_long
from eksid_core.model.reasons import INVALID_TAGS, Reason
from eksid_core.model.requests import AccessRequest
from eksid_core.model.selectors import Selector
from eksid_core.planning.checks import CheckedGrant, basis_of, run_checks
from eksid_core.planning.grants import Grant
from eksid_core.planning.rules import RuleBook
from eksid_core.planning.world import World

_WRITE_THE_PATH = " If it will have a path, write its ARN: otherwise its grants will be held."


@dataclass(frozen=True)
class ResolvedMapping:
    """A mapping from tags, a file or a request, with its grants wherever it applies."""

    source: str
    arn: str
    selector: Selector | None
    grants: tuple[Grant, ...]
    errors: tuple[str, ...] = ()

    def checked(self, world: World) -> Iterator[CheckedGrant]:
        """Yields the grants that it makes on the cluster, each with the results of its checks."""
        selector, cluster = self.selector, world.cluster
        # Only invalid tags, and what a cluster has by itself, have no selector.
        if selector.matches(cluster) if selector else not self.source.startswith("tags"):
            basis = basis_of(selector, cluster) if selector else {}
            for grant in self.grants:
                if world.rules.takes(cluster.id, grant.ask):
                    yield run_checks(replace(grant, basis=basis), world)


def mappings_of(
    key: str, principal: Principal | None, applied: AppliedFiles, partition: str
) -> Iterator[ResolvedMapping]:
    """Yields a principal's mappings, from files, requests and tags. An unread one has none."""
    if principal is not None or is_foreign(key):
        indirect = applied.through(principal.member_of) if principal else []
        for file, mapping in (*applied.mappings.get(key, ()), *indirect):
            resolved = _from_file(key, principal, file, mapping, applied.account, partition)
            yield _temporary(resolved, file, applied) if file.startswith(TEMPORARY) else resolved
    if principal is None or principal.identity is None:
        return
    for request in applied.requests.by_role.get(key, ()):
        if principal.has_id(request.role.id):  # a later role of its name inherits nothing
            yield request_mapping(request)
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


def request_mapping(request: AccessRequest) -> ResolvedMapping:
    """Returns a request as a mapping, with who made it and why."""
    role, caller = request.role, request.caller.arn
    reason = Reason("requested", f"Requested by {caller}: {request.reason}")
    grants = tuple(
        Grant(
            request.source,
            ask,
            role.key,
            role.arn,
            role.id,
            reason=reason,
            requester=caller,
            expires=request.expires,
        )
        for ask in request.asks
    )
    return ResolvedMapping(request.source, role.arn, request.selector, grants)


def invalid_tags(errors: Iterable[str]) -> Reason:
    """Returns the reason for a tag set with these errors."""
    return Reason(INVALID_TAGS, " ".join(errors))


def _temporary(mapping: ResolvedMapping, source: str, applied: AppliedFiles) -> ResolvedMapping:
    """Adds who gave a temporary grant and why, for its history and its events."""
    given = next(grant for grant in applied.overrides.grants if grant.source == source)
    reason = Reason("temporary", f"Given by {given.cause.caller}: {given.reason}")
    grants = tuple(replace(g, source=source, reason=g.reason or reason) for g in mapping.grants)
    return replace(mapping, source=source, grants=grants)


def _from_file(
    key: str, principal: Principal | None, file: str, mapping: Mapping, account: str, partition: str
) -> ResolvedMapping:
    ref = mapping.principal
    identity = principal.identity if principal else None
    written = ref.arn(account)
    arn = identity.arn if identity else written or f"arn:{partition}:iam::{account}:{key}"
    source = f"file/{file}/{mapping.name}"

    def grant(ask: Ask) -> Grant:
        ask = _filled(ask, account, user=Arn.parse(arn).name)
        made = Grant(
            source, ask, key, arn, identity.id if identity else "", expires=mapping.expires
        )
        if is_collection(ref.key(account)):
            return replace(made, via=ref.key(account))  # judged afresh, so there is no pin
        if reason := name_too_long(ref.written):
            return made.refused("invalid", reason)
        if principal is None:
            return made  # in another account, where only EKS can check it
        if identity is None:
            text = f"The {ref.kind} {written or ref.written} does not exist."
            fix = "Create it, or correct the file." + ("" if written else _WRITE_THE_PATH)
            return made.refused("blocked", Reason("no-such-principal", text, fix))
        if written and written.rpartition("/")[0] != arn.rpartition("/")[0]:
            text = f"The file says {written}, but the {ref.kind} of that name is {arn}."
            fix = "If that is the one, write its ARN with the path."
            return made.refused("blocked", Reason("wrong-path", text, fix))
        return made

    return ResolvedMapping(source, arn, mapping.selector, tuple(map(grant, mapping.asks)))


def _filled(ask: Ask, account: str, user: str) -> Ask:
    match ask:
        case Username(name):
            return Username(name.replace("{user}", user))
        case PodIdentity(target_role_arn=str(target)):
            return replace(ask, target_role_arn=target.replace("{account}", account))
    return ask


def cluster_mappings(world: World) -> Iterator[ResolvedMapping]:
    """Yields a mapping for each grant that the cluster has by its settings, or by itself."""
    for file, setting in world.applied.cluster_settings:
        for grant in setting_grants(file, setting, world.cluster, world.rules):
            yield ResolvedMapping(grant.source, grant.arn, setting.selector, (grant,))
    for kind in world.rules:
        for grant in kind.cluster_grants(world):
            yield ResolvedMapping(grant.source, grant.arn, None, (grant,))


def grants_of(key: str, world: World) -> Iterator[Grant]:
    """Yields one principal's grants on the cluster. The empty key stands for the cluster itself."""
    principal, partition = world.principals.get(key), world.cluster.partition
    own = mappings_of(key, principal, world.applied, partition) if key else cluster_mappings(world)
    for mapping in own:
        for checked in mapping.checked(world):
            grant = checked.grant
            yield from (
                world.rules.serving(grant.ask).expand(grant, world) if grant.wanted else [grant]
            )


def setting_grants(
    file: str, setting: ClusterSetting, cluster: Cluster, rules: RuleBook
) -> list[Grant]:
    """Returns the grants that one item of `clusterSettings` makes on the cluster."""
    if not setting.selector.matches(cluster):
        return []
    asks: list[tuple[str, Ask]] = [("", ask) for ask in setting.asks]
    asks += [pair for kind in rules for pair in kind.setting_asks(setting, cluster)]
    basis = basis_of(setting.selector, cluster)
    return [
        Grant(f"file/{file}", ask, arn=arn, basis=basis)
        for arn, ask in asks
        if rules.takes(cluster.id, ask)
    ]
