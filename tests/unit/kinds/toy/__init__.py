"""A toy kind: badges, kept as files. test_toy_kind.py adds its field to the mappings file."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from eksid_core.kinds.access import EVERYWHERE, KindAccess, Permission
from eksid_core.kinds.driver import Driver, Reader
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
    wearer: str = ""  # a principal's ARN; a cluster setting's badge has none
    kind: Literal["badge"] = "badge"


class Badges(Rules[Badge]):
    name = title = "badge"
    asks = ("badge",)
    gives_access = True

    def resource_name(self, grant, issuer):
        return grant.ask.subject

    def merge(self, grants):
        return Badge(grants[0].ask.colour, grants[0].arn)

    def satisfies(self, spec, grant):
        return spec == self.merge([grant])

    def steps(self, name, have, want, asked):
        text = f"pin a {want.colour} badge on {name}"
        return [] if have == want else [Step("update" if have else "create", text)]

    def describe(self, spec):
        return spec.colour

    def principal_of(self, name, spec):
        return spec.wearer


def path(cluster, name):
    return BADGES / f"{cluster.name}.{name}"


class BadgeReader(Reader):
    def listing(self):
        return {badge.suffix[1:]: "" for badge in BADGES.glob(path(self.cluster.id, "*").name)}

    def _read(self, name, ref):
        if not path(self.cluster.id, name).exists():
            return None
        colour, wearer, owner = json.loads(path(self.cluster.id, name).read_text())
        return Live(Badge(colour, wearer), owner=owner)


class BadgeDriver(BadgeReader, Driver[Badge]):
    def _create(self, name, want):
        BADGES.mkdir(exist_ok=True)
        path(self.cluster.id, name).write_text(
            json.dumps([want.colour, want.wearer, self.installation])
        )
        return Live(want, owner=self.installation)

    def _change(self, step, name, want, live):
        return self._create(name, want)

    def _delete(self, name, live):
        path(self.cluster.id, name).unlink()


class BadgeAccess(KindAccess[Badge]):
    reader = BadgeReader

    def permissions(self, name, spec):
        return [Permission("badge", name, EVERYWHERE)]

    def removal(self, cluster, name, live):
        return ["rm", str(path(cluster, name))]


KIND = Kind(Badges(), BadgeDriver, access=BadgeAccess())
