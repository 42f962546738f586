"""AWS's default quotas. A test may lower one rather than create thousands of things."""

from dataclasses import dataclass


@dataclass
class Quotas:
    """The limits that the fake enforces."""

    associations_per_cluster: int = 5000
    entries_per_cluster: int = 3000
    policies_per_entry: int = 20
    trust_policy_characters: int = 2048
    policies_per_role: int = 20
    groups_per_user: int = 10
    oidc_providers: int = 100
    concurrent_executions: int = 1000  # reported, and not enforced
