"""The access that an association gives: a role for a service account's pods."""

from eksid_core.kinds.access import KindAccess, Permission, Session, eks_command
from eksid_core.kinds.association.driver import AssociationReader
from eksid_core.kinds.association.spec import Association
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.settings import Settings
from eksid_core.planning.resources import Live
from eksid_core.planning.trust.verdicts import Verdict, evaluate, pod_request


class AssociationAccess(KindAccess[Association]):
    """Describes an association to the inventory."""

    reader = AssociationReader

    def permissions(self, name: str, spec: Association) -> list[Permission]:
        session = Session(spec.policy, not spec.disable_session_tags, spec.workload_identity)
        namespace = self.namespace_in(name)
        return [Permission("pod-identity", name, namespace, spec.target_role_arn, session)]

    def removal(self, cluster: ClusterId, name: str, live: Live) -> list[str]:
        if live.addon:
            addon = "--addon-name", live.addon.split("/")[2]
            return eks_command("update-addon", cluster, *addon, "--pod-identity-associations", "[]")
        return eks_command("delete-pod-identity-association", cluster, "--association-id", live.ref)

    def namespace_in(self, name: str) -> str:
        return name.partition("/")[0]

    def trust_verdict(
        self, name: str, spec: Association, policy: str, cluster: Cluster, settings: Settings
    ) -> Verdict:
        # An account that is listed by hand may belong to another organization.
        listed = cluster.id.account in settings.listed_accounts
        organization, tags = "" if listed else settings.organization, not spec.disable_session_tags
        request = pod_request(cluster, name, session_tags=tags, organization=organization)
        return evaluate(policy, request)
