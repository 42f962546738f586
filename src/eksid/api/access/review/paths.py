"""Finds indirect paths: whoever can run pods in a namespace can use the roles there."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from eksid.api.access.model import Access
from eksid.api.access.powers import Power
from eksid.api.access.review.findings import Finding, Path, PathStep, cluster_names
from eksid.api.access.review.survey import Powers, Survey
from eksid.api.access.trust import has_exceptions
from eksid.api.choices import Severity
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import count
from eksid_core.model.text import matches, overlap

MOST_GUESSES = 10  # paths that a finding lists where RBAC could bind a name to anything

_FIX = "Narrow the access, or move the service account to a namespace that they cannot reach."
_REQUEST_FIX = "Confirm that the callers may use these roles, or narrow the guardrail."
_RBAC_FIX = "Look for the name in `kubectl get rolebindings,clusterrolebindings -A -o wide`."


class _Binding(NamedTuple):
    """A service account, and the roles that its pods assume in turn."""

    namespace: str  # like the name, a pattern where a trust policy has one
    name: str
    roles: tuple[str, ...]
    certain: bool


def indirect_paths(survey: Survey, asked: set[str]) -> Iterator[Finding]:
    """Yields the paths that have one of `asked` at any step. Like principals share a finding."""
    graph = _Graph(survey)
    alike = defaultdict(list)
    for arn, powers in sorted(survey.powers.items()):
        for unbounded in (False, True):
            part = {
                p: on for p, on in _usable(powers).items() if (p.namespace is None) == unbounded
            }
            alike[frozenset(part.items()), unbounded].append(arn)
    for (items, unbounded), holders in alike.items():
        powers = dict(sorted(items, key=lambda item: repr(item[0])))
        every = list(graph.paths(powers))
        named = [arn for arn in holders if arn in asked]
        to_asked = [path for path in every if any(step.name in asked for step in path.steps)]
        for who, paths in (
            (named, every),
            ([arn for arn in holders if arn not in asked], to_asked),
        ):
            if who and (paths := [path for path in paths if [path.role] != who]):
                finding = _finding(survey, who, powers, paths)
                yield _unbounded(finding) if unbounded else finding


def _usable(powers: Powers) -> Powers:
    """Marks a requested binding as certain only where its holder can surely run pods."""
    usable = {power: where for power, where in powers.items() if not power.binds}
    own = [(power, where) for power, where in usable.items() if power.certain and not power.names]
    for binding, offered in powers.items():
        if binding.binds:
            scope = binding.namespace or ""
            runs = {id for power, on in own if overlap(power.namespace or "", scope) for id in on}
            usable[binding] = offered & runs
            usable[replace(binding, certain=False)] = offered - runs
    return {power: where for power, where in usable.items() if where}


class _Graph:
    def __init__(self, survey: Survey) -> None:
        self._powers = {arn: _usable(powers) for arn, powers in survey.powers.items()}
        self._bindings: dict[_Binding, set[ClusterId]] = defaultdict(set)
        for access in survey.live:
            if access.kind in ("pod-identity", "irsa"):
                namespace, _, name = access.subject.partition("/")
                roles = tuple(map(survey.canonical, access.roles))
                binding = _Binding(namespace, name, roles, _is_certain(access, survey))
                self._bindings[binding].add(access.cluster_id)
        self._bindings = dict(sorted(self._bindings.items()))
        self._hops = cache(self._find_hops)
        self._names = cache(cluster_names)

    def paths(self, powers: Powers) -> Iterator[Path]:
        """Yields every first hop, then one shortest path to each further role.

        A path ends at an administrator, from whom everything follows.
        """
        followed = set(powers.items())
        waiting = deque(hop for each in powers.items() for hop in self._hops(*each))
        surely = {path.role: False for path in waiting}  # the roles so far, and whether for sure
        surely |= {path.role: True for path in waiting if path.certain}
        while waiting:
            yield (path := waiting.popleft())
            onward = self._powers.get(path.role, {})
            for power, where in onward.items():
                if (power, where) in followed or power.administers or power.namespace is None:
                    continue
                if path.certain:
                    followed.add((power, where))
                for hop in self._hops(power, where):
                    certain = path.certain and hop.certain
                    if hop.role not in surely or certain > surely[hop.role]:
                        surely[hop.role] = certain
                        waiting.append(Path(path.steps + hop.steps))

    def _find_hops(self, power: Power, where: frozenset[ClusterId]) -> list[Path]:
        hops, bindings = [], self._bindings
        if power.binds:
            namespace = power.namespace or ""
            bindings = {_Binding(namespace, "*", (arn,), True): {*where} for arn in power.binds}
        for binding, bound_on in bindings.items():
            if _reaches(power, binding) and (shared := self._names(where & bound_on)):
                subject = f"{binding.namespace}/{binding.name}"
                first, *targets = binding.roles
                steps = (
                    PathStep(
                        "request" if power.requested else "access",
                        power.access,
                        shared,
                        power.certain,
                    ),
                    PathStep("service-account", subject, shared),
                    PathStep("role", first, certain=binding.certain),
                    *(PathStep("role", target) for target in targets),
                )
                hops.append(Path(steps))
        return hops


def _is_certain(access: Access, survey: Survey) -> bool:
    role = survey.reading(access.principal) if "*" in access.subject else None
    return access.code != "trust-unknown" and not (role and has_exceptions(role.trust))


def _reaches(power: Power, binding: _Binding) -> bool:
    named = not power.names or any(matches(binding.name, each) for each in power.names)
    return named and (power.namespace is None or overlap(power.namespace, binding.namespace))


def _finding(survey: Survey, holders: list[str], powers: Powers, paths: list[Path]) -> Finding:
    used = {path.steps[0].name for path in paths}
    evidence = [
        f"{power.access} on {survey.show(where)} {power.how}."
        for power, where in powers.items()
        if power.access in used
    ]
    held = _administered(powers)
    routine = {*cluster_names(held)}  # for an administrator
    gains = {
        role: gained
        for role in sorted({path.role for path in paths})
        if (gained := _administered(survey.powers.get(role, {})) - held)
    }
    evidence += [f"{role} administers {survey.show(where)}." for role, where in gains.items()]
    sure = [path for path in paths if path.certain]
    severity: Severity = "low"
    if any(path.role in gains for path in sure):
        severity = "high"
    elif gains or any(not routine.issuperset(path.steps[0].clusters) for path in sure):
        severity = "medium"
    roles = count(len({path.role for path in paths}), "other role")
    return Finding(
        "indirect-path",
        severity,
        f"{'Can' if sure else 'May be able to'} use {roles} through service accounts",
        tuple(holders),
        tuple(sorted({name for path in paths for name in path.steps[0].clusters})),
        tuple(evidence),
        _REQUEST_FIX if all(path.steps[0].kind == "request" for path in paths) else _FIX,
        tuple(sorted(paths, key=lambda path: (path.role not in gains, not path.certain))),
        certain=bool(sure),
    )


def _administered(powers: Powers) -> set[ClusterId]:
    return {id for power, on in powers.items() if power.administers and power.certain for id in on}


def _unbounded(finding: Finding) -> Finding:
    """Every role on the cluster is such a name's possible path, so a few stand for all."""
    more = len(finding.paths) - MOST_GUESSES
    hint = f"{count(more, 'more path')} can be seen one role at a time, with --principal ROLE."
    return replace(
        finding,
        code="rbac-decides",
        summary=f"{finding.summary}, if RBAC allows it",
        evidence=(*finding.evidence, hint) if more > 0 else finding.evidence,
        fix=_RBAC_FIX,
        paths=finding.paths[:MOST_GUESSES],
    )
