"""The Pod Identity agent add-on."""

from eksid_core.kinds.agent.driver import AgentDriver
from eksid_core.kinds.agent.rules import Agent
from eksid_core.kinds.kind import Kind

KIND = Kind(Agent(), AgentDriver)
