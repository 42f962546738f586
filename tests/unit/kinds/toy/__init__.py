"""A toy kind: badges, kept as files. test_toy_kind.py adds its field to the mappings file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from eksid_core.kinds.driver import Driver
from eksid_core.kinds.kind import Kind
from eksid_core.model.asks import ASKS
from eksid_core.model.text import Invalid
from eksid_core.planning.resources import SPECS, Live, Step
from eksid_core.planning.rules import Rules

BADGES = Path(__file__).parent / "badges"


@ASKS.member
@dataclass(frozen=True)
class WearBadge:
    subject: str
    colour: str = "gold"
    kind: Literal["badge"] = "badge"


def parse_badge(written):
    """Parses NAME or NAME@COLOUR."""
    name, _, colour = written.partition("@")
    if not name.isalnum():
        raise Invalid(f"{name!r} cannot name a badge. Use letters and digits.")
    return WearBadge(name, colour or "gold")


@SPECS.member
@dataclass(frozen=True)
class Badge:
    colour: str
    kind: Literal["badge"] = "badge"


class Badges(Rules[Badge]):
    name = title = "badge"
    asks = ("badge",)

    def resource_name(self, grant, issuer):
        return grant.ask.subject

    def merge(self, grants):
        return Badge(grants[0].ask.colour)

    def satisfies(self, spec, grant):
        return spec.colour == grant.ask.colour

    def steps(self, name, have, want, asked):
        text = f"pin a {want.colour} badge on {name}"
        return [] if have == want else [Step("update" if have else "create", text)]

    def describe(self, spec):
        return spec.colour


class BadgeDriver(Driver[Badge]):
    def listing(self):
        return {badge.name: "" for badge in BADGES.glob("*")}

    def _read(self, name, ref):
        if not (BADGES / name).exists():
            return None
        colour, owner = json.loads((BADGES / name).read_text())
        return Live(Badge(colour), owner=owner)

    def _create(self, name, want):
        BADGES.mkdir(exist_ok=True)
        (BADGES / name).write_text(json.dumps([want.colour, self.installation]))
        return Live(want, owner=self.installation)

    def _change(self, step, name, want, live):
        return self._create(name, want)

    def _delete(self, name, live):
        (BADGES / name).unlink()


KIND = Kind(Badges(), BadgeDriver)
