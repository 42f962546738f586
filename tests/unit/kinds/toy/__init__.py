"""A toy kind: a badge for the role that a cluster's tag `badge` names, kept as a file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from eksid_core.kinds.driver import Driver
from eksid_core.kinds.kind import Kind
from eksid_core.model.asks import ASKS
from eksid_core.planning.resources import SPECS, Live, Step
from eksid_core.planning.rules import Rules

BADGES = Path(__file__).parent / "badges"


@ASKS.member
@dataclass(frozen=True)
class WearBadge:
    subject: str
    kind: Literal["badge"] = "badge"


@SPECS.member
@dataclass(frozen=True)
class Badge:
    colour: str
    kind: Literal["badge"] = "badge"


class Badges(Rules[Badge]):
    name = title = "badge"
    asks = ("badge",)

    def setting_asks(self, setting, cluster):
        if role := cluster.tags.get("badge"):
            yield f"arn:aws:iam::{cluster.id.account}:role/{role}", WearBadge(role)

    def resource_name(self, grant, issuer):
        return grant.ask.subject

    def merge(self, grants):
        return Badge("gold")

    def satisfies(self, spec, grant):
        return spec.colour == "gold"

    def steps(self, name, have, want, asked):
        return [] if have else [Step("create", f"pin a {want.colour} badge on {name}")]

    def describe(self, spec):
        return spec.colour


class BadgeDriver(Driver[Badge]):
    def _read(self, name, ref):
        if not (BADGES / name).exists():
            return None
        colour, owner = json.loads((BADGES / name).read_text())
        return Live(Badge(colour), owner=owner)

    def _create(self, name, want):
        BADGES.mkdir(exist_ok=True)
        (BADGES / name).write_text(json.dumps([want.colour, self.installation]))
        return Live(want, owner=self.installation)

    def _delete(self, name, live):
        (BADGES / name).unlink()


KIND = Kind(Badges(), BadgeDriver)
