"""Defines a cluster's working administrator."""

from collections.abc import Iterable

from eksid_core.model.asks import ADMIN
from eksid_core.model.keys import ResourceKey
from eksid_core.model.principals import Identity, is_foreign, is_service_linked, key_of_arn
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Live, Record
from eksid_core.planning.world import World


def is_working_admin(
    key: ResourceKey, live: Live, record: Record | None, identity: Identity | None, world: World
) -> bool:
    """Whether a person can administer the cluster by this resource, with no end in sight.

    `identity` is that of the resource's principal, if it is in the cluster's account and exists.
    """
    kind, account, settings = world.rules.of(key), world.cluster.id.account, world.settings
    arn = kind.principal_of(key.name, live.spec)
    by_service = kind.made_by_people(key.name, live.spec) != live.spec
    nobodys = by_service or is_service_linked(arn) or arn == settings.rbac_role_in(account)
    if nobodys or not kind.is_admin(live.spec) or world.applied.overrides.revocation_of(arn):
        return False
    if not is_foreign(key_of_arn(arn, account)) and (not identity or kind.dead(live, identity)):
        return False
    if record and record.owns(live, world.installation):
        return bool(lasting_admins(record.grants))
    return not (record and record.foreign and record.foreign.state in ("held", "due"))


def admins(grants: Iterable[Grant]) -> list[Grant]:
    """Returns the grants that make a person an administrator. The RBAC function's does not."""
    return [grant for grant in grants if grant.ask == ADMIN and grant.from_mapping]


def lasting_admins(grants: Iterable[Grant]) -> list[Grant]:
    """Returns the wanted grants of cluster-admin that neither expire nor are ending."""
    return [g for g in admins(grants) if g.wanted and not (g.expires or g.ending)]


def passing_admins(resources: Iterable[DesiredResource]) -> frozenset[ResourceKey]:
    """Returns the keys of the resources whose cluster-admin the plan removes or lets expire."""
    return frozenset(
        desired.key
        for desired in resources
        if desired.record.claim
        and admins(desired.record.grants)
        and not lasting_admins(desired.grants)
    )


def keeps_an_admin(record: Record) -> bool:
    """Whether the resource keeps cluster-admin only because there is no other administrator."""
    return any(g.wanted and g.ending and g.state != "invalid" for g in admins(record.grants))


def has_news_of_an_admin(old: Record, new: Record) -> bool:
    """Whether a lasting administrator has just arrived, or has turned out not to be coming."""
    before = {(grant.id, grant.state) for grant in lasting_admins(old.grants)}
    now = {(g.id, g.state) for g in lasting_admins(new.grants) if g.state != "pending"}
    return bool(now - before or {id for id, _ in before} - {g.id for g in new.grants if g.wanted})
