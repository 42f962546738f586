"""Tells which resources look right and let nobody in, and whose trust lets in too many."""

from collections.abc import Mapping

from eksid.api.access.live import Resource
from eksid_core.kinds.association.spec import Association
from eksid_core.model.clusters import Cluster
from eksid_core.model.principals import is_foreign, key_of_arn
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.model.settings import Settings
from eksid_core.planning.principals import Reading
from eksid_core.planning.trust.verdicts import evaluate, pod_request

_SYNC = "Run `eksid sync`, then `eksid status` to see whether it waits for approval."


def judge(
    resource: Resource, cluster: Cluster, readings: Mapping[str, Reading], settings: Settings
) -> tuple[Reason, Reason]:
    """Why it is dead, or else any caveat. Another account's principal cannot be judged."""
    account, spec = cluster.id.account, resource.live.spec
    key = key_of_arn(resource.principal, account)
    if is_foreign(key):
        return NO_REASON, NO_REASON
    kind, reading = key.partition("/")[0], readings.get(key)
    if reading is None:
        text = "The role was deleted." if kind == "role" else "The user was deleted or renamed."
        return Reason("no-such-principal", text, _fix(resource)), NO_REASON
    if isinstance(spec, Association):
        # An account that is listed by hand may belong to another organization.
        organization = "" if account in settings.listed_accounts else settings.organization
        tagged = not spec.disable_session_tags
        request = pod_request(
            cluster, resource.name, session_tags=tagged, organization=organization
        )
        verdict = evaluate(reading.trust, request)
        fix = verdict.fix or "Correct the role's trust policy, or delete the association."
        return verdict.refusal(fix) if verdict.refuses else NO_REASON, verdict.caveat
    # AWS ties an entry to the principal's id. It promises no such thing for an association.
    claim = resource.record.claim if resource.record else None
    if claim and claim.principal_id:
        recreated = claim.principal_id != reading.identity.id
    else:
        recreated = reading.identity.is_newer_than(resource.live.created)
    text = f"The {kind} was deleted and recreated after this entry was made."
    return Reason("dead-resource", text, _fix(resource)) if recreated else NO_REASON, NO_REASON


def _fix(resource: Resource) -> str:
    if resource.ours:
        return _SYNC
    if isinstance(resource.live.spec, Association):
        return "Give the association another role, or delete it."
    return "Delete the entry, and make it again if it is still wanted."
