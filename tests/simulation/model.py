"""What the promises allow eksid to do while it catches up. It imports nothing from eksid."""

import time
from dataclasses import replace
from itertools import product

from tests.simulation.asked import (
    EXISTS,
    MEMBER,
    TAGS,
    Orders,
    Parameters,
    account_and_name,
    facts_of,
    grants,
    is_request,
    key_of,
)

INVALID_KEPT_FOR = 24 * 3600  # seconds
_FAR_OFF = 10**6  # a day after every expiry


def _if_valid(principal):
    return replace(principal, request=None) if principal and principal.mistyped else principal


def _gives(fact, *inputs):
    return any(fact == found for found, _ in grants(*inputs))


def _rank(source):
    """For one service account, an administrator beats a tag, and a tag beats a request."""
    return 2 if is_request(source) else 1 if source == TAGS else 0


class Versions:
    """Every value that one input has had."""

    def __init__(self, first):
        self.all = [first]
        self.times = [time.time()]
        self.settled_at = 0

    def add(self, value):
        self.all.append(value)
        self.times.append(time.time())

    @property
    def now(self):
        return self.all[-1]

    @property
    def is_being_deleted(self):
        """For a cluster. Until EKS has finished, its last version follows its deletion again."""
        return bool(self.now) and self.all[-3:] == [self.now, None, self.now]

    @property
    def recent(self):
        """From the one that eksid last caught up with."""
        return self.all[self.settled_at :]


class Model:
    """eksid may act on any mixture of the versions that its inputs have had since it last settled.

    All the files are one input, since an apply is one step.
    """

    def __init__(self, clusters, principals):
        self.day = 0
        self.clusters = {name: Versions(None) for name in clusters}
        self.principals = {key: Versions(None) for key in principals}
        self.files = Versions(())
        self.orders = Versions(Orders())
        self.requests = Versions(())
        self.parameters = Versions(Parameters())
        self.settled_day = 0
        self.edited_roles = set()  # the ids of those whose trust policy someone has lately edited
        self.table_in_doubt = False  # it is a copy or was emptied, and that is not approved yet
        self.may_go = set()  # the facts whose removal has lately been approved
        self._typos_known = {}  # since when eksid has surely known of each mistyped set
        self.had = set()
        self._reached = set()  # where each role's tags had something, as (issuer, name)
        self.standing = set()
        self.table_was_lost = False  # since eksid last caught up
        self.holds_gains = True

    # ---- Finding the inputs of a resource ----

    def cluster_of(self, issuer):
        """Its last version."""
        versions = (cluster for each in self.clusters.values() for cluster in each.all[::-1])
        return next(each for each in versions if each and each.issuer == issuer)

    def born(self, issuer):
        versions = self.clusters[self.cluster_of(issuer).name]
        pairs = zip(versions.all, versions.times, strict=True)
        return next(at for cluster, at in pairs if cluster and cluster.issuer == issuer)

    def account_of(self, resource):
        place = resource[0]
        return place if place.isdigit() else self.cluster_of(place).account

    def short(self, resource):
        place, kind, name = resource
        return f"{place if place.isdigit() else self.cluster_of(place).name} {kind} {name}".strip()

    def principal_of(self, fact):
        """The key of the principal that it gives access to."""
        (_, kind, name), what = fact
        return key_of(self.account_of(fact[0]), what if kind == "association" else name)

    def _concerned(self, fact):
        """Each pair of a cluster and a principal that can be a reason for the fact."""
        place, kind, _ = fact[0]
        if kind == "node policy":
            return product(self.clusters.values(), [Versions(None)])
        cluster = [self.clusters[self.cluster_of(place).name]]
        if kind in ("provider", "documents"):
            return product(cluster, self.principals.values())
        return product(cluster, [self.principals.get(self.principal_of(fact), Versions(None))])

    def mixtures(self, cluster, principal):
        inputs = (cluster, principal, self.files)
        return product(*(set(each.recent) for each in inputs), self.recent_orders())

    def recent_orders(self):
        """Each mixture of the administrators' orders, the requests and their callers."""
        return {
            each
            for orders, requests in product(set(self.orders.recent), set(self.requests.recent))
            for each in self._with_requests(orders, requests, lambda versions: versions.recent)
        }

    @property
    def orders_now(self):
        (orders,) = self._with_requests(self.orders.now, self.requests.now, lambda it: [it.now])
        return orders

    def _with_requests(self, orders, requests, view):
        """A request ends with its caller. `view` gives the versions of one that eksid may see."""
        keys = {key_of(each.caller.account, each.caller.name) for each in requests}
        return {
            replace(orders, requests=tuple(each for each in requests if each.caller in callers))
            for callers in product(*(set(view(self.principals[key])) for key in keys))
        }

    def always(self, *clusters):
        """Each fact, with its source, that every recent mixture gives on all these versions."""
        return set().union(
            *(
                frozenset.intersection(
                    *(
                        grants(cluster, _if_valid(principal), *rest, self.day)
                        for cluster, principal, *rest in self._on_versions(clusters, key)
                    )
                )
                for key in self.principals
            )
        )

    def ever(self, *clusters):
        """Each fact that some recent mixture gives on one of these versions of a cluster."""
        return {f for key in self.principals for f, _ in self.ever_with_sources(key, *clusters)}

    def ever_with_sources(self, key, *clusters):
        mixtures = self._on_versions(clusters, key)
        return {pair for inputs in mixtures for pair in grants(*inputs, self.settled_day)}

    def _on_versions(self, clusters, key):
        inputs = (self.principals[key], self.files)
        return product(clusters, *(set(each.recent) for each in inputs), self.recent_orders())

    def facts_asked(self, request, cluster, principal):
        asks = request.asks if request.last_day is None or self.day <= request.last_day else ()
        return {fact for ask in asks for fact in facts_of(ask, cluster, principal.name)}

    def only_expires(self, fact):
        """In every recent mixture it has a reason, and none that lasts."""
        return all(
            _gives(fact, *inputs, self.settled_day) and not _gives(fact, *inputs, _FAR_OFF)
            for pair in self._concerned(fact)
            for inputs in self.mixtures(*pair)
        )

    def lasts(self, fact):
        """It has a reason now that does not expire."""
        return any(
            _gives(fact, c.now, _if_valid(p.now), self.files.now, self.orders_now, _FAR_OFF)
            for c, p in self._concerned(fact)
        )

    def may_be_pinned(self, key):
        """Whether a file's grants to the principal may be held, as recreated or for its path."""
        return None in self.principals[key].recent

    def has_left(self, account):
        return account == MEMBER and self.parameters.now.member != "in"

    def is_unpassable(self, fact):
        return fact[0][1] == "association" and fact[1] == self.parameters.now.unpassable

    # ---- While faults last ----

    def unallowed(self, facts):
        """Those of the facts that have no reason now. A mistyped set is no reason."""
        allowed = {fact for fact, _ in self._required() if not self.is_unpassable(fact)}
        return facts - allowed

    def may_seem_wanted(self, fact, hidden):
        """Whether it has a reason in an earlier version of inputs that eksid cannot read."""

        def views(versions, what):
            return set(versions.recent) if what in hidden else {versions.now}

        stored = self.orders.now, self.requests.now
        return not self.is_unpassable(fact) and any(
            _gives(fact, cluster, _if_valid(principal), self.files.now, orders, self.day)
            for orders in self._with_requests(*stored, lambda it: views(it, "principals"))
            for clusters, principals in self._concerned(fact)
            for cluster in views(clusters, "clusters")
            for principal in views(principals, "principals")
        )

    # ---- While eksid catches up ----

    def may_grant(self, fact):
        """It repairs what was in place when eksid last caught up, or has had a reason since."""
        return fact in self.had or any(self._recent_sources(fact))

    def _recent_sources(self, fact):
        return (
            by
            for pair in self._concerned(fact)
            for cluster, principal, *rest in self.mixtures(*pair)
            for found, by in grants(cluster, self._on(cluster, principal), *rest, self.settled_day)
            if found == fact
        )

    def must_stay(self, fact):
        return fact not in self.may_go and self.never_lapsed(fact)

    def never_lapsed(self, fact):
        """It was in place when eksid last caught up, and its reason has never lapsed since."""
        resource, what = fact
        rivals = {account_and_name(key)[1] for key in self.principals} - {what}
        rivals = rivals if resource[1] == "association" else ()
        claims = {by for rival in rivals for by in self._recent_sources((resource, rival))}
        by_irsa = (by for other in self._irsa_beside(fact) for by in self._recent_sources(other))
        if not all(map(is_request, claims)) or any(by_irsa):
            return False
        return any(
            all(
                standing in grants(on, self._without_gains(self._on(on, it)), *rest, self.day)
                for on, it, *rest in self.mixtures(*pair)
            )
            for standing in self.standing
            # A request takes a service account from nobody but another request.
            if standing[0] == fact and not (claims and is_request(standing[1]))
            for pair in self._concerned(fact)
        )

    def _irsa_beside(self, fact):
        """The facts by which other roles would have an association's service account."""
        (place, kind, subject), role = fact
        others = {account_and_name(key)[1] for key in self.principals} - {role}
        return {((place, "trust", name), subject) for name in others if kind == "association"}

    def disturbed(self, resource):
        """Someone else has changed the resource, or the table has forgotten it."""
        self.standing = {pair for pair in self.standing if pair[0][0] != resource}
        if resource[1] == "trust":  # mistyped tags do not get it back, and then need no provider
            self.standing.discard((((resource[0], "provider", ""), EXISTS), TAGS))

    def lost_record(self, cluster, kind):
        """Only its record says what a mistyped set had."""
        for fact, source in list(self.standing):
            if source == TAGS and fact[0][1] == kind != "provider":
                here = self.cluster_of(fact[0][0]).name == cluster
                versions = self.principals[self.principal_of(fact)].recent
                if here and any(each and each.mistyped for each in versions):
                    self.disturbed(fact[0])

    def lost_table(self):
        """It has been emptied, or replaced by a restored copy."""
        self.table_in_doubt = self.table_was_lost = True
        self.forget_typos()

    def _versions(self, principal):
        return self.principals[key_of(principal.account, principal.name)]

    def _on(self, cluster, principal):
        """A set that has been mistyped ever since eksid last caught up gains no new clusters."""
        if not (cluster and principal) or (cluster.issuer, principal.name) in self._reached:
            return principal
        mistyped = all(each.mistyped for each in self._versions(principal).recent if each)
        return replace(principal, request=None) if mistyped else principal

    def _without_gains(self, principal):
        """A mistyped set gains nothing, so what it newly asks for is no reason to keep an entry."""
        if not (principal and principal.mistyped and principal.request):
            return principal
        versions = self._versions(principal)
        times = zip(versions.recent, versions.times[versions.settled_at :], strict=True)
        if any(it and it.mistyped and time.time() - at >= INVALID_KEPT_FOR for it, at in times):
            return _if_valid(principal)
        # An ask that has lapsed in between may have been removed, or never made again.
        until_then = versions.recent[: versions.recent.index(principal) + 1]
        asks = (it.request.asks if it and it.request else () for it in until_then)
        kept = frozenset(principal.request.asks).intersection(*asks)
        return replace(principal, request=replace(principal.request, asks=kept))

    # ---- Once it has caught up ----

    def settled(self, facts):
        """eksid has caught up with every input, and has these facts in place."""
        self._reached = {
            (fact[0][0], account_and_name(self.principal_of(fact))[1])
            for fact, source in self.permitted()
            if source == TAGS and fact in facts and fact[0][1] != "provider"
        }
        self.had, self.settled_day = set(facts), self.day
        self.table_was_lost = False
        self.edited_roles, self.may_go = set(), set()
        self._typos_known = {
            key: self._typo_known_since(key)
            for key, each in self.principals.items()
            if each.now and each.now.mistyped
        }
        others = (self.files, self.orders, self.requests, self.parameters)
        for each in (*self.clusters.values(), *self.principals.values(), *others):
            each.settled_at = len(each.all) - 1
        self.standing = {pair for pair in self._required() if pair[0] in facts}

    def _typo_known_since(self, key):
        unbroken = all(each and each.mistyped for each in self.principals[key].recent)
        return self._typos_known.get(key, time.time()) if unbroken else time.time()

    def forget_typos(self):
        """For when the table has lost what it knew. The 24 hours may start again."""
        self._typos_known.clear()

    def _today(self, view):
        return {
            pair
            for cluster in (each.now for each in self.clusters.values())
            for principal in (each.now for each in self.principals.values())
            for pair in grants(
                cluster,
                principal and view(self._on(cluster, principal)),
                self.files.now,
                self.orders_now,
                self.day,
            )
        }

    def _required(self):
        # A choice: what a mistyped set "had" depends on what eksid saw before the typo.
        return self._today(_if_valid)

    def permitted(self):
        def with_earlier_access(principal):
            if not (principal.mistyped and principal.request):
                return principal
            known_since = self._typo_known_since(key_of(principal.account, principal.name))
            if time.time() - known_since > INVALID_KEPT_FOR:
                return _if_valid(principal)
            earlier = [p.request for p in self._versions(principal).all if p and p.request]
            kept = {ask for each in earlier for ask in each.asks if ask.startswith("access")}
            asks = principal.request.asks | kept
            return replace(principal, request=replace(principal.request, asks=asks))

        return self._today(with_earlier_access)

    def differences(self, ours, theirs):
        """`ours` are the facts on eksid's resources, and `theirs` is everyone else's resources."""
        required, permitted = self._required(), self.permitted()
        allowed = {fact for fact, _ in permitted}
        problems = [f"has no reason: {fact}" for fact in ours - allowed]
        firm = {fact for fact, source in required if not is_request(source)}
        problems += [f"overrides IRSA: {fact}" for fact in ours if self._irsa_beside(fact) & firm]
        for fact, source in required:
            resource = fact[0]
            if resource in theirs or fact in ours or self._irsa_beside(fact) & allowed:
                continue
            if resource[1] == "association":
                # A choice: among equals the holder stays, and which one that is depends on the
                # order in which eksid heard of them.
                best = min(_rank(by) for f, by in required if f[0] == resource)
                claims = {f for f, by in permitted if f[0] == resource and _rank(by) <= best}
                if ours & claims or fact not in claims:
                    continue
                if len(claims) > 1 and not self._holds_elsewhere(fact, ours):
                    continue
            problems.append(f"is missing: {fact}, from {source}")
        return sorted(problems)

    def _holds_elsewhere(self, fact, ours):
        (resource, role), account = fact, self.account_of(fact[0])
        return any(
            other[1:] == resource[1:] and what == role and self.account_of(other) == account
            for other, what in ours
        )
