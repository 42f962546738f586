"""Judges access against IAM and the revocations: whether it is dead, or has a caveat."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime

from eksid.api.access.model import Access
from eksid_core.kinds.association.target import judge_target
from eksid_core.model.clusters import Cluster
from eksid_core.model.mappings import Overrides
from eksid_core.model.principals import account_of, is_foreign, key_of_arn
from eksid_core.model.reasons import NO_REASON, Reason
from eksid_core.model.settings import Settings
from eksid_core.planning.principals import Reading
from eksid_core.planning.revocations import revoked

Readings = Mapping[str, Mapping[str, Reading]]  # by account and key; without an unread account

_SYNC = "Run `eksid sync`, then `eksid status` to see whether it waits for approval."
_REMOVE = "Remove the access, and give it again if it is still wanted."


@dataclass(frozen=True)
class Judge:
    """Holds what access is judged against."""

    iam: Readings
    overrides: Overrides
    settings: Settings
    now: datetime

    def judged(self, access: Access, cluster: Cluster) -> Access:
        """Returns the access with its gravest caveat, and with `dead` if it lets nobody in."""
        refusal, caveat = self._trust(access, cluster)
        unusable, doubt = self._target(access, cluster)
        caveat = caveat or doubt
        if not access.caveat:
            access = access.with_caveat(caveat)
        if access.behind and all(grant.is_overdue(self.now) for grant in access.behind):
            access = access.with_caveat(overdue(access.behind[0].reason))
        # A caller's revocation matters only if nothing else asks for the access.
        callers = [self.overrides.revocation_of(grant.requester) for grant in access.behind]
        of_roles = map(self.overrides.revocation_of, access.roles)
        for revocation in filter(None, (*(callers if all(callers) else ()), *of_roles)):
            access = access.with_caveat(revoked(revocation))
        if not (dead := refusal or self._absence(access) or unusable):
            return access
        fix = _SYNC if access.owner == "eksid" else _REMOVE
        return replace(access, dead=dead.text, code=dead.code, fix=dead.fix or fix)

    def _trust(self, access: Access, cluster: Cluster) -> tuple[Reason, Reason]:
        """Why the role's trust policy refuses the resource, or else any caveat about it."""
        resource, role = access.resource, reading_of(access.principal, self.iam)
        if not (resource and role):
            return NO_REASON, NO_REASON
        name, spec = resource.key.name, resource.live.spec
        verdict = resource.kind.trust_verdict(name, spec, role.trust, cluster, self.settings)
        if verdict and verdict.refuses:
            fix = verdict.fix or "Correct the role's trust policy, or remove the access."
            return verdict.refusal(fix), NO_REASON
        return NO_REASON, verdict.caveat if verdict else NO_REASON

    def _target(self, access: Access, cluster: Cluster) -> tuple[Reason, Reason]:
        """Why the pods cannot go on to the target role, or else any doubt about that."""
        arn, role = access.target_role, reading_of(access.principal, self.iam)
        if not (arn and role and account_of(arn) in self.iam):
            return NO_REASON, NO_REASON
        target, tags = reading_of(arn, self.iam), bool(access.session.tags)
        return judge_target(cluster, access.subject, role.identity.arn, arn, target, tags=tags)

    def _absence(self, access: Access) -> Reason:
        """Why the principal that the access was made for is gone, if IAM shows that it is."""
        account = account_of(access.principal)
        if is_foreign(key := key_of_arn(access.principal, account)) or account not in self.iam:
            return NO_REASON
        kind, reading = key.partition("/")[0], self.iam[account].get(key)
        if reading is None:
            text = "The role was deleted." if kind == "role" else "The user was deleted or renamed."
            return Reason("no-such-principal", text)
        if access.resource and access.resource.is_for_an_earlier(reading.identity):
            text = f"The {kind} was deleted and recreated after this entry was made."
            return Reason("dead-resource", text)
        return NO_REASON


def reading_of(arn: str, iam: Readings) -> Reading | None:
    """Returns what IAM showed of the principal, if it was read and exists."""
    account = account_of(arn)
    return iam.get(account, {}).get(key_of_arn(arn, account))


def overdue(why: Reason) -> Reason:
    """Returns the caveat for access that should have been gone by now."""
    return Reason("overdue", f"Overdue: it should have been gone by now. {why}".strip())
