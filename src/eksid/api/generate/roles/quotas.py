"""Checks IAM's limits on a role, before a deployment would fail on them."""

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

from eksid.api.generate.roles.arns import interpolate
from eksid.api.generate.roles.spec import POLICY_VERSION
from eksid_core.model.text import Invalid
from eksid_core.planning.trust.statements import Statement

INLINE_CHARACTERS = 10_240
MANAGED_CHARACTERS = 6_144
# Each is the smallest default quota, and the most that AWS raises it to.
TRUST_CHARACTERS = 2_048, 8_192
ATTACHED_POLICIES = 10, 25
TAG_CHARACTERS = 256


def document(statements: Sequence[Statement]) -> dict[str, Any]:
    """Returns a policy with these statements."""
    return {"Version": POLICY_VERSION, "Statement": list(statements)}


def size(statements: Sequence[Statement]) -> int:
    """Returns a policy's length as IAM counts it, in the partition with the longest name."""
    compact = json.dumps(document(statements), separators=(",", ":"), ensure_ascii=False)
    return len(interpolate(compact, str, partition="aws-us-gov", account="0" * 12))


def pack(statements: Sequence[Statement]) -> tuple[list[Statement], list[list[Statement]]]:
    """Returns the inline policy, and managed policies for what does not fit in it."""
    if size(statements) <= INLINE_CHARACTERS:
        return list(statements), []
    inline: list[Statement] = []
    managed: list[list[Statement]] = []
    # Largest first, since only the inline policy can hold the very largest.
    for statement in sorted(statements, key=lambda statement: -size([statement])):
        rooms = [(inline, INLINE_CHARACTERS), *((policy, MANAGED_CHARACTERS) for policy in managed)]
        fitting = [policy for policy, limit in rooms if size([*policy, statement]) <= limit]
        if fitting:
            fitting[0].append(statement)
        elif size([statement]) <= MANAGED_CHARACTERS:
            managed.append([statement])
        else:
            raise Invalid(
                f"One statement has {size([statement]):,} characters. A role's inline policies "
                f"hold {INLINE_CHARACTERS:,} together, and a managed one {MANAGED_CHARACTERS:,}. "
                "Match its resources with *, or split it."
            )
    return inline, managed


def warnings(trust: Sequence[Statement], attached: int) -> Iterator[str]:
    """Yields a warning for what only a raised quota allows. Raises `Invalid` if none does."""
    for amount, what, (default, most), fix in (
        (size(trust), "characters of trust", TRUST_CHARACTERS, "use Pod Identity"),
        (attached, "managed policies", ATTACHED_POLICIES, "merge some"),
    ):
        has = f"The role has {amount:,} {what}"
        if amount > most:
            raise Invalid(f"{has}, and IAM allows {most:,} at most. Split the role, or {fix}.")
        if amount > default:
            yield f"{has}, and IAM's quota may be {default:,}. Have it raised, or {fix}."


def check_tag(key: str, value: str) -> None:
    """Raises `Invalid` if IAM would refuse the tag."""
    if len(value) > TAG_CHARACTERS:
        raise Invalid(
            f"The tag {key} would have {len(value)} characters, and IAM takes {TAG_CHARACTERS}. "
            "Shorten it: a cluster tag can stand for many names."
        )
    if refused := re.search(r"[^\w .:/=+@-]", value):
        raise Invalid(f"IAM refuses {refused[0]!r} in the tag {key}. Use a mappings file for it.")
