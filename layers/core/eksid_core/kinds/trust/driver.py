"""Reads and writes eksid's statements in a role's trust policy."""

import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from eksid_core.adapters.aws import Later, Missing, Refused, translated
from eksid_core.kinds.role_driver import IamRole, RoleDriver
from eksid_core.kinds.trust.rules import PODS, Trusts, parts_of, role_not_editable
from eksid_core.kinds.trust.spec import TrustStatement
from eksid_core.model.keys import ResourceKey
from eksid_core.model.principals import principal_key
from eksid_core.planning import evidence
from eksid_core.planning.grants import STALE_FOR
from eksid_core.planning.resources import Live
from eksid_core.planning.trust import statements as trust
from eksid_core.planning.trust.statements import Share
from eksid_core.planning.trust.verdicts import evaluate, irsa_request

_DEFAULT_QUOTA = 2048  # characters, not counting white space
_NAMES_A_DEAD_PRINCIPAL = re.compile(r"Invalid principal in policy.*?\b((?:AROA|AIDA)[A-Z0-9]+)")


class TrustDriver(RoleDriver[TrustStatement]):
    """Writes a role's trust policy from the shares of all the clusters that use the role."""

    def unlisted(self) -> Collection[str]:
        return [
            name
            for role, principal in self.world.principals.items()
            for name in self._signed(role, principal.trust)
        ]

    def find_orphan(self, name: str, ref: str = "") -> Live | None:
        """Returns a statement in eksid's name for which no other cluster has a share."""
        role, via, subject = parts_of(name)
        found = self.role(role)
        shares = dict(self.store.trust_shares(self.account, role).items())
        shares.pop(self._share_key(name), None)
        pods = [s for s in shares.values() if s.principal_id == found.id and not s.provider_arn]
        shared = via == PODS and subject in {s.subject if s.session_tags else "*" for s in pods}
        if shared or name not in self._signed(role, found.trust):
            return None
        return Live(
            TrustStatement(subject != "*"), trust.fingerprint(found.trust), self.installation
        )

    def find_leftover(self, name: str, ref: str = "") -> Live | None:
        """Returns the role's own trust, while that admits the pods and IAM has their provider."""
        role, via, subject = parts_of(name)
        policy, provider = self.role(role).trust, self._provider(via)
        if not evaluate(policy, irsa_request(provider, subject, at=self.world.now)).refuses:
            with suppress(Missing), translated():
                self.iam.get_open_id_connect_provider(OpenIDConnectProviderArn=provider)
                return Live(TrustStatement(), trust.fingerprint(policy))
        return None

    def reclaim(self, name: str) -> None:
        role, via, subject = parts_of(name)
        provider = "" if via == PODS else self._provider(via)
        share = Share(self.role(role).id, subject, provider, session_tags=subject != "*")
        self.store.trust_shares(self.account, role).put(self._share_key(name), share)

    def _signed(self, role: str, policy: str) -> set[str]:
        """Returns the names of this cluster's resources that eksid's statements stand for."""
        vias = {self.cluster.provider_arn: (self.cluster.issuer or "").removeprefix("https://")}
        if not self.cluster.id.self_managed:
            vias[""] = PODS
        return {
            f"{role}#{vias[share.provider_arn]}#{share.subject}"
            for share in trust.shares_in(policy, self.installation)
            if share.provider_arn in vias
        }

    def _read(self, name: str, ref: str) -> Live | None:
        role, via, subject = parts_of(name)
        shares = dict(self.store.trust_shares(self.account, role).items())
        found = self.role(role)
        seen = trust.fingerprint(found.trust)
        if mine := shares.get(self._share_key(name)):
            same = found.id == mine.principal_id
            missing = not trust.may_serve(found.trust, mine, self.installation)
            # While eksid may not edit, only removal by hand ends it. That leaves the share behind.
            if missing and (self._obstacle(found) or not self._is_claimed(name)):
                return None
            unremoved = {key: replace(share, leaving=False) for key, share in shares.items()}
            expected = (trust.fingerprint(self._with(found, s)) for s in (shares, unremoved))
            intact = same and not mine.leaving and seen in expected
            return Live(TrustStatement(mine.session_tags, intact), seen, self.installation)
        if via == PODS:
            return None
        request = irsa_request(self._provider(via), subject)
        theirs = evaluate(found.trust, request, without=self.installation)
        return None if theirs.lacks_allow else Live(TrustStatement(), seen)

    def _is_claimed(self, name: str) -> bool:
        record = self.store.records(self.cluster.id).get(ResourceKey.of(Trusts.name, name))
        return record is not None and record.claim is not None

    def _create(self, name: str, want: TrustStatement) -> Live:
        role, via, subject = parts_of(name)
        partition, key = self.store.trust_shares(self.account, role), self._share_key(name)
        with self.leased(role):
            found = self._agreed(role)
            if not found.id:
                raise Refused(f"IAM does not show {role} yet.", for_now=True)
            known = self.world.principals.get(role)
            if known and known.identity and known.identity.id != found.id:
                # Guardrails and a file's pin were judged for the old role, not for its namesake.
                raise Later(f"{role} has just been deleted and recreated.")
            shares = self._shares_to_keep(role, found, key)
            share = Share(
                found.id, subject, "" if via == PODS else self._provider(via), want.session_tags
            )
            self._check_size(self._with(found, shares | {key: share}), found.trust)
            partition.put(key, share)  # first, so that no statement of ours is ever unaccounted for
            try:
                document = self._write(found, shares | {key: share})
            except Refused:
                partition.put(key, shares[key]) if key in shares else partition.delete(key)
                raise
        return Live(want, trust.fingerprint(document), self.installation)

    def _delete(self, name: str, live: Live) -> None:
        role = parts_of(name)[0]
        partition, key = self.store.trust_shares(self.account, role), self._share_key(name)
        with self.leased(role):
            found = self._agreed(role)
            known = self.world.principals.get(role)
            if not found.id and known and known.identity:
                raise Later(f"IAM does not show {role}, and has not confirmed that it is gone.")
            shares = self._shares_to_keep(role, found, key)
            mine = shares.pop(key, None)
            # Even if this read shows nothing to remove: it may be older than our last write.
            if mine and mine.principal_id == found.id:
                partition.put(key, replace(mine, leaving=True))
                try:
                    with suppress(Missing):
                        self._write(found, shares)
                except Refused:
                    partition.put(key, mine)  # it is still there, and may be wanted again
                    raise
            partition.delete(key)

    def _shares_to_keep(self, role: str, found: IamRole, own: str) -> dict[str, Share]:
        """Returns the role's shares, and forgets those that a fresh read of the policy lacks.

        A restored table has shares that were revoked since, so only its own pass may put one back.
        """
        partition = self.store.trust_shares(self.account, role)
        shares = dict(partition.items())
        lacking = {
            key
            for key, share in shares.items()
            if key != own
            and share.principal_id == found.id
            and not trust.may_serve(found.trust, share, self.installation)
        }
        last = self.store.trust_writes(self.account).get(role) if lacking else None
        if last and datetime.now(UTC) - last.time < STALE_FOR:
            return shares
        partition.delete(*lacking)
        return {key: share for key, share in shares.items() if key not in lacking}

    def _obstacle(self, role: IamRole) -> str | None:
        settings = self.world.settings
        arn = role.identity.arn if role.identity else ""
        return role_not_editable(arn, settings) if settings.enforcing else "the Mode is report"

    def _share_key(self, name: str) -> str:
        return f"{self.cluster.id}#{name.partition('#')[2]}"

    def _provider(self, issuer: str) -> str:
        return f"arn:{self.cluster.partition}:iam::{self.account}:oidc-provider/{issuer}"

    def _with(self, role: IamRole, shares: dict[str, Share]) -> str:
        current = [s for s in shares.values() if s.principal_id == role.id and not s.leaving]
        ours = trust.our_statements(current, self.installation)
        return trust.with_ours(role.trust, ours, self.installation)

    def _agreed(self, role: str) -> IamRole:
        """Reads the role, and raises `Later` unless others' statements match the table's copy.

        IAM has no conditional write, so others' statements must read the same twice. Two stale
        reads agree too, so they must also match the last edit that an event told of.
        """
        found = self.role(role)
        stored, now = self.store.principals(self.account).get(role), datetime.now(UTC)
        log = stored.evidence if stored and found.id else ()
        if evidence.is_deleted(evidence.pruned(log, now), found.identity):
            # A write goes by name, so it would give this policy to a new role of that name.
            raise Later(f"IAM still shows {role} as it was before it was deleted.")
        if evidence.contradicts_trust(log, found.trust, self.installation, now):
            raise Later(f"IAM does not show the last edit to the trust policy of {role} yet.")
        known = self.world.principals.get(role)
        if known and known.identity and known.identity.id == found.id:
            theirs = {
                trust.fingerprint(trust.without_ours(policy, self.installation))
                for policy in (found.trust, known.trust)
            }
            if len(theirs) > 1:
                raise Later(f"Someone has just edited the trust policy of {role}.")
        return found

    def _check_size(self, document: str, before: str) -> None:
        size, was = (len("".join(policy.split())) for policy in (document, before))
        if size <= max(was, _DEFAULT_QUOTA):
            return
        quota = self.quota("AssumeRolePolicySizeQuota") or _DEFAULT_QUOTA
        if size > quota:
            raise Refused(
                f"The trust policy would take {size:,} characters, and the account's quota is "
                f"{quota:,}. It was left as it is. Pod Identity needs one statement for any number "
                "of clusters: move to that, split the role, or raise the quota."
            )

    def _write(self, role: IamRole, shares: dict[str, Share]) -> str:
        """Writes the trust policy with these shares, and returns the document.

        IAM shows a deleted principal as its bare id, and refuses any policy that still has it. Such
        an id matches nobody, so it is dropped rather than left to hold back a revocation.
        """
        if why := self._obstacle(role):
            raise Refused(f"eksid may not edit the trust policy, since {why}. Edit it by hand.")
        document, now = self._with(role, shares), datetime.now(UTC)
        # First, so that no crash hides a write that undid someone's edit.
        self.store.trust_writes(self.account).put(
            principal_key("role", role.name),
            evidence.TrustWrite(now, evidence.others_in(document, self.installation)),
            keep_until=now + timedelta(days=1),
        )
        try:
            with translated():
                self.iam.update_assume_role_policy(RoleName=role.name, PolicyDocument=document)
        except Refused as refusal:
            dead = _NAMES_A_DEAD_PRINCIPAL.search(str(refusal))
            rest = trust.without_principal(role.trust, dead[1]) if dead else None
            if rest is None:
                raise
            return self._write(replace(role, trust=rest), shares)
        return document
