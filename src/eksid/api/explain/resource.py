"""Explains the live resource: whose it is, or why the stack has not made it as asked."""

from dataclasses import replace

from eksid_core.kinds.explanation import Case, Link, broken, ok, refusal, wait_for
from eksid_core.model.reasons import QUEUED, Reason
from eksid_core.planning import outcome
from eksid_core.planning.changes import is_ours
from eksid_core.planning.resources import Live
from eksid_core.planning.stages import PlannedChange

_RETRY = "Remove the cause, then run `eksid sync --deep` to try again at once."


def resource_link(case: Case) -> Link:
    """Returns the link that compares the live resource with the grant."""
    kind, live = case.desired.rules, case.live
    planned = case.facts.plan(case.desired)
    judged = case.among(outcome.without_steps(planned.change, case.world).grants)
    assert judged is not None
    if judged.state == "conflict":
        return refusal("resource", judged)
    if live and kind.satisfies(live.spec, case.grant):
        if judged.state in ("active", "external"):
            return ok("resource", described(case, live), judged.state)
        if case.desired.paused:  # it is due to go, and cannot
            return refusal("resource", judged)
    if case.desired.paused:
        text = (
            f"The {kind.title} was changed or deleted, and eksid repairs nothing on this cluster."
        )
        fix = f"See the cluster link above. Once that is lifted: {wait_for(case.grant)}"
        return broken("resource", Reason("drifted", text, fix), "blocked")
    return _not_yet(case, planned)


def described(case: Case, live: Live) -> str:
    """Returns a sentence that says whose the resource is, and what it holds."""
    kind = case.desired.rules
    if is_ours(case.desired.record, live, case.world):
        whose = "eksid's"
    else:
        # The add-on's name, without the rest of its ARN, which differs by cluster.
        addon = live.addon.split("/")[-2] if live.addon else None
        whose = f"the add-on {addon}'s" if addon else "someone else's"
    return f"The {kind.title} is {whose}: {kind.describe(live.spec)}."


def _not_yet(case: Case, planned: PlannedChange) -> Link:
    """Says from the stack's records why it has not acted, since nothing else stands in the way."""
    record, recorded, wait = case.desired.record, case.recorded, wait_for(case.grant)
    if planned.forbidden:
        turn_on = "Mode=enforce" if not case.world.settings.enforcing else "that parameter true"
        fix = f"Update the stack with {turn_on}, then run `eksid sync`."
        return broken("resource", replace(planned.forbidden.reason, fix=fix), "blocked")
    if record.refusal and record.refusal.want == planned.change.want:
        reason = outcome.aws_refused(f"AWS refused: {record.refusal.reason}")
        return broken("resource", replace(reason, fix=_RETRY), "blocked")
    steps = "; ".join(step.text for step in planned.change.steps) or "finish it"
    if case.facts.queued(record.key):
        waiting = recorded and recorded.state == "pending" and recorded.reason
        text = f"Work is queued to {steps}."
        if waiting and waiting.code != QUEUED.code:
            text += f" Last time: {waiting}"
        reason = Reason(QUEUED.code, text, wait)
    elif recorded is None or case.facts.unseen(case.grant.principal):
        text = f"The stack has not seen the latest change yet. It will then {steps}."
        reason = Reason("not-swept", text, f"{wait} Or sweep with `eksid sync`.")
    elif recorded.state in ("blocked", "pending"):
        return refusal("resource", recorded, _RETRY if recorded.state == "blocked" else wait)
    else:
        text = f"It was changed outside eksid, which has not seen that yet. It will then {steps}."
        reason = Reason("drifted", text, f"{wait} Or sweep with `eksid sync --deep`.")
    return broken("resource", reason, "pending")
