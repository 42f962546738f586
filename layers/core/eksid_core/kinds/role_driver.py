"""The base of drivers for what belongs to a role, and so to every cluster that uses the role.

Each cluster's share is an item in the table. Under the role's lease, a driver changes its share and
brings the role in line with all of them. So a cluster that is frozen or cannot be read keeps its
share, and a stale read of IAM cannot lose another cluster's.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Lock
from typing import TypeVar

from eksid_core.adapters.aws import Later
from eksid_core.adapters.retries import attempts
from eksid_core.kinds.driver import Driver
from eksid_core.model.arns import Arn
from eksid_core.model.principals import Identity
from eksid_core.planning.resources import Live, Spec, Step
from eksid_core.store.leases import Lease
from eksid_core.store.partitions import Store

S = TypeVar("S", bound=Spec)


@dataclass(frozen=True)
class IamRole:
    """A role as IAM has it now. Every field is empty if there is none."""

    id: str = ""
    name: str = ""  # as IAM spells it, which is what a policy's ARN patterns are sure to match
    trust: str = ""
    identity: Identity | None = None


class RoleDriver(Driver[S]):
    """A driver whose resources are parts of IAM roles."""

    @property
    def store(self) -> Store:
        return self.stack.store

    def _change(self, step: Step, name: str, want: S, live: Live) -> Live | None:
        return self._create(name, want)

    def role(self, key: str) -> IamRole:
        """Reads the role with this key from IAM."""
        found = self.stack.iam(self.account).role(key)
        if found is None:
            return IamRole()
        identity = found.identity
        return IamRole(identity.id, Arn.parse(identity.arn).name, found.trust, identity)

    def quota(self, name: str) -> int | None:
        """Returns one of the account's IAM quotas, if IAM states it."""
        limit: int | None = self.iam.get_account_summary()["SummaryMap"].get(name)
        return limit

    @contextmanager
    def leased(self, role: str) -> Iterator[None]:
        """Keeps other workers from changing the role during the block."""
        name = f"{self.account}/global/{role}"
        busy = Later(f"Another cluster's worker is changing {role}.")
        # About three seconds; after that the job comes back later.
        tries = attempts(busy, tries=12, longest_pause=0.4)
        lock = self.stack.lease_locks.setdefault(name, Lock())
        with lock, Lease(self.store.table, name).held(tries):
            yield
