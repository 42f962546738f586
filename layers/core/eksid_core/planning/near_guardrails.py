"""Finds the guardrails that would allow a tag, but for their file's accounts or the role's path."""

import re
from collections.abc import Iterator

from eksid_core.model.arns import Arn
from eksid_core.model.asks import Ask, PodIdentity
from eksid_core.model.clusters import Cluster
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.mappings import AppliedFiles
from eksid_core.model.teams import TEAM, with_team
from eksid_core.model.text import matches, matches_any, words
from eksid_core.planning.grants import Grant
from eksid_core.planning.world import World

_MOST_PATHS = 3
_ANY_TEAM = "yourteam"  # in the path that is offered for what every team may have


def near_guardrail_fix(grant: Grant, world: World) -> str:
    """Returns how to bring a denied grant under a guardrail that exists, or "" if none is near."""
    role, applied = Arn.parse(grant.arn).path_and_name, world.applied
    for file, accounts, guardrail in applied.guardrails_elsewhere:
        if (bound := guardrail.for_role(role)) and not bound.objection(grant.ask, world.cluster):
            # A member's teams read this, so it names no account but theirs.
            now, change = (
                ("lists other accounts", "its accounts")
                if accounts
                else ("has no accounts, so is for the hub alone", "accounts, beside the hub's id,")
            )
            return (
                f"The file {file} has a guardrail that allows it, but {now}. An "
                f'administrator can add "{applied.account}" to {change} and apply it.'
            )
    if not (usable := paths_allowing(grant, world)):
        return ""
    choices = ", or ".join(_described(new, role) for new in usable[:_MOST_PATHS])
    return (
        f"A guardrail allows it for a role with {choices}. "
        "If that is your team's, create the role again so: IAM cannot move or rename one."
    )


def team_refusal(role: str, applied: AppliedFiles) -> str:
    """Returns why a guardrail with `{team}` is not for a role that has its path, or ""."""
    for _, guardrail in applied.guardrails:
        team = guardrail.team_of(role)
        if team is not None and (objection := guardrail.objection_to_team(team)):
            return f'"{guardrail.name}" cannot take {team!r} as a team: {objection}'
    return ""


def paths_allowing(grant: Grant, world: World) -> list[str]:
    """Returns other paths and names with which the role would be allowed, and passable."""
    role, applied = Arn.parse(grant.arn).path_and_name, world.applied
    if "/" in role and (applied.guardrails_covering(role) or team_refusal(role, applied)):
        return []  # it is under its own team's path, and the others are not for it
    moved = {
        new
        for _, guardrail in applied.guardrails
        if not guardrail.covers(role) and (bound := _allowing(guardrail, grant.ask, world.cluster))
        for new in _covered_names(bound, role)
    }
    prefix = grant.arn.removesuffix(role)
    return sorted(new for new in moved if is_passable(grant, prefix + new, world))


def is_passable(grant: Grant, arn: str, world: World) -> bool:
    """Whether PassableRoles would let a role with this ARN have the grant."""
    return not isinstance(grant.ask, PodIdentity) or matches_any(world.settings.passable_roles, arn)


def _allowing(guardrail: Guardrail, ask: Ask, cluster: Cluster) -> Guardrail | None:
    """Returns the guardrail if it allows the ask, for the team that the ask's own name suggests."""
    name = getattr(ask, "namespace", None) or ask.subject
    ends = (pattern.split(TEAM) for pattern in with_team(guardrail.namespaces + guardrail.groups))
    middles = (name.removeprefix(end[0]).removesuffix(end[-1]) for end in ends)
    teams = (_ANY_TEAM, *middles, *words(name))
    choices = map(guardrail.for_team, teams) if with_team(guardrail.roles) else [guardrail]
    return next((bound for bound in choices if bound and not bound.objection(ask, cluster)), None)


def _covered_names(guardrail: Guardrail, role: str) -> Iterator[str]:
    """Yields the paths and names, nearest to the role's own, that the guardrail covers."""
    name = role.rpartition("/")[2]
    for pattern in guardrail.roles:
        path, slash, last = pattern.rpartition("/")
        fits = matches(last, name)
        new = path + slash + (name if fits else last.replace("*", name, 1))
        if (fits or "*" in last) and re.fullmatch(r"[\w+=,.@/*-]+", new):
            yield new


def _described(new: str, role: str) -> str:
    path, _, name = f"/{new}".rpartition("/")
    return f"the path {path}/" + ("" if name == role.rpartition("/")[2] else f" and name {name}")
