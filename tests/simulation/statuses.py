"""Checks what `status` and the metrics say against what is so. It imports nothing from eksid."""

from tests.simulation.asked import EXISTS, key_of

# The kinds of row that speak for each kind of resource.
_KINDS = {
    "entry": ("access", "group", "entry"),
    "association": ("pod-identity", "association"),
    "trust": ("irsa", "trust"),
    "provider": ("oidc-provider", "provider", "irsa"),
    "documents": ("issuer", "documents"),
    "node policy": ("node-policy",),
}


def name_in(row):
    return (row.principal or "").rpartition("/")[2]


def speaks_for(model, row, fact):
    (place, kind, name), what = fact
    if row.kind not in _KINDS[kind] or row.account != model.account_of(fact[0]):
        return False
    if kind == "node policy":
        return name_in(row) == name
    if row.cluster != model.cluster_of(place).name:
        return False
    if kind == "association":
        return (row.subject, name_in(row)) == (name, what)
    if kind in ("entry", "trust"):
        return name_in(row) == name and (row.kind == kind or what in (EXISTS, row.subject))
    return True


def unreported(model, lingering, rows, metrics, hidden):
    """Returns what is wrong with the report of access that should have gone 15 minutes ago.

    `hidden` gives, for an account, the inputs that eksid cannot read there.
    """
    problems = []
    for fact in sorted(lingering):
        own = [row for row in rows if speaks_for(model, row, fact)]
        account = model.account_of(fact[0])
        if any(row.overdue for row in own):
            metric = "NotRevoked"
        elif any(row.state == "held" for row in own):
            metric = "Held"
        elif own and all(row.stale for row in own) and model.may_seem_wanted(fact, hidden(account)):
            metric = None if model.has_left(account) else "SweepFailures"
        else:
            problems.append(f"lingers, and is neither held nor overdue: {fact}, in {own}")
            continue
        if metric and not metrics[metric]:
            problems.append(f"lingers, with no {metric} for an alarm: {fact}, in {own}")
    return problems


def falsely_active(model, rows, there, may_be_unseen):
    """Returns the rows that say `active` of what AWS lacks, though eksid could know."""
    problems = []
    for row in (row for row in rows if row.state == "active"):
        lives = [cluster for cluster in model.clusters[row.cluster].recent if cluster]
        missing = [_facts_of(row, cluster) - there for cluster in lives]
        if not any(all(may_be_unseen(row, fact) for fact in facts) for facts in missing):
            problems.append(f"is active, and is not in AWS: {row}")
    return problems


def _facts_of(row, cluster):
    place, name = cluster.issuer, name_in(row)
    provider = ((place, "provider", ""), EXISTS)
    return {
        "access": {((place, "entry", name), row.subject)},
        "group": {((place, "entry", name), row.subject)},
        "pod-identity": {((place, "association", row.subject), name)},
        "irsa": {((place, "trust", name), row.subject), provider},
        "oidc-provider": {provider},
        "issuer": {((place, "documents", ""), "discovery")},
        "node-policy": {((row.account, "node policy", name), EXISTS)},
    }[row.kind]


def was_deleted(model, row):
    """Whether the row's cluster or principal has been deleted since eksid last caught up."""
    inputs = (model.clusters[row.cluster], model.principals.get(key_of(row.account, name_in(row))))
    return any(None in versions.recent for versions in inputs if versions)
