"""When a cluster needs the add-on."""

from eksid_core.kinds.switch import Switch
from eksid_core.model.reasons import Reason
from eksid_core.planning.grants import Grant
from eksid_core.planning.world import World

AGENT = "eks-pod-identity-agent"
HEALTHY_ADDON = ("ACTIVE", "CREATING", "UPDATING")


class Agent(Switch):
    """Wants the add-on on each cluster that asks for it, unless Auto Mode has it built in."""

    name = "agent"
    title = "Pod Identity agent"
    asks = ("pod-identity-agent",)
    turn_on = f"install the add-on {AGENT}"

    def obstacle(self, grant: Grant, world: World) -> Grant | None:
        if world.cluster.auto_mode:
            return grant.marked(
                "external", Reason("already-satisfied", "Auto Mode has the agent built in.")
            )
        return None
