"""The Pod Identity agent add-on."""

from eksid_core.kinds.agent.driver import AgentDriver
from eksid_core.kinds.agent.explain import agent_link
from eksid_core.kinds.agent.rules import Agent
from eksid_core.kinds.explanation import KindLinks
from eksid_core.kinds.kind import Kind

KIND = Kind(Agent(), AgentDriver, KindLinks(after=(agent_link,)))
