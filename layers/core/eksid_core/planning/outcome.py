"""Works out what to record about a resource, before its steps are taken and after."""

from dataclasses import replace

from eksid_core.model.reasons import NOT_REVOKED, Reason
from eksid_core.planning.changes import Change, compare, is_orphan, is_ours, missing_permission
from eksid_core.planning.desired import DesiredResource
from eksid_core.planning.dormant import dormant_after
from eksid_core.planning.foreign import is_due, judge
from eksid_core.planning.grants import not_revoked
from eksid_core.planning.placements import grants_after
from eksid_core.planning.resources import Claim, Foreign, Live, Record, Refusal, Step
from eksid_core.planning.results import NOT_STARTED, Failure, Result
from eksid_core.planning.world import World


def aws_refused(message: str) -> Reason:
    """Returns the reason for a write that AWS refused."""
    return Reason("aws-refused", message)


def before_steps(change: Change, world: World) -> Record:
    """Returns the record with a claim and the planned steps, so that a crash loses nothing."""
    desired = change.desired
    claim = desired.record.claim
    if change.live is None and change.want:
        since = world.now if change.presumed_absent else None
        claim = Claim(desired.wanted[0].principal_id, only_since=since)
    result = Result(change.live, failure=NOT_STARTED, certain=False)
    record = _record(change, result, claim, world)
    return replace(record, doing=tuple(step.text for step in change.steps))


def from_record(change: Change, world: World, failure: Failure | None = None) -> Record:
    """Returns the record with its grants' new states, for a resource that was not described."""
    desired, old = change.desired, change.desired.record
    if failure is None and change.steps:
        refused = old.refusal if old.refusal and old.refusal.want == change.want else None
        failure = Failure("blocked", aws_refused(refused.reason)) if refused else NOT_STARTED
    result = Result(old.seen, failure=failure, certain=not old.doing, described=False)
    relevant = desired.want is not None
    # What is permanent is never removed, so the claim on it ends when nothing asks for it.
    left_on = desired.rules.permanent and not relevant and not old.doing
    claim = None if left_on else old.claim
    record = _record(change, result, claim, world)
    matters = claim or record.orphan or record.foreign or desired.unwritable or desired.lingers
    return replace(
        record,
        seen=old.seen if relevant or matters else None,
        doing=old.doing,
        refusal=old.refusal if relevant else None,
    )


def after_steps(change: Change, begun: Record, result: Result, world: World) -> Record:
    """Returns the record once the resource has been described, and any steps tried."""
    record = _record(change, result, _claim(change, begun.claim, result, world), world)
    if not result.certain:
        return replace(record, doing=begun.doing[len(result.done) :])
    if change.steps and change.want and result.failure and result.failure.state == "blocked":
        old = change.desired.record.refusal
        since = old.since if old and old.want == change.want else world.now
        return replace(
            record, refusal=Refusal(change.want, str(result.failure.reason), since, world.now)
        )
    return record


def without_steps(change: Change, world: World) -> Record:
    """Returns the record of a described resource that needs no steps, or may not have them."""
    reason = missing_permission(change, world)
    result = Result(change.live, failure=Failure("blocked", reason) if reason else None)
    return after_steps(replace(change, steps=()), change.desired.record, result, world)


def predicted(change: Change, world: World) -> Record:
    """Returns the record as it would be if AWS accepted every step."""
    if not change.steps or missing_permission(change, world):
        return without_steps(change, world)
    live = Live(change.want, owner=world.installation) if change.want else None
    return after_steps(change, before_steps(change, world), Result(live, change.steps), world)


def interrupted(change: Change, world: World) -> list[str]:
    """Returns the steps that an earlier pass never confirmed, and that need not be repeated."""
    record, live = change.desired.record, change.live
    if (
        record.foreign
        and not record.claim
        and live
        and record.seen
        and live.created == record.seen.created
    ):
        return []  # a removal that failed, and that only a whole pass plans again
    if record.claim and live and record.claim.comes_too_late_for(live):
        return []  # the create met a resource that was there already
    refused = record.doing and missing_permission(change, world)
    to_do = {step.text for step in (_by_the_read(change, world) if refused else change.steps)}
    return [_unseen(text) for text in record.doing if text not in to_do]


def written(change: Change, result: Result, world: World) -> list[str]:
    """Returns the steps that the history must show, once the change's steps have been tried.

    A step that is repeated only to make sure may fail, although its first try had worked.
    """
    done, begun = [step.text for step in result.done], change.desired.record.doing
    if not (begun and result.failure and result.certain):
        return done
    needless = {s.text for s in change.steps} - {s.text for s in _by_the_read(change, world)}
    return done + [_unseen(text) for text in begun if text in needless and text not in done]


def _by_the_read(change: Change, world: World) -> tuple[Step, ...]:
    """Returns the steps that the read calls for, without those that only make sure."""
    record = replace(change.desired.record, grants=())
    return compare(replace(change.desired, record=record, pause=None), change.live, world).steps


def _unseen(step: str) -> str:
    return f"{step} (reply not seen)"


def abandoned(change: Change, stored: Record | None) -> list[str]:
    """Returns the unconfirmed steps of a resource that has gone with its cluster."""
    begun = stored.doing if stored and not change.desired.record.doing else ()
    return [f"{text} (outcome not known)" for text in begun]


def unfinished(record: Record, failure: Failure | None) -> bool:
    """Whether the resource needs another look soon."""
    if failure:
        return failure.state == "pending"
    leaving = any(grant.placed and not grant.wanted for grant in record.grants)
    unsure = record.claim is not None and (record.claim.missed or leaving)
    return unsure or any(g.wanted and g.state == "pending" and not g.ending for g in record.grants)


def _claim(change: Change, claim: Claim | None, result: Result, world: World) -> Claim | None:
    desired, live = change.desired, result.live
    actions = [step.action for step in result.done]
    if claim is None:
        return None
    if any(step.binds for step in result.done):
        claim = Claim(desired.wanted[0].principal_id)
    elif change.live is not None:
        claim = _after_unseen_move(desired, change.live, claim)
    if not result.certain:
        return claim
    if desired.want is None and desired.rules.permanent:
        return None
    if live is not None:
        ours = is_ours(replace(desired.record, claim=claim), live, world)
        return Claim(claim.principal_id) if ours else None
    if "create" in actions:
        return claim  # AWS finishes some things later
    if "delete" in actions:
        return None
    if any(grant.placement.may_not_show(world.now) for grant in desired.record.grants):
        return desired.record.claim
    if claim.missed:
        return None
    if change.want is not None and not desired.paused:
        return desired.record.claim  # the create failed, so there is nothing new to claim
    # A resource that was just made can be missing from one read.
    return replace(claim, missed=True)


def _after_unseen_move(desired: DesiredResource, live: Live, claim: Claim) -> Claim:
    """Returns the claim for the principal that an unconfirmed update may have bound."""
    record = desired.record
    placed = [grant for grant in record.grants if grant.placed]
    before = {grant.arn for grant in placed if grant.principal_id == claim.principal_id}
    served = [grant for grant in placed if desired.rules.satisfies(live.spec, grant)]
    moved = record.doing and before and served and served[0].arn not in before
    return Claim(served[0].principal_id) if moved else claim


def _record(change: Change, result: Result, claim: Claim | None, world: World) -> Record:
    desired = change.desired
    record = Record(desired.key, world.cluster.created, claim=claim, seen=result.live)
    record = replace(record, orphan=is_orphan(record, result.live, world))
    record = replace(record, foreign=_foreign(desired, record, result, world))
    grants = grants_after(change, record, result, world)
    unasked = claim and result.live and not any(grant.wanted or grant.placed for grant in grants)
    due = is_due(record) or (unasked and not desired.rules.permanent)
    record = replace(record, grants=grants, dormant=dormant_after(desired, grants, world))
    due = due or (_gives_more(change, record) and not world.table_hold)
    return replace(record, ending_since=(desired.record.ending_since or world.now) if due else None)


def _gives_more(change: Change, record: Record) -> bool:
    """Whether our resource gives what no grant accounts for: an old target role, or an edit."""
    if not (record.claim and record.seen and change.want) or any(g.ending for g in record.grants):
        return False
    return change.desired.rules.reduces(record.seen.spec, change.want)


def _foreign(
    desired: DesiredResource, record: Record, result: Result, world: World
) -> Foreign | None:
    found = judge(desired, record, world)
    if desired.eviction != "now":
        return found
    if result.done:
        return Foreign("quiet", removals=(*(found.removals if found else ()), world.now))
    if found and result.failure and result.failure.state == "blocked":
        return replace(found, reason=not_revoked(found.reason.text, result.failure.reason))
    old = desired.record.foreign
    if found and old and old.reason.code == NOT_REVOKED and result.live == desired.record.seen:
        return replace(found, reason=old.reason)  # another try is no news
    return found
