"""Whether a hold had one of the documented reasons. It imports nothing from eksid."""

import time
from itertools import product

from tests.simulation.asked import ADMIN, Orders, grants, key_of, removes_foreign
from tests.simulation.due_holds import NEW_FOR
from tests.simulation.statuses import name_in

# A line of history has its reason's code, where a row of `status` has the hold's id.
_KINDS = {
    "retag": "retag",
    "last-admin": "admin",
    "in-use": "in-use",
    "maybe-in-use": "maybe-in-use",
    "principal-recreated": "recreated",
    "foreign-older": "foreign",
    "retag-gain": "gain",
    "unexpected-path": "path",
    "not-passable": "unpassable",
    "table-replaced": "table",
    "not-revoked": "table",  # no other hold keeps access under this code
}


def was_due(model, line, trusted):
    """For a line of history. `trusted` has each issuer that someone else's statement has named."""
    return _had_reason(model, _KINDS[line.code], line, trusted)


def is_due(model, row, fleet, trusted):
    """For a row of `status`, when nothing is stale or failing any more."""
    kind = row.hold.rpartition("-")[0]
    if row.code == "maybe-in-use" or not _had_reason(model, kind, row, trusted):
        return False
    if kind not in ("admin", "in-use"):
        return True
    issuer = model.clusters[row.cluster].now.issuer
    if kind == "in-use":
        theirs = [each for (_, what, _), each in fleet.items() if what == "their trust"]
        return any(issuer.removeprefix("https://") in each.detail for each in theirs)
    admins = {r for r, it in fleet.items() if r[0] == issuer and ADMIN in it.facts and it.works}
    held = (issuer, "entry", name_in(row))
    return held in admins and not any(model.lasts((each, ADMIN)) for each in admins - {held})


def _had_reason(model, kind, held, trusted):
    # A principal's hold is raised even while its mapping matches no cluster.
    clusters = model.clusters.get(held.cluster)
    lives = [each for each in clusters.recent if each] if clusters else []
    principal = model.principals.get(key_of(held.account, name_in(held)))
    retagged = {
        a.issuer for a, b in product(lives, lives) if a.issuer == b.issuer and a.traits != b.traits
    }
    match kind:
        case "retag":
            return bool(retagged)
        case "gain":
            is_old = any(time.time() - model.born(issuer) > NEW_FOR for issuer in retagged)
            return model.holds_gains and is_old and held.cluster != "lab"
        case "admin":
            return held.subject == ADMIN and _lost_admin(model, lives, principal)
        case "in-use":
            return any(each.issuer in trusted for each in lives)
        case "maybe-in-use":
            return held.kind == "oidc-provider"
        case "recreated":
            first = next(number for number, each in enumerate(principal.all) if each)
            return held.source.startswith(("file", "grant")) and None in principal.all[first:-1]
        case "path":
            at_path = any(each and each.path != "/" for each in principal.all)
            return held.source.startswith(("file", "grant")) and at_path
        case "unpassable":
            return any(each.unpassable == name_in(held) for each in model.parameters.recent)
        case "foreign":
            return any(removes_foreign(*pair) for pair in product(lives, model.files.recent))
        case "table":
            return model.table_was_lost
    return False


def _lost_admin(model, lives, principal):
    """Something other than expiry, `grant --end` or a revocation took it, or cut it short."""

    def days_as_admin(*inputs):
        days = range(model.settled_day, model.day + 3)  # the last is after every expiry
        return sum(any(f[1] == ADMIN for f, _ in grants(*inputs, day)) for day in days)

    # A mistyped set keeps what an earlier version asked for, and then loses it.
    mistyped = any(each and each.mistyped for each in principal.recent)
    versions = {each for each in (principal.all if mistyped else principal.recent) if each}
    mixtures = list(product(set(lives), versions, set(model.files.recent)))
    for requests in {(), *(each.requests for each in model.recent_orders())}:
        answers = {days_as_admin(*it, Orders(requests=requests)) for it in mixtures}
        if any(answers) and (mistyped or len(answers) > 1):
            return True
    return False
