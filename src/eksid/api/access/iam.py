"""What a listing of every account's IAM adds to the inventory, for `review` and `diff`."""

from dataclasses import replace

from eksid.api.access.inventory import Inventory, Question, who
from eksid.api.access.trust import trusted_irsa
from eksid.api.access.ways import Way
from eksid_core.model.mappings import Overrides
from eksid_core.model.principals import account_of, is_foreign, key_of_arn
from eksid_core.planning.revocations import REVOKED, revoked
from eksid_core.stack import Stack


def whole_inventory(stack: Stack, cluster: str | None) -> Inventory:
    inventory = who(stack, Question(cluster, whole_iam=True))
    return completed(inventory, stack.store.files.overrides.current())


def completed(inventory: Inventory, overrides: Overrides) -> Inventory:
    """Adds the IRSA that nothing asks for, and judges target roles and members' principals."""
    known = {(w.cluster_id, w.principal, w.subject) for w in inventory.access if w.kind == "irsa"}
    roles = (each for account in inventory.iam.values() for each in account.values())
    trusted = trusted_irsa((cluster for cluster, _ in inventory.resources), roles)
    unasked = [way for way in trusted if (way.cluster_id, way.principal, way.subject) not in known]
    ways = [_judged(way, inventory, overrides) for way in (*inventory.access, *unasked)]
    return replace(inventory, access=ways)


def _judged(way: Way, inventory: Inventory, overrides: Overrides) -> Way:
    """`who` has judged the principals of each cluster's own account."""
    arn = way.target_role or way.principal
    if way.dead:
        return way
    if revocation := overrides.revocation_of(arn):
        way = replace(way, caveat=revoked(revocation).text, code=REVOKED)
    account = account_of(arn)
    key, readings = key_of_arn(arn, account), inventory.iam.get(account)
    if readings is None or is_foreign(key) or (account == way.account and not way.target_role):
        return way
    fix = "Remove the access, and give it again if it is still wanted."
    if key not in readings:
        return replace(way, dead=f"{arn} does not exist.", code="no-such-principal", fix=fix)
    if not way.target_role and readings[key].identity.is_newer_than(way.created):
        text = "The principal was deleted and recreated after this entry was made."
        return replace(way, dead=text, code="dead-resource", fix=fix)
    return way
