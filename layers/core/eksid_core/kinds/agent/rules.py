"""When a cluster gets the add-on."""

from eksid_core.kinds.switch import Switch
from eksid_core.model.asks import Setting

AGENT = "eks-pod-identity-agent"
ASKS_FOR_AGENT = Setting("pod-identity-agent")
# The add-on's configuration, without which it leaves hybrid nodes out.
ON_HYBRID_NODES = '{"daemonsets":{"hybrid":{"create":true}}}'


class Agent(Switch):
    """Wants the add-on on each cluster that asks for it.

    Auto Mode is no exception. Its own nodes have the agent built in, but other nodes can join at
    any time, and no API lists the self-managed ones.
    """

    name = "agent"
    title = "Pod Identity agent"
    asks = ("pod-identity-agent",)
    turn_on = f"install the add-on {AGENT}"
