"""The access that an entry gives: policies, groups, a username, or joining as a node."""

from collections.abc import Iterator

from eksid_core.kinds.access import EVERYWHERE, KindAccess, Permission, eks_command
from eksid_core.kinds.entry.driver import EntryReader
from eksid_core.kinds.entry.rules import default_username
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.asks import Access, Ask
from eksid_core.model.clusters import ClusterId
from eksid_core.model.policies import policy_group
from eksid_core.planning.resources import Live


class EntryAccess(KindAccess[Entry]):
    """Describes an access entry to the inventory."""

    reader = EntryReader
    bound_to_id = True

    def permissions(self, name: str, spec: Entry) -> Iterator[Permission]:
        for policy, scope in spec.policies.items():
            for namespace in scope or (None,):
                subject = Access(policy, namespace).subject
                yield Permission("access", subject, namespace or EVERYWHERE)
        yield from (Permission("group", group) for group in spec.groups)
        if spec.type != "STANDARD":
            yield Permission("node", spec.type)
            return
        # RBAC can bind a username, so even an entry with nothing else gives access.
        implied = spec.username == default_username(name) and bool(spec.policies or spec.groups)
        yield Permission("username", spec.username, implied=implied)

    def removal(self, cluster: ClusterId, name: str, live: Live) -> list[str]:
        return eks_command("delete-access-entry", cluster, "--principal-arn", name)

    def shown_as(self, ask: Ask) -> tuple[str, str]:
        """Returns a group for a custom policy, since EKS knows it only as that."""
        if isinstance(ask, Access) and ask.custom:
            return "group", policy_group(ask.policy, ask.namespace)
        return super().shown_as(ask)

    def principal_in(self, name: str) -> str:
        return name
