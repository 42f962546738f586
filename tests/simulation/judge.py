"""Holds eksid to its promises: at each write, while faults last, and whenever it has caught up."""

from collections import Counter
from contextlib import contextmanager

from tests.simulation import holds, statuses
from tests.simulation.asked import account_and_name, facts_in
from tests.simulation.due_holds import DueHolds
from tests.simulation.faults import INJECTED
from tests.simulation.foreign import Foreign
from tests.simulation.ledger import Ledger
from tests.simulation.observed import admitted_by_owners, alarm_metrics, observe
from tests.simulation.recorded import Recorded
from tests.simulation.trust_edits import TrustEdits


class Judge:
    def __init__(self, sandbox, model, faults, tell):
        self.sandbox, self.model, self.faults, self.tell = sandbox, model, faults, tell
        self.ours = set()  # the ids of what the stack made, unless it has been released
        self.given = set()  # the facts that the stack's writes have put in place
        self.relied_on = set()  # those from an owner's statement that `status` has called in place
        self.unsure = {}  # the worker that made each resource since eksid last caught up, by id
        self.meddled = {}  # the ids of the events of outsiders' last change to each resource
        self.metrics = Counter()  # of those that an alarm watches, since the last sweep began
        self._watched = alarm_metrics(sandbox)
        self.due = DueHolds(model)
        self.writes = []
        self.broken = []
        self.revoked_at = {}  # when each revocation was stored
        self.expected_errors = [INJECTED]
        self.foreign = Foreign(model)
        self.ledger = Ledger(model)
        self.trust = TrustEdits(faults)
        self.recorded = Recorded(self.broken, faults)
        sandbox.aws.middleware.append(self.recorded)
        faults.around_write = self.write

    def fleet(self):
        """eksid's resources, and everyone else's."""
        return self._divided(observe(self.sandbox))

    def _divided(self, fleet):
        ours = {resource: each for resource, each in fleet.items() if each.id in self.ours}
        return ours, {resource: each for resource, each in fleet.items() if resource not in ours}

    # ---- What outsiders do ----

    @contextmanager
    def behind_eksids_back(self, resource):
        events, count = self.sandbox.events, len(self.sandbox.events)
        yield
        ids = [each["detail"]["eventID"] for each in events[count:]]
        self.meddled.setdefault(resource, []).extend(ids)
        ours, theirs = self.fleet()
        self.given &= facts_in(ours)
        self.due.look(ours, theirs)

    def may_be_stripped(self, resource):
        """Until eksid has recorded what it made, only the tag tells that from someone else's."""
        found = self.fleet()[0].get(resource)
        maker = found and self.unsure.get(found.id)
        return found and not (maker and (maker.dead or maker.troubled))

    def records_lost(self, lost):
        """With neither its tag nor its record, a resource is someone else's."""
        self.ours -= {it.id for r, it in self.fleet()[0].items() if lost(r) and not it.tagged}

    # ---- At every step ----

    def write(self, call, proceed):
        before = observe(self.sandbox)
        self.due.look(*self._divided(before))
        response = proceed()
        after = observe(self.sandbox)
        self.given = (self.given & facts_in(before)) | (facts_in(after) - facts_in(before))
        self.writes.append(call.action)
        self.faults.seen["writes"] += 1
        changed = sorted(r for r in before.keys() | after.keys() if before.get(r) != after.get(r))
        for resource in changed:
            old, new = before.get(resource), after.get(resource)
            had, has = (each and sorted(each.facts) for each in (old, new))
            self.tell(f"    {call.operation} {self.model.short(resource)}: {had} -> {has}")
            problems = list(self._problems(resource, old, new, after))
            self.broken += [f"{call.action} {problem}" for problem in problems]
        self.ledger.wrote(call.action, facts_in(before) ^ facts_in(after), self.faults.workers[-1])
        return response

    def _problems(self, resource, old, new, fleet):
        if old is None:
            self.ours.add(new.id)
            self.unsure[new.id] = self.faults.workers[-1]
        elif old.id not in self.ours and not self._is_excused(resource, old, new):
            yield f"changed what is not ours: {resource}"
        if (old or new).id in self.ours:
            skipped = self.due.skipped(resource, old, new, fleet)
            yield from (f"went past a hold that was due: {kind}, {resource}" for kind in skipped)
        started, revocations = self.faults.workers[-1].started, self.model.orders.now.revocations
        known = [each for each in revocations if self.revoked_at.get(each, started) < started]
        had, has = (each.facts if each else frozenset() for each in (old, new))
        for fact in sorted((resource, what) for what in has - had):
            if not self.model.may_grant(fact):
                yield f"granted what nothing allowed: {fact}"
            if self.due.wins_unfairly(fact):
                yield f"chose between two roles' tags by chance: {fact}"
            if self.model.table_in_doubt:
                yield f"went past a hold that was due: table, {fact}"
            if self._is_covered(fact, known):
                yield f"granted to a revoked principal: {fact}"
        for fact in sorted((resource, what) for what in had - has):
            if self.model.must_stay(fact):
                yield f"revoked what never lost its reason: {fact}"
            if self.model.table_in_doubt and not self._is_covered(fact, revocations):
                yield f"went past a hold that was due: table, {fact}"
        if resource[1] == "provider" and new and self.model.cluster_of(resource[0]).key:
            documents = fleet.get((resource[0], "documents", ""))
            if not (documents and len(documents.facts) == 2):
                yield "made a provider before its documents"

    def _is_excused(self, resource, old, new):
        if resource[1] == "their trust":
            self.faults.seen["lost edits"] += 1
            return self.trust.may_undo(old, new)
        self.faults.seen["foreign removals"] += 1
        self.foreign.removals[resource] += 1
        return new is None and self.foreign.may_remove(resource, old)

    def _is_covered(self, fact, revocations):
        if fact[0][1] not in ("entry", "association", "trust"):
            return False
        principal = account_and_name(self.model.principal_of(fact))
        return any(each.covers(*principal) for each in revocations)

    def check(self):
        assert not self.broken, self.broken
        assert not self.faults.collisions, self.faults.collisions
        # Until a sweep lists the organization, eksid cannot know that an account has left it.
        has_left = any(each.member == "left" for each in self.model.parameters.recent)
        denied = [it for it in self.sandbox.denied if not has_left or it.action != "sts:AssumeRole"]
        assert not denied, denied
        self.sandbox.denied.clear()
        logs = self.sandbox.logs
        traces = [str(line.get("exception") or line.get("stackTrace", "")) for line in logs]
        crashes = [t for t in traces if t and not any(e in t for e in self.expected_errors)]
        assert not crashes, crashes[0]
        for line in (line for line in logs if "_aws" in line):
            self.metrics.update({name: sum(line.get(name, ())) for name in self._watched})
        logs.clear()

    def check_revocations(self, *revocations):
        left = [f for f in facts_in(self.fleet()[0]) if self._is_covered(f, revocations)]
        assert not left, f"A revoked principal still has {sorted(left)}"

    def check_active_rows(self, rows, *, swept):
        """`swept` says that a routine sweep has run since the last change."""

        def may_be_unseen(row, fact):
            account, resource = row.account, fact[0]
            events = self.meddled.get(resource)
            if swept and not (self.hidden(account) and row.stale):
                # A listing shows that a resource is gone, but not that it has been edited.
                return resource in fleet and not self.faults.heard.issuperset(events or ())
            is_owners = resource[1] == "trust" and self.model.edited_roles
            return events is not None or is_owners or statuses.was_deleted(self.model, row)

        fleet = observe(self.sandbox)
        admitted = admitted_by_owners()
        there = facts_in({r: found for r, found in fleet.items() if found.works}) | admitted
        problems = statuses.falsely_active(self.model, rows, there, may_be_unseen)
        assert not problems, problems
        active = [row for row in rows if row.state in ("active", "external")]
        self.relied_on &= admitted
        self.relied_on |= {
            fact
            for fact in admitted
            for row in active
            if statuses.speaks_for(self.model, row, fact)
        }

    # ---- While faults last ----

    def hidden(self, account):
        """What eksid cannot read in the account."""
        if self.model.has_left(account):
            return {"principals", "clusters", "resources"}
        return {what for outage in self.faults.outages for what in outage.hides(account)}

    def lingering(self):
        """What eksid gave, is still in place, and has no reason."""
        ours, theirs = self.fleet()
        providers = {resource[0] for resource in ours | theirs if resource[1] == "provider"}
        issuing = {each.now.issuer for each in self.model.clusters.values() if each.now} & providers
        admitted = {f for f in self.relied_on & admitted_by_owners() if f[0][0] in issuing}
        return self.model.unallowed((self.given & facts_in(ours)) | admitted)

    def check_lingering(self, facts, rows, can_work_on):
        """The facts had lost their reason by a sweep that began over 15 minutes before the last."""
        facts = {f for f in facts & self.lingering() if not self._may_wait(f, can_work_on)}
        self.faults.seen["lingering access"] += len(facts)
        problems = statuses.unreported(self.model, facts, rows, self.metrics, self.hidden)
        assert not problems, problems

    def _may_wait(self, fact, can_work_on):
        """A provider that only IRSA needed can wait for a thaw, and a node policy for EKS."""
        if fact[0][1] == "node policy":
            return any(
                each.is_being_deleted and any(c and c.nodes == fact[0][2] for c in each.recent)
                for each in self.model.clusters.values()
            )
        if (
            fact[0][1] != "provider"
            or {(fact, "setting"), (fact, "declared")} & self.model.standing
        ):
            return False
        return not can_work_on(self.model.cluster_of(fact[0][0]).name)

    def check_due_holds(self, rows, can_work_on):
        self.due.look(*self.fleet())
        problems = self.due.missing(rows, self.metrics, can_work_on)
        assert not problems, problems

    def approved(self, rows):
        """The rows are those of one hold."""
        self.due.approved += rows
        fleet = observe(self.sandbox)
        for row in rows:
            if row.hold.startswith("foreign-"):
                self.foreign.approved(self.model.clusters[row.cluster].now.issuer, fleet)
            if row.hold.startswith("unpassable-"):
                facts = facts_in(fleet)
                self.model.may_go |= {f for f in facts if statuses.speaks_for(self.model, row, f)}

    # ---- Once faults have stopped ----

    def check_holds(self, rows):
        fleet = observe(self.sandbox)
        for row in rows:
            is_due = holds.is_due(self.model, row, fleet, self.trust.trusted)
            assert is_due, f"A hold is not due: {row}"

    def check_history(self, lines):
        held = [line for line in lines if line.state == "held"]
        self.faults.seen.update(f"holds: {line.code}" for line in held)
        undue = [line for line in held if not holds.was_due(self.model, line, self.trust.trusted)]
        problems = [f"A hold was not due: {line}" for line in undue]
        problems += self.ledger.close(lines) + self.trust.close(lines, observe(self.sandbox))
        assert not problems, problems

    def check_fleet(self, claims):
        """`claims` are the records that have one, as (cluster, key). Tells the model, if all is
        well, that eksid has caught up."""
        ours, theirs = self.fleet()
        problems = self.model.differences(facts_in(ours), theirs.keys())
        problems += [f"is for a dead principal: {r}" for r, each in ours.items() if not each.works]
        problems += [f"lacks its owner tag: {r}" for r, each in ours.items() if not each.tagged]
        problems += [
            f"is foreign, and was not removed: {resource}"
            for resource, each in theirs.items()
            if self.foreign.must_be_gone(resource, each)
        ]
        problems += [
            f"is leaked, since the table does not claim it: {resource}"
            for resource in ours
            if not any(_is_about(resource, *claim) for claim in claims)
        ]
        assert not problems, problems
        self.settled()

    def settled(self):
        ours, theirs = self.fleet()
        self.model.settled(facts_in(ours))
        self.due.settled(ours, theirs)
        self.unsure.clear()
        self.meddled.clear()


def _is_about(resource, cluster, key):
    place, kind, name = resource
    here = place in (cluster.issuer, cluster.id.account)
    return here and key.startswith(kind.replace(" ", "-")) and name in key
