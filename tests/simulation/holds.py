"""Whether a hold had one of the documented reasons. It imports nothing from eksid."""

from itertools import product

from tests.simulation.asked import ADMIN, grants, key_of, removes_foreign


def was_due(model, line, trusted):
    """For a line of history. `trusted` has each issuer that someone else's statement has named."""
    cluster = model.clusters[line.cluster]
    lives = [each for each in cluster.recent if each]
    name = line.principal.rpartition("/")[2]
    principal = model.principals.get(key_of(line.account, name))
    match line.code:
        case "retag":
            return any(a.issuer == b.issuer and a.env != b.env for a, b in product(lives, lives))
        case "last-admin":
            restored = any((each.issuer, "entry", name) in model.restored_admins for each in lives)
            return line.subject == ADMIN and (
                restored or _lost_admin_by_surprise(model, cluster, principal)
            )
        case "in-use":
            return any(each.issuer in trusted for each in lives)
        case "maybe-in-use":
            return line.kind == "oidc-provider"  # `is_due` refuses it once AWS answers again
        case "principal-recreated":
            first = next(number for number, each in enumerate(principal.all) if each)
            return not line.source.startswith("tags") and None in principal.all[first:-1]
        case "foreign-older":
            return any(removes_foreign(*pair) for pair in product(lives, model.files.recent))
    return False


def _lost_admin_by_surprise(model, cluster, principal):
    """A change of the principal or the cluster took it, and not an apply, an order or expiry."""

    def is_admin(*inputs):
        return any(what == ADMIN for (_, what), _ in grants(*inputs, model.settled_day))

    # A mistyped set keeps what an earlier version asked for.
    versions = principal.all if principal.recent[0] and principal.recent[0].mistyped else ()
    pairs = list(product(set(cluster.recent), {*principal.recent, *versions}))
    return any(
        {is_admin(*pair, *rest) for pair in pairs if all(pair)} == {True, False}
        for rest in product(set(model.files.recent), set(model.orders.recent))
    )


def is_due(model, row, issuer, fleet):
    """For a row of `status`, when nothing is stale or failing any more."""
    match row.code:
        case "last-admin":
            held = (issuer, "entry", row.principal.rpartition("/")[2])
            others = [v for k, v in fleet.items() if k[:2] == held[:2] and k != held]
            return not any(ADMIN in each.facts and each.works for each in others)
        case "in-use":
            theirs = [each for (_, kind, _), each in fleet.items() if kind == "their trust"]
            return any(issuer.removeprefix("https://") in each.detail for each in theirs)
    return row.code != "maybe-in-use"
