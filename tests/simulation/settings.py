"""What the platform team does to the stack and the organization, in AWS and in the model."""

from dataclasses import replace

from eksid.sandbox import ORGANIZATION
from tests.simulation.asked import MEMBER, Parameters
from tests.simulation.inputs import NODE_ROLES, REGIONS, ROLES
from tests.support.fleet import arn

# The stack's parameters for each area or mode that has any.
_OF_AREA = {
    "members": {"Accounts": MEMBER, "Regions": REGIONS["blue"]},
    "organization": {"Accounts": "", "OrganizationId": ORGANIZATION},
    "node policies": {
        "ManageNodePolicies": "true",
        "AttachablePolicies": arn("nodes/*", "policy", "*"),
    },
    "self-managed": {"SelfManagedClusters": "true"},
    "trusted cluster tags": {"HoldRetaggedClusters": "false"},
    "foreign access": {"RemoveForeignAccess": "true"},
}


def install(history):
    fixed = {
        k: v for area, own in _OF_AREA.items() if area in history.areas for k, v in own.items()
    }
    history.sandbox.reset(fixed | _written(history, Parameters()))
    if "members" in history.areas:
        history.sandbox.members[MEMBER] = "ACTIVE"
        _deploy_spoke(history)


def change(history, **fields):
    """Updates the stack, and with it the spoke. Queued work stays, and functions start cold."""
    versions = history.model.parameters
    old, new = versions.now, replace(versions.now, **fields)
    versions.add(new)
    history.sandbox.members.pop(MEMBER, None)
    if "members" in history.areas and new.member != "left":
        history.sandbox.members[MEMBER] = "ACTIVE"
    if _written(history, old) != _written(history, new):
        history.faults.seen["stack updates"] += 1
        history.sandbox.update_stack(_written(history, new))
        if "members" in history.areas:
            _deploy_spoke(history)
        history.reconnect()


def _deploy_spoke(history):
    people = {"AdministratorPrincipals": arn("sandbox-admin", "user")}
    history.sandbox.deploy_spoke(MEMBER, history.regions["green"], people)


def _written(history, parameters):
    passable = ["*"]
    if parameters.unpassable:
        others = [role for role in (*ROLES, *NODE_ROLES) if role != parameters.unpassable]
        passable = [f"*{role}" for role in others]  # at any path
        passable.append("aws-reserved/*")
    return {
        "Mode": parameters.mode,
        "ManageTrustPolicies": str(parameters.edits_trust).lower(),
        "PassableRoles": ",".join(arn(role, account="*") for role in passable),
        "ExcludedAccounts": MEMBER * (parameters.member == "excluded"),
    }
