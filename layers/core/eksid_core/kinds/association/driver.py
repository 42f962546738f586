"""Pod Identity associations in EKS."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from eksid_core.adapters.aws import Missing, Refused, translated
from eksid_core.adapters.eks import every
from eksid_core.adapters.events import Envelope
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.driver import Driver, Reader, owner_in
from eksid_core.model.text import canonical
from eksid_core.planning.resources import Live, Step

_NO_WORKLOAD_IDENTITY = {"enabled": False, "templateArn": "", "providerArn": ""}
_NO_CHANGE = "At least one parameter must be changed"


class AssociationReader(Reader):
    """Lists and reads a cluster's Pod Identity associations."""

    def listing(self, **only: str) -> Mapping[str, str]:
        found = every(
            self.eks, "list_pod_identity_associations", "associations", **self.on_cluster, **only
        )
        return {f"{a['namespace']}/{a['serviceAccount']}": a["associationId"] for a in found}

    def _read(self, name: str, ref: str) -> Live | None:
        if ref:
            with suppress(Missing), translated():
                return self._describe(ref)
        # It may have been made again under another id.
        current = self.listing(**_service_account(name)).get(name)
        return self._describe(current) if current else None

    def _describe(self, ref: str) -> Live:
        return _live(
            self.eks.describe_pod_identity_association(**self.on_cluster, associationId=ref)
        )


class AssociationDriver(AssociationReader, Driver[Association]):
    """Creates, updates and deletes Pod Identity associations."""

    arn_type = "podidentityassociation"

    @staticmethod
    def named_in(event: Envelope) -> str | None:
        namespace, name = (
            event.text("responseElements", "association", field) or event.parameter(field)
            for field in ("namespace", "serviceAccount")
        )
        named = namespace and name and event.name.endswith("PodIdentityAssociation")
        return f"{namespace}/{name}" if named else None

    def _create(self, name: str, want: Association) -> Live:
        fields = {field: value for field, value in _fields(want).items() if value}
        return _live(
            self.eks.create_pod_identity_association(
                **self.on_cluster, **_service_account(name), **fields, tags=self.tags
            )
        )

    def _change(self, step: Step, name: str, want: Association, live: Live) -> Live:
        assert isinstance(live.spec, Association)
        # An omitted field stays as it is; an empty one is cleared.
        have = _fields(live.spec)
        fields = {field: value for field, value in _fields(want).items() if value or have[field]}
        if live.spec.workload_identity:
            fields["workloadIdentityConfig"] = _NO_WORKLOAD_IDENTITY
        try:
            with translated():
                reply = self.eks.update_pod_identity_association(
                    **self.on_cluster, associationId=live.ref, **fields
                )
        except Refused as refusal:
            if live.spec == want and _NO_CHANGE in str(refusal):
                return live  # so the read was not stale
            raise
        return _live(reply)

    def _delete(self, name: str, live: Live) -> None:
        self.eks.delete_pod_identity_association(**self.on_cluster, associationId=live.ref)


def _service_account(name: str) -> dict[str, str]:
    namespace, _, service_account = name.partition("/")
    return {"namespace": namespace, "serviceAccount": service_account}


def _fields(spec: Association) -> dict[str, object]:
    return {
        "roleArn": spec.role_arn,
        "targetRoleArn": spec.target_role_arn or "",
        "disableSessionTags": spec.disable_session_tags,
        "policy": spec.policy or "",
    }


def _live(reply: Mapping[str, Any]) -> Live:
    found = reply["association"]
    policy = found.get("policy") or None
    with suppress(ValueError):
        policy = policy and canonical(json.loads(policy))
    identity = found.get("workloadIdentityConfig") or {}
    spec = Association(
        found["roleArn"],
        found.get("targetRoleArn") or None,
        bool(found.get("disableSessionTags")),
        policy,
        canonical(identity) if any(identity.values()) else None,
    )
    return Live(
        spec,
        found["associationId"],
        owner_in(found),
        found.get("ownerArn"),
        found.get("createdAt"),
        found["associationArn"],
        found.get("modifiedAt"),
    )
