"""Finds the guardrails that would allow a tag, but for their file's accounts or the role's path."""

import re
from collections.abc import Iterator

from eksid_core.model.arns import Arn
from eksid_core.model.asks import PodIdentity
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.text import matches, matches_any
from eksid_core.planning.grants import Grant
from eksid_core.planning.world import World

_MOST_PATHS = 3


def near_guardrail_fix(grant: Grant, world: World) -> str:
    """Returns how to bring a denied grant under a guardrail that exists, or "" if none is near."""
    role, applied = Arn.parse(grant.arn).path_and_name, world.applied
    for file, accounts, guardrail in applied.guardrails_elsewhere:
        if guardrail.covers(role) and not guardrail.objection(grant.ask, world.cluster):
            now = "lists other accounts" if accounts else "has no accounts, so is for the hub alone"
            listed = ", ".join(f'"{id}"' for id in accounts or [world.settings.account])
            return (
                f"The file {file} has a guardrail that allows it, but {now}. An "
                f'administrator can give it accounts: [{listed}, "{applied.account}"] and apply it.'
            )
    if not (usable := paths_allowing(grant, world)):
        return ""
    choices = ", or ".join(_described(new, role) for new in usable[:_MOST_PATHS])
    return (
        f"A guardrail allows it for a role with {choices}. "
        "If that is your team's, create the role again so: IAM cannot move or rename one."
    )


def paths_allowing(grant: Grant, world: World) -> list[str]:
    """Returns other paths and names with which the role would be allowed, and passable."""
    role, applied = Arn.parse(grant.arn).path_and_name, world.applied
    if "/" in role and applied.guardrails_covering(role):
        return []  # it is under its own team's path, and the others are not for it
    moved = {
        new
        for _, guardrail in applied.guardrails
        if not (guardrail.covers(role) or guardrail.objection(grant.ask, world.cluster))
        for new in _covered_names(guardrail, role)
    }
    prefix = grant.arn.removesuffix(role)
    return sorted(new for new in moved if is_passable(grant, prefix + new, world))


def is_passable(grant: Grant, arn: str, world: World) -> bool:
    """Whether PassableRoles would let a role with this ARN have the grant."""
    return not isinstance(grant.ask, PodIdentity) or matches_any(world.settings.passable_roles, arn)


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
