"""Finds pods that no Pod Identity agent serves, to which an association gives nothing."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cache

from eksid_core.adapters.aws import AwsFailure
from eksid_core.kinds.agent.faults import addon_fault, agent_fault, fargate_fault
from eksid_core.kinds.agent.rules import AGENT
from eksid_core.kinds.outsiders import unread
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.readiness.rows import AccountState, Row
from eksid_core.stack import Stack
from eksid_core.store.partitions import cluster_sort_key

_ASSOCIATION, _SETTING = "pod-identity", "pod-identity-agent"


class Agents:
    """Judges rows by their clusters' agents. It reads each cluster's add-on once."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._addon = cache(lambda id: stack.eks(id.account, id.region).addon(id.name, AGENT))

    def with_faults(
        self,
        accounts: Iterable[AccountState],
        rows: Sequence[Row],
        *,
        associations: bool = False,
    ) -> list[Row]:
        """Returns the rows, with `podIdentityAgent` blocked where the add-on does not work.

        With `associations`, those get the reason too, and keep their state: they are in place,
        and serve the pods on sound nodes. The table does not follow an add-on's health.
        """
        kinds = (_SETTING, _ASSOCIATION) if associations else (_SETTING,)
        ids = {row.cluster_id for row in rows if row.ready and row.kind in kinds}
        clusters = [
            c for each in accounts if not each.left for c, _ in each.clusters if c.id in ids
        ]

        def judge(cluster: Cluster) -> tuple[Reason, Reason]:
            try:
                addon = self._addon(cluster.id)
            except AwsFailure as error:
                return unread(f"the add-on {AGENT}", error)
            return (addon and addon_fault(addon, cluster)) or NO_REASON, NO_REASON

        found = dict(
            zip((c.id for c in clusters), self._stack.pool.map(judge, clusters), strict=True)
        )

        def judged(row: Row) -> Row:
            if not (row.ready and row.kind in kinds and (id := row.cluster_id) and id in found):
                return row
            new = row.judged(*found[id])
            if row.kind == _SETTING:
                return new
            kept = replace(new, state=row.state)
            return kept if kept.needs_attention else row

        return list(map(judged, rows))

    def warnings(self, rows: Iterable[Row]) -> list[str]:
        """Returns warnings for the clusters whose ready associations may not reach their pods.

        They are only warnings, since EKS knows neither of an agent that Helm installed nor where a
        pod runs.
        """
        namespaces: dict[ClusterId, set[str]] = defaultdict(set)
        for row in rows:
            if row.cluster_id and row.ready and row.kind in (_ASSOCIATION, _SETTING):
                own = {row.subject.partition("/")[0]} if row.kind == _ASSOCIATION else set()
                namespaces[row.cluster_id] |= own
        found = self._stack.pool.map(
            lambda id: self._warnings(id, namespaces[id]), sorted(namespaces)
        )
        return [warning for warnings in found for warning in warnings]

    def _warnings(self, id: ClusterId, namespaces: set[str]) -> list[str]:
        cluster = self._stack.store.clusters(id.account).get(cluster_sort_key(id))
        if cluster is None:
            return []
        warnings = []
        try:
            eks = self._stack.eks(id.account, id.region)
            if fault := agent_fault(eks, cluster, self._addon(id), str(id)):
                warnings.append(str(fault))
            profiles = eks.fargate_profiles(id.name) if namespaces else []
            for namespace in sorted(namespaces):
                if found := fargate_fault(profiles, namespace):
                    warnings.append(f"{id}: {found[0]}")
        except AwsFailure as error:
            warnings.append(f"Could not check whether pods on {id} can use Pod Identity: {error}")
        return warnings
