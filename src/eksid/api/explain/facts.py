"""Reads a few principals and resources afresh, and runs the stack's own planning on them."""

from collections.abc import Callable, Iterable, Set
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from eksid.api.fleet import FleetReader
from eksid.api.plan.dry_run import current_cluster
from eksid_core.adapters.aws import AwsFailure
from eksid_core.controller.context import Context
from eksid_core.controller.observing import decide, describe
from eksid_core.controller.reading import Principals, read
from eksid_core.kinds import driver_for
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.principals import Principal, is_foreign
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.grants import Grant
from eksid_core.planning.mappings import ResolvedMapping, mappings_of
from eksid_core.planning.principals import Reading, observed
from eksid_core.planning.resources import Live
from eksid_core.planning.rules import Records
from eksid_core.planning.stages import (
    Decision,
    Inputs,
    Observation,
    PlannedChange,
    Sighting,
    make_plan,
)
from eksid_core.planning.work import Scope, Work
from eksid_core.stack import Stack
from eksid_core.store.partitions import cluster_sort_key

T = TypeVar("T")


class AccountFacts:
    """One account's files and principals. Each principal is read once, for all clusters."""

    def __init__(self, stack: Stack, account: str, clusters: Iterable[ClusterId]) -> None:
        self.stack = stack
        self.id = account
        self.applied = stack.store.files.applied(account).with_clusters(clusters)
        self.readings: dict[str, Reading | None] = {}
        self.stored: dict[str, Principal] = {}  # as the stack last saw them
        self.fresh: dict[str, Principal] = {}
        self._node_roles = stack.store.node_roles(account)

    def read(self, keys: Iterable[str]) -> None:
        """Reads from IAM and from the table those of the principals that it has not read yet."""
        new = {key for key in keys if key and not is_foreign(key) and key not in self.readings}
        if new:
            self.stored.update(self.stack.store.known_principals(self.id, new))
        for key in sorted(new):
            reading = self.stack.iam(self.id).read(key)
            if now := observed(key, self.stored.get(key), reading, self.applied, self._node_roles):
                self.fresh[key] = now
            self.readings[key] = reading  # last, since other threads take it to mean "all read"

    def mappings(self, key: str, principal: Principal | None) -> list[ResolvedMapping]:
        """Returns the mappings of a principal, which may be the fresh or the stored one."""
        return list(mappings_of(key, principal, self.applied, self.stack.settings.partition))

    def principals(self, _: AppliedFiles, keys: Set[str] | None, __: Records) -> Principals:
        """Gives a pass the principals as IAM has them now. It is a `PrincipalSource`."""
        self.read(keys or ())
        return Principals(self.fresh)

    def on_clusters(
        self, fleet: FleetReader, ids: list[ClusterId], ask: "Callable[[ClusterFacts], list[T]]"
    ) -> list[T]:
        """Returns all that `ask` finds on those of the clusters that this account has."""

        def ask_on(id: ClusterId) -> list[T]:
            cluster = current_cluster(self.stack, id, "nothing", self.applied)
            if cluster is None or cluster.gone:
                return []
            inputs = read(self.stack, cluster, _scope(), self.principals, self.applied)
            return ask(ClusterFacts(self, inputs))

        found = fleet.map(ask_on, [id for id in ids if id.account == self.id])
        return [answer for answers in found.values() for answer in answers]


def _scope(keys: Iterable[ResourceKey] = (), principals: Iterable[str] = ()) -> Scope:
    return Scope((Work(Cause("explain"), keys=tuple(keys), principals=tuple(principals)),))


class ClusterFacts:
    """Reads and plans one cluster's resources as they are needed. `CaseFacts` has its contract."""

    def __init__(self, account: AccountFacts, inputs: Inputs) -> None:
        self.account = account
        self.world = inputs.world
        self.id = inputs.world.cluster.id
        self.stack = account.stack
        self._inputs = inputs
        self._desired: dict[ResourceKey, DesiredResource] = {}
        self._live: dict[ResourceKey, Live | None] = {}

    def key_of(self, grant: Grant) -> ResourceKey:
        """Returns the key of the resource that serves the grant here."""
        return self.world.rules.key_of(grant, self.world.cluster.issuer)

    def resources(
        self, keys: set[ResourceKey], principals: Iterable[str]
    ) -> dict[ResourceKey, DesiredResource]:
        """Returns what a pass would decide for these resources, principals and known rivals."""
        account, scope = self.account, _scope(keys, principals)
        inputs = read(self.stack, self.world.cluster, scope, account.principals, account.applied)
        if keys & inputs.world.unreadable.records:  # a pass would decide nothing for them
            raise AwsFailure("A record that the answer needs is unreadable.")
        found = {r.key: r for r in decide(Context(self.stack), inputs).resources}
        self._desired |= found
        return found

    def live(self, key: ResourceKey) -> Live | None:
        if key not in self._live:
            self._live[key] = self._describe(key)
        return self._live[key]

    def _describe(self, key: ResourceKey) -> Live | None:
        desired = self._desired.get(key)
        if desired is None or not desired.want:  # a pass would look only for an orphan
            return driver_for(key.kind, self.stack, self.world).observe(key.name)
        sighting = describe(Context(self.stack), desired, self.world)
        if sighting.failure:
            raise AwsFailure(sighting.failure.reason.text)
        return sighting.live

    def plan(self, desired: DesiredResource) -> PlannedChange:
        sightings = {desired.key: Sighting(self.live(desired.key))}
        return make_plan(Observation(Decision(self._inputs, (desired,)), sightings)).changes[0]

    def reading(self, principal: str) -> Reading | None:
        return self.account.readings.get(principal)

    def recorded(self, key: ResourceKey) -> tuple[Grant, ...]:
        record = self.stack.store.records(self.id).get(key)
        return record.grants if record else ()

    def queued(self, key: ResourceKey) -> bool:
        return any(note.covers(key) for note in self._work)

    def unseen(self, principal: str) -> bool:
        known = self.stack.store.clusters(self.id.account).get(cluster_sort_key(self.id))
        cluster = self.world.cluster
        same = known and replace(known, node_roles=cluster.node_roles, retagged=cluster.retagged)
        account = self.account
        return same != cluster or account.stored.get(principal) != account.fresh.get(principal)

    @cached_property
    def _work(self) -> list[Work]:
        return self.stack.store.work(self.id).values()
