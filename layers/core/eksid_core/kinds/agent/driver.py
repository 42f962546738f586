"""The add-on in EKS."""

from eksid_core.adapters.aws import Later
from eksid_core.adapters.events import Envelope
from eksid_core.kinds.agent.rules import AGENT, ON_HYBRID_NODES
from eksid_core.kinds.driver import Driver, owner_in
from eksid_core.kinds.switch import Present
from eksid_core.planning.resources import Live


class AgentDriver(Driver[Present]):
    """Installs the add-on. It never changes or removes it."""

    @staticmethod
    def named_in(event: Envelope) -> str | None:
        return (
            "" if event.name.endswith("Addon") and event.parameter("addonName") == AGENT else None
        )

    def _read(self, name: str, ref: str) -> Live:
        found = self.eks.describe_addon(**self.on_cluster, addonName=AGENT)["addon"]
        if found.get("status") == "DELETING":
            raise Later(f"The add-on {AGENT} is being deleted.")
        return Live(Present(), owner=owner_in(found))

    def _create(self, name: str, want: Present) -> Live:
        hybrid = {"configurationValues": ON_HYBRID_NODES} if self.cluster.hybrid_nodes else {}
        self.eks.create_addon(**self.on_cluster, addonName=AGENT, **hybrid, tags=self.tags)
        return Live(Present(), owner=self.installation)
