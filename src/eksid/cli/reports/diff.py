"""Prints the results of `diff`."""

from collections.abc import Iterator

from eksid.api.access.diff import ComparedAccess, Comparison, Side
from eksid.cli.output import say, say_labelled
from eksid_core.model.names import count, short


def say_comparison(result: Comparison) -> None:
    """Prints the access in which two clusters differ."""
    _say_side(result.first, result.second)
    _say_side(result.second, result.first)
    say(_summary(result), bold=True)
    for gap in result.not_compared:
        say(f"Not compared: {gap}", err=True)


def _say_side(side: Side, other: Side) -> None:
    if not side.only_here:
        return
    say(f"On {side.label}, and not on {other.label}", bold=True)
    for access in side.only_here:
        plain = side.account == other.account and f":{side.account}:" in access.principal
        headline = (
            f"{short(access.principal, with_account=not plain)}: {access.kind} {access.subject}"
        )
        say_labelled(access.owner, headline, *_details(access))
    say()


def _details(access: ComparedAccess) -> Iterator[str]:
    if access.target_role:
        yield f"Target role: {access.target_role}"
    if access.session_policy:
        yield f"Session policy: {access.session_policy}"
    if access.session_tags is False:
        yield "Session tags are off."
    if access.workload_identity:
        yield f"Workload identity: {access.workload_identity}"
    if access.custom_policy:
        yield f"Custom policy: {access.custom_policy}"
    if access.temporary:
        yield "Temporary: it expires, or eksid is going to remove it."


def _summary(result: Comparison) -> str:
    first, second = result.first, result.second
    if result.same:
        shared = count(result.shared, "way in", "ways in")
        return f"{first.label} and {second.label} have the same access: {shared}."
    counts = ", ".join(f"{len(side.only_here)} only on {side.label}" for side in (first, second))
    start = "Incomplete: " if result.same is None else ""
    return f"{start}{counts}, {result.shared} on both."
