"""The parts of the mappings file that are about nodes."""

import re
from collections.abc import Iterator
from typing import Annotated

from pydantic import ConfigDict

from eksid.api.mappings.syntax.sections import Fault, Many, Section, Written, as_list, parsed
from eksid_core.model.asks import NodeEntry
from eksid_core.model.mappings import NodePolicy
from eksid_core.model.policies import AUTO_NODE
from eksid_core.model.principals import PrincipalRef, parse_cluster_role
from eksid_core.model.text import Invalid, did_you_mean

NODE_TYPES = ("EC2_LINUX", "EC2_WINDOWS", "FARGATE_LINUX", "HYBRID_LINUX", "HYPERPOD_LINUX", "EC2")
_POLICY = re.compile(r"arn:[a-z-]+:iam::(aws|\d{12}|\{account\}):policy/[!-~]{1,640}", re.ASCII)


def _node_type(written: str) -> NodeEntry | None:
    if written.upper() == "STANDARD":
        return None
    if written.upper() not in NODE_TYPES:
        raise Invalid(f"{written!r} is not a type of entry. {did_you_mean(written, NODE_TYPES)}")
    return NodeEntry(written.upper())


def _policy(written: str) -> str:
    if not _POLICY.fullmatch(written) or set(written) & set("*#"):
        raise Invalid(
            f"{written!r} is not a managed policy's ARN. "
            "Write it like arn:aws:iam::{account}:policy/name."
        )
    return written


def _node_group(written: str) -> str:
    if not re.fullmatch(r"[\w*-]{1,63}", written, re.ASCII):
        raise Invalid(f"{written!r} is not a node group's name. Use letters, digits, - _ and *.")
    return written


NodeType = Annotated[NodeEntry | None, parsed(_node_type, {"enum": ["STANDARD", *NODE_TYPES]})]


def node_entry_mistakes(written: Written) -> Iterator[Fault]:
    """Yields a fault for each field that EKS refuses on a node's entry, or that needs one."""
    type = str(written.get("type")).strip().upper()
    words = re.findall(r"\w+", str(written.get("access")).lower())
    if AUTO_NODE.lower() in words and type != "EC2":
        why = f"{AUTO_NODE} lets Auto Mode's nodes join only through an entry of their own type."
        yield ("access",), f"{why} Give this mapping type: EC2."
        return
    if type not in NODE_TYPES:
        return
    if "role" not in written:
        yield ("type",), "Only a role can have a node entry. Name the nodes' role."
    # Auto Mode's entries alone take an access policy.
    for field in ("groups", "username", *(() if type == "EC2" else ("access",))):
        if written.get(field):
            yield (field,), f"EKS takes no {field} on an entry of type {type}. Remove this."


class NodePolicySpec(Section):
    """A managed policy to attach to the roles of a cluster's nodes."""

    model_config = ConfigDict(title="Node policy")

    policy: Annotated[str, parsed(_policy)]
    """The policy's ARN. {account} is the cluster's account."""
    node_groups: Many[Annotated[str, parsed(_node_group)]] = ()
    """Managed node groups, by name or pattern. Without this or nodeRoles, all of them."""
    node_roles: Many[Annotated[PrincipalRef, parsed(parse_cluster_role)]] = ()
    """Roles by name, for Karpenter's or self-managed nodes. {cluster} is the cluster's name."""

    @classmethod
    def mistakes(cls, written: Written) -> Iterator[Fault]:
        for field in ("nodeGroups", "nodeRoles"):
            if field in written and not as_list(written[field]):
                yield (field,), "This lists nothing. List some, or remove it."

    def compile(self) -> NodePolicy:
        groups = self.node_groups or (() if self.node_roles else ("*",))
        return NodePolicy(self.policy, groups, self.node_roles)
