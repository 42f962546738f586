"""The stack's parameters, as far as they bear on decisions."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import Self


@dataclass(frozen=True)
class Settings:
    """The installation's account, regions and parameters."""

    partition: str
    account: str
    region: str
    regions: tuple[str, ...]
    passable_roles: tuple[str, ...] = ("*",)
    enforcing: bool = True
    manage_oidc_providers: bool = True
    history_retention: timedelta = timedelta(days=400)
    organization: str = ""
    listed_accounts: tuple[str, ...] = ()
    excluded_accounts: tuple[str, ...] = ()
    spoke_prefix: str = "eksid"
    spoke_path: str = "/"
    manage_trust: bool = False
    remove_foreign: bool = False
    hold_retagged_clusters: bool = True
    manage_node_policies: bool = False
    attachable_policies: tuple[str, ...] = ()
    issuer_url: str = ""  # empty unless SelfManagedClusters is on
    issuer_bucket: str = ""
    manage_rbac: bool = False
    rbac_role: str = ""  # the ARN of the RBAC function's role, if that is deployed
    rbac_function: str = ""  # known only to the function that may invoke it

    def spoke_role(self, account: str, purpose: str) -> str:
        """Returns the ARN of a role that the spoke template makes in a member account."""
        name = f"{self.spoke_prefix}-{purpose}"
        return f"arn:{self.partition}:iam::{account}:role{self.spoke_path}{name}"

    def rbac_role_in(self, account: str) -> str:
        """Returns the role that the RBAC function uses in an account's clusters, if deployed."""
        if self.rbac_role and account != self.account:
            return self.spoke_role(account, "rbac")
        return self.rbac_role

    @classmethod
    def from_parameters(
        cls, parameters: Mapping[str, str], *, partition: str, account: str, region: str
    ) -> Self:
        """Builds the settings from the stack's parameters, and any outputs the caller knows."""
        return cls(
            partition=partition,
            account=account,
            region=region,
            regions=_split(parameters["Regions"]) or (region,),
            passable_roles=_split(parameters["PassableRoles"]),
            enforcing=parameters["Mode"] == "enforce",
            manage_oidc_providers=parameters["ManageOidcProviders"] == "true",
            history_retention=timedelta(days=float(parameters["HistoryRetentionDays"])),
            organization=parameters["OrganizationId"],
            listed_accounts=_split(parameters["Accounts"]),
            excluded_accounts=_split(parameters["ExcludedAccounts"]),
            spoke_prefix=parameters["SpokeRolePrefix"],
            spoke_path=parameters.get("SpokeRolePath") or parameters.get("RolePath", "/"),
            manage_trust=parameters["ManageTrustPolicies"] == "true",
            remove_foreign=parameters.get("RemoveForeignAccess") == "true",
            hold_retagged_clusters=parameters.get("HoldRetaggedClusters") != "false",
            manage_node_policies=parameters["ManageNodePolicies"] == "true",
            attachable_policies=_split(parameters["AttachablePolicies"]),
            issuer_url=parameters.get("IssuerUrl", ""),
            issuer_bucket=parameters.get("IssuerBucket", ""),
            manage_rbac=parameters["ManageRbac"] == "true",
            rbac_role=parameters.get("RbacRoleArn", ""),
            rbac_function=parameters.get("RbacFunction", ""),
        )


def _split(listed: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(part.strip() for part in listed.split(",") if part.strip()))
