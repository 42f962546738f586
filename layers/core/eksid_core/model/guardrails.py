"""Defines guardrails, which say what tags may ask for."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Self

from eksid_core.model import text
from eksid_core.model.arns import Arn
from eksid_core.model.asks import Access, Ask, Group, Irsa, PodIdentity
from eksid_core.model.clusters import Cluster
from eksid_core.model.policies import short_name
from eksid_core.model.selectors import Selector
from eksid_core.model.teams import filled, separators, team_in, team_namespace, with_team
from eksid_core.model.text import Invalid, matches_any, show_duration


@dataclass(frozen=True)
class Guardrail:
    """What the tags on some roles may ask for, and on which clusters."""

    name: str
    roles: tuple[str, ...]  # patterns over path and name, such as apps/payments/*
    selector: Selector
    namespaces: tuple[str, ...] = ()
    pod_identity: bool = False
    access: tuple[str, ...] = ()  # each `PolicyRef` as text, within `namespaces`
    cluster_access: tuple[str, ...] = ()  # the same, at any scope
    groups: tuple[str, ...] = ()
    irsa: bool = False
    edit_trust: bool = False  # whether eksid may write the role's trust for what this allows
    max_duration: timedelta | None = None
    requesters: tuple[str, ...] = ()  # patterns over role/PATH/NAME, user/PATH/NAME or a whole ARN
    description: str = ""

    def covers(self, path_and_name: str) -> bool:
        return self.for_role(path_and_name) is not None

    def for_role(self, path_and_name: str) -> Self | None:
        """Returns the guardrail with the role's team filled in, or None if it is not for the role.

        Ask for objections only of what this returns.
        """
        if not with_team(self.roles):
            return self if matches_any(self.roles, path_and_name) else None
        team = self.team_of(path_and_name)
        return None if team is None else self.for_team(team)

    def team_of(self, path_and_name: str) -> str | None:
        """Returns what `{team}` stands for in a role's path, even if that cannot be a team."""
        found = (team_in(pattern, path_and_name) for pattern in with_team(self.roles))
        return next((team for team in found if team is not None), None)

    def for_team(self, team: str) -> Self | None:
        """Returns the guardrail with `{team}` filled in, or None if that cannot be a team."""
        if self.objection_to_team(team):
            return None
        return replace(
            self,
            roles=filled(self.roles, team),
            namespaces=filled(self.namespaces, team),
            groups=filled(self.groups, team),
            requesters=filled(self.requesters, team),
        )

    def objection_to_team(self, team: str) -> str:
        """Returns why this segment of a path cannot be a team, or "" if it can."""
        try:
            # A path may hold *, which must never reach a pattern.
            text.namespace(team)
        except Invalid:
            return "a team's name has up to 63 lower-case letters, digits and inner hyphens."
        for character, pattern in self.separators.items():
            if character in team:
                return f"its name holds {character!r}, so {pattern} could overlap another team's."
        try:
            for pattern in filled(with_team(self.namespaces), team):
                team_namespace(pattern)
            for pattern in filled(with_team(self.groups), team):
                text.group(pattern)
        except Invalid as error:
            return str(error)
        return ""

    @property
    def separators(self) -> dict[str, str]:
        """The characters that its patterns bar from a team's name, each with such a pattern."""
        found = separators((*self.namespaces, *self.groups, *self.requesters))
        return {stop: pattern for stop, pattern in found.items() if stop == "-" or stop.isalnum()}

    def admits_no_more_teams_than(self, other: Self) -> bool:
        """Whether it is certain that this refuses every team's name that the other does."""
        return (
            other.separators.keys() <= self.separators.keys()
            and {*with_team(other.namespaces)} <= {*self.namespaces}
            and {*with_team(other.groups)} <= {*self.groups}
        )

    def objection_to_caller(self, caller: str, account: str) -> tuple[str, str] | None:
        """Returns the same as `objection`, for a request by the role or user with this ARN.

        A pattern with no account is about `account`, the cluster's: anyone can name a role in
        their own. Case counts, as it does in the IAM policies that guard a path.
        """
        arn = Arn.parse(caller)
        names = (caller, arn.resource) if arn.account == account else (caller,)
        if any(matches_any(self.requesters, name) for name in names):
            return None
        return f"requests from {names[-1]}", ", ".join(self.requesters) or "no requesters"

    def objection_to_request(self, lasts: timedelta) -> tuple[str, str] | None:
        """Returns the same as `objection`, for a request that lasts this long."""
        if self.max_duration and lasts <= self.max_duration:
            return None
        longest = show_duration(self.max_duration) if self.max_duration else "no maxDuration"
        return f"a request for {show_duration(lasts)}", f"at most {longest}"

    def objection_to_length(self, lasts: timedelta | None) -> tuple[str, str] | None:
        """Returns the same as `objection`, for tags that last this long, or for ever."""
        if self.max_duration is None or (lasts is not None and lasts <= self.max_duration):
            return None
        what = "tags with no eksid/expires" if lasts is None else "so late an eksid/expires"
        return what, f"at most {show_duration(self.max_duration)} from when eksid first sees it"

    def objection(self, ask: Ask, cluster: Cluster) -> tuple[str, str] | None:
        """Returns None if `ask` is allowed; otherwise what is not allowed, and what would be."""
        if not self.selector.matches(cluster):
            return f"cluster {cluster.id.name}", str(self.selector)
        match ask:
            case PodIdentity() if not self.pod_identity:
                return "Pod Identity", "no podIdentity"
            case Irsa() if not self.irsa:
                return "IRSA", "no irsa"
            case Access() if str(ask.ref) in self.cluster_access:
                return None
            case Access(namespace=None):
                return f"cluster-wide {ask.subject}", _listed(self.cluster_access, "clusterAccess")
            case Access() if str(ask.ref) not in self.access:
                return f"policy {short_name(str(ask.ref))}", _listed(self.access, "access")
            case (
                PodIdentity(namespace=namespace)
                | Irsa(namespace=namespace)
                | Access(namespace=str(namespace))
            ):
                if matches_any(self.namespaces, namespace):
                    return None
                return f"namespace {namespace}", _listed(self.namespaces, "namespaces")
            case Group() if matches_any(self.groups, ask.subject):
                return None
            case Group():
                return f"group {ask.subject}", _listed(self.groups, "groups")
        return ask.kind, "that only from a file"


def _listed(values: tuple[str, ...], field: str) -> str:
    return ", ".join(map(short_name, values)) or f"no {field}"
