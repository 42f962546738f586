"""A team's own view: `status` and `explain`, from the rows that the ready function shows."""

import shlex
from dataclasses import replace

from eksid.api.explain import asked_service_account
from eksid.api.explain.answers import Chain, Explanation, explanation_of
from eksid.api.operate.wait import ask_ready
from eksid.api.team.functions import Team
from eksid_core.kinds.explanation import Link, broken, ok
from eksid_core.model.commands import command
from eksid_core.model.reasons import INVALID_TAGS, STRAY_TAG, Reason
from eksid_core.readiness.rows import Row
from eksid_core.readiness.status import Status
from eksid_core.readiness.waiting import Deadline

WHOM_TO_ASK = (
    "You can change your roles and your requests. For a fix that needs a guardrail, a file, the "
    "stack, or a command other than status, explain, wait and grant, ask an eksid administrator."
)
# What a role's owner can put right alone.
_OWN_FAULTS = (INVALID_TAGS, STRAY_TAG, "trust-refuses", "trust-outlasts")
_SECONDS = 60  # to find the function free


def status(cluster: str | None, principal: str | None, attention: bool, team: Team) -> Status:
    """Returns the grants that `wait` could learn of, as the stack last recorded them."""
    found, _ = _shown(team, "attention" if attention else "status", principal, cluster)
    return (
        replace(found, hints=[*found.hints, WHOM_TO_ASK])
        if found.needs_attention or found.hints
        else found
    )


def explain(
    role: str | None, cluster: str | None, service_account: str | None, team: Team
) -> Explanation:
    """Explains each of those grants by its recorded state and reason."""
    ask = asked_service_account(role, cluster, service_account)
    found, warnings = _shown(team, "explain", role, cluster, ask.namespace if ask else None)
    rows = found.grants
    if ask:
        rows = [row for row in rows if row.subject == ask.subject or not row.principal]
    elif role and cluster and not rows:  # invalid tags, and selectors that miss, have no cluster
        rows = [row for row in _shown(team, "status", role, None)[0].grants if not row.cluster]
    chains = [*map(_chain, rows), *(Chain((Link("pods", "unknown", w),)) for w in warnings)]
    again = command("wait --role", role) if role else command("wait --cluster", cluster)
    if not any(row.principal or row.via for row in rows) and (role or ask or found.hints):
        fix = "Check the names, and the role's eksid/ tags, or ask for access with `eksid grant`."
        text = " ".join(found.hints) or "Nothing asks for this service account on this cluster."
        chains.append(Chain((broken("request", Reason("not-asked", text, fix), "unrequested"),)))
    result = explanation_of(chains, [])
    hints = [f"This is what the stack last recorded. `{again}` makes it look again."]
    return replace(result, hints=hints if result.ok else [*hints, WHOM_TO_ASK])


def _shown(
    team: Team, show: str, role: str | None, cluster: str | None, namespace: str | None = None
) -> tuple[Status, list[str]]:
    """Returns the function's rows, and its warnings about their pods."""
    request = {
        "Show": show,
        "Role": role or None,
        "Cluster": cluster or None,
        "Namespace": namespace,
    }
    answer = ask_ready(team, request, Deadline(_SECONDS))
    assert answer.status
    return replace(answer.status, hints=answer.hints), answer.warnings


def _chain(row: Row) -> Chain:
    if row.ready and not row.needs_attention:
        link = ok("grant", f"It is {row.state}. {row.reason}".strip(), row.state)
    else:
        text = " ".join(filter(None, (f"It is {row.state}.", row.reason, row.stale)))
        link = broken("grant", Reason(row.code or "not-swept", text, _next_step(row)), row.state)
    annotation = next(iter((row.annotation or {}).items()), None)
    return Chain(
        (link,),
        row.principal or row.via or "",
        row.kind,
        row.subject,
        row.source,
        annotation=annotation,
        cluster=row.cluster_id,
    )


def _next_step(row: Row) -> str:
    """Returns who acts on the row's reason, which has the fix itself."""
    wait = f"`eksid wait --role {shlex.quote(row.principal or row.via or '*')}`"
    if row.hold:
        return f"Ask an eksid administrator to run `eksid approve {row.hold}`."
    if row.code in _OWN_FAULTS:
        return f"Correct the role, and run {wait}."
    if row.state == "pending" and row.cluster and not row.needs_attention:
        return f"Run {wait}."
    if row.source.startswith("tags"):
        return "Change the role's tags to fit, or send this to an eksid administrator."
    return "Send this to an eksid administrator."
