"""One custom policy's ClusterRole and bindings in one cluster. Runs in the RBAC function."""

from eksid_core.adapters.aws import Refused
from eksid_core.adapters.kubernetes import Kubernetes, title
from eksid_core.kinds.rbac import manifests
from eksid_core.kinds.rbac.spec import Rbac
from eksid_core.model.manifests import Manifest, labels_of, scope_of
from eksid_core.planning.resources import OWNER_TAG, Live

_BINDINGS = ("ClusterRoleBinding", "RoleBinding")


class PolicyObjects:
    """Reads and writes one custom policy's Kubernetes objects.

    It changes an object only if that has the policy's name and all of this installation's labels.
    """

    def __init__(self, api: Kubernetes, policy: str, installation: str) -> None:
        self.api = api
        self.policy = policy
        self.installation = installation
        self.name = manifests.object_name(policy)

    def observe(self) -> Live | None:
        """Returns eksid's objects, or else those from `eksid rbac` or another installation."""
        labelled = self._labelled("ClusterRole", *_BINDINGS)
        objects = list(filter(self._is_ours, labelled)) or labelled
        if not objects:
            return None
        owner = labels_of(objects[0]).get(OWNER_TAG)
        return Live(manifests.spec_of(self.policy, objects), owner=owner)

    def define(self, want: Rbac) -> None:
        """Makes the role, and the bindings that are there already, say what the policy says."""
        if want.rules:
            self._put(manifests.cluster_role(self.policy, want, self.installation))
        bindings = self._ours(*_BINDINGS)
        try:
            self._role(want)
        except Refused:
            # What they point at is no longer granted, even though its successor is not there.
            self._delete(bindings)
            raise
        for scope in map(scope_of, bindings):
            self._put(manifests.binding(self.policy, want, scope, self.installation))
        if not want.rules:
            self._delete(self._ours("ClusterRole"))

    def bind(self, want: Rbac, scope: str) -> None:
        """Binds the policy in a namespace, or cluster-wide if `scope` is empty."""
        role = self._role(want)
        if want.rules and manifests.spec_of(self.policy, [role]).rules != want.rules:
            raise Refused(f"The {title(role)} has other rules, so it gets no new bindings.")
        self._put(manifests.binding(self.policy, want, scope, self.installation))

    def unbind(self, scope: str) -> None:
        """Deletes eksid's binding in that scope, if there is one."""
        found = self.api.get("RoleBinding" if scope else "ClusterRoleBinding", self.name, scope)
        if found and self._is_ours(found):
            self.api.delete(found)

    def prune(self) -> None:
        """Deletes all of eksid's objects for the policy."""
        self._delete(self._ours(*_BINDINGS, "ClusterRole"))

    def _role(self, want: Rbac) -> Manifest:
        """Returns the role to bind to. Kubernetes would accept a missing one, or a stranger's."""
        name = want.cluster_role or self.name
        role = self.api.get("ClusterRole", name)
        if role is None:
            raise Refused(
                f"The ClusterRole {name} does not exist. Create it, or correct the access policy."
            )
        if want.rules:
            self._check_ours(role)
        return role

    def _put(self, wanted: Manifest) -> None:
        found = self.api.get(wanted["kind"], self.name, scope_of(wanted))
        if found:
            self._check_ours(found)
            # A roleRef is immutable, and an apply cannot remove a field that someone else added.
            if found.get("roleRef") != wanted.get("roleRef") or found.get("aggregationRule"):
                self.api.delete(found)
                found = None
        self.api.apply(wanted, over=found)

    def _check_ours(self, found: Manifest) -> None:
        if not self._is_ours(found):
            raise Refused(
                f"The {title(found)} is someone else's: it lacks this stack's labels. "
                "Delete it, or rename the access policy."
            )

    def _is_ours(self, found: Manifest) -> bool:
        return manifests.labels(self.policy, self.installation).items() <= labels_of(found).items()

    def _labelled(self, *kinds: str) -> list[Manifest]:
        # A copy under another name carries the labels too, but it is the copier's.
        return [
            found
            for kind in kinds
            for found in self.api.labelled(kind, manifests.labels(self.policy))
            if found["metadata"]["name"] == self.name
        ]

    def _ours(self, *kinds: str) -> list[Manifest]:
        return [found for found in self._labelled(*kinds) if self._is_ours(found)]

    def _delete(self, objects: list[Manifest]) -> None:
        for found in objects:
            self.api.delete(found)
