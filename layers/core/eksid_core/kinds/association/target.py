"""Judges an association's target role, which the association's own role assumes for the pod."""

import json

from eksid_core.model.arns import Arn
from eksid_core.model.clusters import Cluster
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.planning.principals import Reading
from eksid_core.planning.trust.verdicts import evaluate, target_request


def judge_target(
    cluster: Cluster, subject: str, role: str, arn: str, target: Reading | None, *, tags: bool
) -> tuple[Reason, Reason]:
    """Returns why pods cannot get from `role` to the target `arn`, or else any doubt about it."""
    if target is None:
        text = f"The target role {arn} does not exist."
        return Reason("no-such-principal", text, "Create it, or correct targetRoleArn."), NO_REASON
    if arn.rpartition("/")[0] != target.identity.arn.rpartition("/")[0]:
        text = f"The target is {arn}, but the role of that name is {target.identity.arn}."
        return Reason("wrong-path", text, "Write its path in targetRoleArn."), NO_REASON
    request = target_request(cluster, subject, role, session_tags=tags)
    verdict = evaluate(target.trust, request)
    # A member account's gate sees this, and may learn nothing of another account's policies.
    same_account = Arn.parse(arn).account == cluster.id.account
    detail = f" {verdict.text}" if same_account else ""
    if verdict.refuses:
        allow = {"Effect": "Allow", "Principal": {"AWS": role}, "Action": list(request.actions)}
        fix = verdict.fix if verdict.denied and same_account else "Remove the Deny that refuses it."
        fix = fix if verdict.denied else f"Add this statement: {json.dumps(allow)}"
        text = f"The target role {arn} does not trust {role}.{detail}"
        return Reason("trust-refuses", text, fix), NO_REASON
    if verdict.answer == "cannot tell":
        text = f"The target role {arn} trusts {role} only under conditions.{detail}"
        return NO_REASON, Reason("trust-unknown", text)
    return NO_REASON, NO_REASON
