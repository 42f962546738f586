"""The rules of something that is turned on once and left on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import SPECS, Step
from eksid_core.planning.rules import Rules


@SPECS.member
@dataclass(frozen=True)
class Present:
    """A resource of which nothing matters but that it is there."""

    kind: Literal["present"] = "present"


class Switch(Rules[Present]):
    """The rules of a cluster-wide feature that eksid turns on, and never off."""

    permanent = True
    adoptable = False
    turn_on: str

    def resource_name(self, grant: Grant, issuer: str | None) -> str:
        return ""

    def merge(self, grants: Sequence[Grant]) -> Present:
        return Present()

    def steps(
        self, name: str, have: Present | None, want: Present, asked: Sequence[Grant]
    ) -> list[Step]:
        return [] if have else [Step("create", self.turn_on)]

    def describe(self, spec: Present) -> str:
        return "on"
