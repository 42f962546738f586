"""Reads and fills in `{team}`, which lets one guardrail serve every team.

Two rules keep teams apart. A role's path gives one value of `{team}` at most, and so does each
namespace, group or caller that a guardrail's patterns reach.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations

from eksid_core.model import text
from eksid_core.model.text import Invalid, matches, overlap

TEAM = "{team}"
MAX_TEAM_PATTERNS = 50  # in one field, since each is compared with every other

# Those of Kubernetes, of AWS and of the built-in presets. An addition revokes a team's access.
RESERVED_NAMESPACES = (
    *("default", "kube-*", "amazon-*", "aws-*"),
    *("cert-manager", "external-dns", "external-secrets", "prometheus", "velero"),
)


def with_team(patterns: Iterable[str]) -> list[str]:
    """Returns the patterns that use `{team}`."""
    return [pattern for pattern in patterns if TEAM in pattern]


def filled(patterns: Iterable[str], team: str) -> tuple[str, ...]:
    return tuple(pattern.replace(TEAM, team) for pattern in patterns)


def team_in(role_pattern: str, role: str) -> str | None:
    """Returns the segment of the role's path that `{team}` stands for, if the role fits."""
    before, _, after = role_pattern.partition(TEAM)
    team, slash, rest = role.removeprefix(before).partition("/")
    return team if role.startswith(before) and matches(after, slash + rest) else None


def separators(patterns: Iterable[str]) -> dict[str, str]:
    """Returns the characters that show where a team's name ends, each with a pattern that needs it.

    That is the character after `{team}`, and also the one before it if a `*` comes earlier.
    """
    found: dict[str, str] = {}
    for pattern in with_team(patterns):
        before, _, after = pattern.partition(TEAM)
        for character in after[:1] + (before[-1] if "*" in before else ""):
            found.setdefault(character, pattern)
    return found


def team_namespace(pattern: str) -> str:
    """Returns a filled-in pattern of namespaces if a team may have it, or raises `Invalid`."""
    text.namespace(pattern, wildcards=True)
    if reserved := next((each for each in RESERVED_NAMESPACES if overlap(each, pattern)), None):
        raise Invalid(f"{pattern} would reach a reserved namespace ({reserved}).")
    return pattern


def check_placeholder(pattern: str) -> None:
    """Raises `Invalid` unless the pattern has no placeholder, or one `{team}` with clear ends."""
    for placeholder in re.findall(r"\{\w*\}", pattern):
        if placeholder != TEAM:
            raise Invalid(f"Nothing fills in {placeholder}. A guardrail has only {TEAM}.")
    before, _, after = pattern.partition(TEAM)
    if TEAM in after:
        raise Invalid(f"{pattern!r} has {TEAM} twice. Use it once in a pattern.")
    if TEAM in pattern and (before.endswith("*") or after.startswith("*")):
        raise Invalid(
            f"{pattern!r} would let the team pay reach what is payroll's or prepay's. "
            f"Put a separator between {TEAM} and *, as in {TEAM}-*."
        )
    if "*" in before and "*" in after:
        raise Invalid(
            f"{pattern!r} has * on both sides of {TEAM}, so one name could be several teams'. "
            "Write out one side."
        )


def check_role_pattern(pattern: str) -> None:
    """Raises `Invalid` unless any `{team}` is a whole segment, at a fixed place in the path."""
    before, team, after = pattern.partition(TEAM)
    if team and (before[-1:] not in ("", "/") or after[:1] != "/" or "*" in before):
        raise Invalid(
            f"{pattern!r}: {TEAM} must be a whole segment of the path, with no * before it. "
            f"Write it like apps/{TEAM}/*."
        )
    check_placeholder(pattern)


def check_roles(patterns: Sequence[str]) -> None:
    """Raises `Invalid` unless each role that fits the patterns has one team, or none has any."""
    if not (teamed := _few(with_team(patterns))):
        return
    if plain := next((pattern for pattern in patterns if TEAM not in pattern), None):
        raise Invalid(
            f"{plain!r} has no {TEAM}, and {teamed[0]!r} has. Move it to a guardrail of its own."
        )
    for one, other in combinations(sorted(teamed, key=lambda pattern: pattern.index(TEAM)), 2):
        outer, inner = one.partition(TEAM)[0], other.partition(TEAM)[0]
        if outer != inner and inner.startswith(outer):
            raise Invalid(
                f"The paths of {other!r} are within those of {one!r}, so one team could make "
                "another's roles. Use paths that are apart."
            )


def check_apart(patterns: Sequence[str], compared: Callable[[str], str] = str) -> None:
    """Raises `Invalid` unless it is certain that no two teams reach one name by these patterns."""
    stops = set(separators(patterns))
    for one, other in combinations(_few(with_team(patterns)), 2):
        pair = compared(one), compared(other)
        if not (_agree(*pair, stops) or _disjoint(*pair, stops)):
            raise Invalid(
                f"One team's {one!r} could be another team's {other!r}. Put the same text before "
                f"{TEAM} in both, as in {TEAM}-dev and {TEAM}-test, or start each with its own, "
                f"as in dev-{TEAM} and test-{TEAM}."
            )


def _few(patterns: list[str]) -> list[str]:
    if len(patterns) > MAX_TEAM_PATTERNS:
        raise Invalid(
            f"This has {len(patterns):,} patterns with {TEAM}, and may have {MAX_TEAM_PATTERNS}. "
            "Use * in place of some."
        )
    return patterns


def _agree(one: str, other: str, stops: set[str]) -> bool:
    """Whether both patterns find the team at the same place, from a name's start or its end."""
    (before, after), (other_before, other_after) = one.split(TEAM), other.split(TEAM)
    if before == other_before and "*" not in before:
        return True
    return after == other_after and "*" not in after and {*before[-1:], *other_before[-1:]} <= stops


def _disjoint(one: str, other: str, stops: set[str]) -> bool:
    """Whether no name fits both patterns: their ends differ, or their numbers of separators do."""
    if not overlap(*filled((one, other), "*")):
        return True
    one, other = filled((one, other), "")
    return any(
        "*" not in fewer and fewer.count(stop) < more.count(stop)
        for fewer, more in ((one, other), (other, one))
        for stop in stops
    )
