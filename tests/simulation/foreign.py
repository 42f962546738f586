"""Which of others' resources eksid may remove, and must. It imports nothing from eksid."""

from collections import Counter

from tests.simulation.asked import (
    ADMIN,
    EXISTS,
    Principal,
    account_and_name,
    foreign_settings,
    grants,
    removes_foreign,
)

MOST_REMOVALS = 3


class Foreign:
    def __init__(self, model):
        self.model = model
        self.older = set()  # the ids of those that need an approval first
        self.removals = Counter()

    def look(self, theirs):
        """Notes the resources that are there while nothing says `remove`."""
        model = self.model
        for resource, found in theirs.items():
            if _gives_access(resource, found) and not any(
                cluster and removes_foreign(cluster, files)
                for cluster in self._cluster(resource).recent
                for files in model.files.recent
            ):
                self.older.add(found.id)

    def approved(self, issuer, fleet):
        self.older -= {found.id for resource, found in fleet.items() if resource[0] == issuer}

    def may_remove(self, resource, found):
        if not _gives_access(resource, found):
            return False
        model, key = self.model, self._principal(resource, found)
        if any(_revoked(key, orders) for orders in model.orders.recent):
            return True
        return found.id not in self.older and any(
            _unwanted(resource, key, cluster, [principal], files, orders, model.day)
            for cluster, principal, files, orders in model.mixtures(
                self._cluster(resource), model.principals[key]
            )
        )

    def must_be_gone(self, resource, found):
        """Once eksid has caught up, and every hold is approved."""
        if not _gives_access(resource, found) or self.removals[resource] >= MOST_REMOVALS:
            return False
        model, key = self.model, self._principal(resource, found)
        if _revoked(key, model.orders.now):
            return True
        own = model.principals[key].now
        if ADMIN in found.facts or (own and own.mistyped):
            return False
        # A mapping asks even while its principal does not exist.
        everyone = [each.now or _named(name) for name, each in model.principals.items()]
        today = (model.files.now, model.orders_now, model.day)
        return _unwanted(resource, key, self._cluster(resource).now, everyone, *today)

    def _cluster(self, resource):
        return self.model.clusters[self.model.cluster_of(resource[0]).name]

    def _principal(self, resource, found):
        return self.model.principal_of((resource, min(found.facts, default=EXISTS)))


def _gives_access(resource, found):
    return resource[1] in ("entry", "association") and not found.for_nodes


def _named(key):
    account, name = account_and_name(key)
    return Principal(name, account=account)


def _revoked(key, orders):
    return any(each.foreign and each.covers(*account_and_name(key)) for each in orders.revocations)


def _unwanted(resource, key, cluster, principals, files, orders, day):
    if not (cluster and removes_foreign(cluster, files)):
        return False
    allowed = {each.allow_foreign for each in foreign_settings(cluster, files)}
    asked = {f[0] for each in principals for f, _ in grants(cluster, each, files, orders, day)}
    return account_and_name(key)[1] not in allowed and resource not in asked
