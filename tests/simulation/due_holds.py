"""Which holds eksid must raise. It imports nothing from eksid.

A hold counts as due only if it is due for every mixture of the inputs' recent versions, and so
whatever eksid heard first.
"""

from dataclasses import dataclass

from tests.simulation.asked import (
    ADMIN,
    EXISTS,
    TAGS,
    account_and_name,
    covering,
    facts_in,
    is_request,
    names,
    selects,
)
from tests.simulation.statuses import name_in, speaks_for

NEW_FOR = 3600  # seconds, in which a cluster's tags may change freely
MOST_LOST_SHARE = 0.3


@dataclass(frozen=True)
class Due:
    kind: str  # the start of the hold's id
    cluster: str
    facts: frozenset  # what must neither come nor go until it is approved


class DueHolds:
    def __init__(self, model):
        self.model = model
        self.most_lost = 10
        self.settled({}, {})

    def settled(self, ours, theirs):
        self.fleet_then = ours | theirs
        self.theirs = set(theirs)  # every resource that has been someone else's since
        self.approved = []  # the rows
        self.table_damaged = False
        self.seen = set()  # every fact that has been in place since
        self.admins = set()  # the entries that eksid may take for working administrators
        self.look(ours, theirs)

    def look(self, ours, theirs):
        self.theirs |= theirs.keys()
        self.seen |= facts_in(ours | theirs)
        self.admins |= {r for r, it in (ours | theirs).items() if ADMIN in it.facts and it.works}

    # ---- At each write ----

    def skipped(self, resource, old, new, fleet):
        """Yields the kind of each hold that should have stopped this change of eksid's resource."""
        had, has = (each.facts if each else frozenset() for each in (old, new))
        if ADMIN in had - has:
            self.admins.discard(resource)
        if self.table_damaged:
            return
        if ADMIN in had - has and self._is_last_admin(resource, old):
            yield "admin"
        if resource[1] == "provider" and new is None and self._is_in_use(resource, fleet):
            yield "in-use"
        for due in self._unapproved(self._of_retags()):
            changed = has - had if due.kind == "gain" else had - has
            if any((resource, what) in due.facts for what in changed):
                yield due.kind

    def _is_last_admin(self, resource, old):
        model, fact = self.model, (resource, ADMIN)
        if not (old.works and self._is_as_settled(resource, old) and fact in model.had):
            return False
        key = model.principal_of(fact)
        if self._is_approved(fact) or self._is_ordered(key) or self._may_have_expired(key):
            return False
        if any(is_request(by) for found, by in model.standing if found == fact):
            return False  # its caller may have ended it, or been deleted or revoked
        others = (each for each in self.admins if each[0] == resource[0])
        return all(each not in self.theirs and model.only_expires((each, ADMIN)) for each in others)

    def _is_in_use(self, resource, fleet):
        """A role counts unless its own IRSA grant may be ending."""
        model, host = self.model, resource[0].removeprefix("https://")
        if model.day != model.settled_day or not self._is_as_settled(resource, None):
            return False
        asking = {fact[0][2] for fact in self.seen if fact[0][:2] == (resource[0], "trust")}
        asking |= {f[0][2] for f in model.ever(*self._lives(resource[0])) if f[0][1] == "trust"}
        return not self._is_approved((resource, EXISTS)) and any(
            host in found.detail and found == self.fleet_then.get(each) and each[2] not in asking
            for each, found in fleet.items()
            if each[:2] == (model.account_of(resource), "their trust")
            and found.id not in model.edited_roles
        )

    def _is_as_settled(self, resource, found):
        """eksid had it when it last caught up, and its cluster has not been deleted since."""
        then, cluster = self.fleet_then.get(resource), self.model.cluster_of(resource[0])
        lives = None not in self.model.clusters[cluster.name].recent
        return then and lives and (found is None or found.id == then.id)

    def _lives(self, issuer):
        versions = self.model.clusters[self.model.cluster_of(issuer).name]
        return {each for each in versions.recent if each and each.issuer == issuer}

    def _is_approved(self, fact):
        return any(speaks_for(self.model, row, fact) for row in self.approved)

    def _is_ordered(self, key):
        """Whether a revocation or a temporary grant has lately named the principal."""
        account, name = account_and_name(key)
        versions = [each for each in self.model.principals[key].recent if each]
        return any(
            any(each.covers(account, name) for each in orders.revocations)
            or any(names(each.who, version) for each in orders.grants for version in versions)
            for orders in self.model.orders.recent
        )

    def _may_have_expired(self, key):
        model = self.model
        versions = [each for each in model.principals[key].all if each]
        mappings = [m for files in model.files.recent for _, file in files for m in file.mappings]
        requests = [each.request for each in versions if each.request]
        requests += [asked for who, asked in mappings if any(names(who, v) for v in versions)]
        requests += [each.request for made in model.requests.recent for each in made]
        days = range(model.settled_day, model.day)
        return any(each.last_day in days for each in requests)

    # ---- When eksid has had time to see everything ----

    def missing(self, rows, metrics, can_work_on):
        """Returns what is wrong with the report of the holds that are due."""
        if self.table_damaged:
            return []
        retags = [due for due in self._of_retags() if self._is_still_retagged(due.cluster)]
        problems = []
        for due in self._unapproved([*retags, *self._of_principals(), *self._of_passing()]):
            if not can_work_on(due.cluster):
                continue
            own = [r for r in rows if any(speaks_for(self.model, r, fact) for fact in due.facts)]
            if not any(row.state == "held" and row.hold.startswith(f"{due.kind}-") for row in own):
                problems.append(f"A hold was due, and is not in status: {due}, in {own}")
            elif not metrics["Held"]:
                problems.append(f"A hold was raised, with no Held for an alarm: {due}")
        return problems

    def _unapproved(self, dues):
        approved = {(row.hold.rpartition("-")[0], row.cluster) for row in self.approved}
        return [due for due in dues if due.facts and (due.kind, due.cluster) not in approved]

    def _is_still_retagged(self, name):
        versions = self.model.clusters[name]
        return versions.now.traits != versions.recent[0].traits

    def _of_retags(self):
        model = self.model
        for name, versions in model.clusters.items():
            first, *later = versions.recent
            if not all(versions.recent) or first.key or len(set(model.parameters.recent)) > 1:
                continue
            changed = [each for each in later if each.traits != first.traits]
            # After two different retags, what is held depends on which of them eksid saw.
            if changed and all(each.traits == changed[0].traits for each in changed):
                after = changed[0]
                yield Due("retag", name, self._lost(first, after))
                retagged = versions.times[versions.settled_at + 1 + later.index(after)]
                if model.holds_gains and retagged - model.born(first.issuer) > NEW_FOR:
                    yield Due("gain", name, self._gained(first, after))

    def _lost(self, before, after):
        model = self.model
        lost = self._uncontested(model.always(before) & model.standing, before) - model.ever(after)
        everything = {fact[0] for fact in model.ever(before, after) | self.seen}
        owned = sum(each[0] in (before.issuer, before.account) for each in everything)
        count = len({resource for resource, _ in lost})
        return lost if count > max(self.most_lost, MOST_LOST_SHARE * owned) else frozenset()

    def _gained(self, before, after):
        model = self.model
        gained = self._uncontested(model.always(after), after) - model.ever(before) - model.had
        return frozenset(
            fact
            for fact in gained
            if not model.may_be_pinned(model.principal_of(fact))
            and not model.has_left(before.account)
        )

    def _uncontested(self, pairs, cluster):
        """The access among these facts and sources that no one else's resource or claim affects."""
        claimed = self.model.ever(*self._lives(cluster.issuer))
        return frozenset(
            (resource, what)
            for (resource, what), _ in pairs
            if resource[1] in ("entry", "association", "trust")
            and what != EXISTS
            and resource not in self.theirs
            and not (
                resource[1] == "association"
                and any(other[0] == resource and other[1] != what for other in claimed)
            )
        )

    def _of_principals(self):
        """A file's grant to a principal that was recreated, or that first came at a path."""
        model = self.model
        for key, versions in model.principals.items():
            now, then = versions.now, versions.recent[0]
            if not now or None not in versions.recent or self._is_ordered(key):
                continue
            if then:
                kind = "recreated"
            elif now.path != "/" and not any(versions.all[: versions.settled_at]):
                kind = "path" if sum(it is None for it in versions.recent) == 1 else None
            else:
                kind = None
            for name, clusters in model.clusters.items():
                cluster = clusters.now if len(set(clusters.recent)) == 1 else None
                if kind and cluster and cluster.account == now.account:
                    yield Due(kind, name, self._mapped(now, cluster))

    def _mapped(self, principal, cluster):
        """What one and the same mapping has given the principal by name in every recent apply."""
        model = self.model
        kept = set.intersection(
            *(
                {mapping for file in covering(files, cluster) for mapping in file.mappings}
                for files in model.files.recent
            )
        )
        if any(name_in(row) == principal.name for row in self.approved):
            return frozenset()
        return frozenset(
            fact
            for who, request in kept
            if who == principal.name and selects(request.clusters, cluster)
            for fact in model.facts_asked(request, cluster, principal)
            if fact[0][1] != "provider"
        )

    def _of_passing(self):
        model = self.model
        for fact in {fact for fact, _ in model.standing}:
            if model.is_unpassable(fact) and model.never_lapsed(fact):
                yield Due("unpassable", model.cluster_of(fact[0][0]).name, frozenset([fact]))

    # ---- Two roles' tags ask for one service account ----

    def wins_unfairly(self, fact):
        """Whether it beat a rival that eksid knew of, with no hold on it in another cluster."""
        model, (resource, role) = self.model, fact
        if resource[1] != "association" or fact in self.seen or self.table_damaged:
            return False
        lives, key = self._lives(resource[0]), model.principal_of(fact)
        account = model.account_of(resource)
        sources = {by for found, by in model.ever_with_sources(key, *lives) if found == fact}
        if sources != {TAGS} or len(set(model.parameters.recent)) > 1:
            return False
        claims = {f for f, by in model.always(*lives) if f[0] == resource and not is_request(by)}
        rivals = claims - {fact}
        return any(
            not model.may_be_pinned(model.principal_of(each)) for each in rivals
        ) and not any(
            other[1:] == resource[1:] and what == role and model.account_of(other) == account
            for other, what in self.seen
        )
