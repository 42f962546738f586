"""Faults that last until the history recovers. It imports nothing from eksid."""

from dataclasses import dataclass

from tests.simulation.asked import MEMBER

# What eksid cannot learn of while a read fails.
_HIDES = {
    "principals": (
        *("iam:GetRole", "iam:GetUser", "iam:ListGroupsForUser"),
        "iam:GetAccountAuthorizationDetails",
        "iam:ListAttachedRolePolicies",  # which tells whether a tagged role is a node role
    ),
    "clusters": (
        *("eks:DescribeCluster", "eks:ListClusters"),
        *("eks:ListNodegroups", "eks:DescribeNodegroup"),
    ),
    "resources": (
        *("eks:ListAccessEntries", "eks:DescribeAccessEntry", "eks:ListAssociatedAccessPolicies"),
        *("eks:ListPodIdentityAssociations", "eks:DescribePodIdentityAssociation"),
        *("iam:GetOpenIDConnectProvider", "iam:ListAttachedRolePolicies", "iam:ListRoles"),
    ),
}
READS = tuple(dict.fromkeys(action for actions in _HIDES.values() for action in actions))
REMOVALS = (
    *("eks:DeleteAccessEntry", "eks:DisassociateAccessPolicy", "eks:UpdateAccessEntry"),
    *("eks:DeletePodIdentityAssociation", "iam:UpdateAssumeRolePolicy"),
    *("iam:DeleteOpenIDConnectProvider", "iam:DetachRolePolicy"),
)
OTHER_WRITES = (
    *("eks:CreateAccessEntry", "eks:AssociateAccessPolicy", "eks:TagResource"),
    *("eks:CreatePodIdentityAssociation", "eks:UpdatePodIdentityAssociation"),
    "iam:CreateOpenIDConnectProvider",
)
ERRORS = ("broken", "throttled", "denied")


def error_of(how, service):
    """Returns the code and the HTTP status."""
    if how == "broken":
        return "ServiceUnavailable", 503
    if how == "denied":
        return "AccessDeniedException" if service == "eks" else "AccessDenied", 403
    throttled = {"eks": ("TooManyRequestsException", 429), "iam": ("Throttling", 400)}
    return throttled.get(service, ("ThrottlingException", 400))


@dataclass(frozen=True)
class MemberOutage:
    """The member account fails the stack's calls to these services."""

    services: tuple[str, ...]
    how: str

    def strikes(self, call):
        about = call.account + call.params.get("RoleArn", "")
        return call.service in self.services and MEMBER in about

    def hides(self, account):
        services = self.services if account == MEMBER else ()
        return {
            what
            for what, actions in _HIDES.items()
            if any(action.partition(":")[0] in services for action in actions)
        }


@dataclass(frozen=True)
class FailingCall:
    """One action fails for the stack, in every account."""

    action: str
    how: str

    def strikes(self, call):
        return call.action == self.action

    def hides(self, account):
        return {what for what, actions in _HIDES.items() if self.action in actions}
