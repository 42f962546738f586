"""The one change of authentication mode that eksid makes."""

from dataclasses import replace

from eksid_core.kinds.switch import Switch
from eksid_core.planning.world import World


class AuthenticationMode(Switch):
    """Moves a cluster from CONFIG_MAP to API_AND_CONFIG_MAP."""

    name = "authentication"
    title = "authentication mode"
    asks = ("access-entries",)
    takes_tags = False
    turn_on = "change the authentication mode to API_AND_CONFIG_MAP (AWS cannot undo this)"

    def foresee(self, name: str, world: World, *, exists: bool) -> World:
        cluster = replace(world.cluster, authentication_mode="API_AND_CONFIG_MAP")
        return replace(world, cluster=cluster)
