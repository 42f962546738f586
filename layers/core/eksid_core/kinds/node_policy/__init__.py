"""Managed policies on the roles of a cluster's nodes."""

from eksid_core.kinds.kind import Kind
from eksid_core.kinds.node_policy.driver import NodePolicyDriver
from eksid_core.kinds.node_policy.rules import NodePolicies

KIND = Kind(NodePolicies(), NodePolicyDriver)
