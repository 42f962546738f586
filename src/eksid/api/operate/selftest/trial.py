"""Makes and deletes the role and the file of one selftest."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

from eksid.api.connection import Connection
from eksid.api.errors import StalePlan
from eksid.api.mappings import proposals
from eksid.api.mappings.reader import read_mappings
from eksid_core.adapters.aws import Aws, Missing, translated
from eksid_core.adapters.eks import Eks, every
from eksid_core.model.clusters import ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.principals import principal_key
from eksid_core.model.text import Invalid, matches
from eksid_core.stack import Stack
from eksid_core.store.files import Content

SET = "eksid-selftest"  # also how the name of each run starts
_ROLE = re.compile(r"([\w+=,.@-]+/){0,20}[\w+=,.@-]{1,64}", re.ASCII)
_FOR_PODS = {
    "Effect": "Allow",
    "Principal": {"Service": "pods.eks.amazonaws.com"},
    "Action": ["sts:AssumeRole", "sts:TagSession"],
}


@dataclass(frozen=True)
class Trial:
    """One run's role and file. The file is its record, so it is made first and goes last."""

    name: str  # of the file and the namespace, and part of the role's
    cluster: ClusterId
    role: str  # its path and name
    partition: str

    @property
    def role_name(self) -> str:
        return self.role.rpartition("/")[2]

    @property
    def arn(self) -> str:
        return f"arn:{self.partition}:iam::{self.cluster.account}:role/{self.role}"

    @property
    def principal(self) -> str:
        return principal_key("role", self.role_name)

    @property
    def resources(self) -> dict[str, ResourceKey]:
        """Returns the resources that the tags ask for, by the kind of grant."""
        return {
            "pod-identity": ResourceKey.of("association", f"{self.name}/selftest"),
            "access": ResourceKey.of("entry", self.arn),
        }

    @property
    def tags(self) -> dict[str, str]:
        return {
            "eksid/clusters": self._selector,
            "eksid/pod-identity": f"{self.name}/selftest",
            "eksid/access": f"view@{self.name}",
        }

    @property
    def text(self) -> str:
        """Returns the file, whose guardrail covers the role alone."""
        guardrail = {"name": "selftest", "roles": [self.role], "clusters": self._selector}
        allowed = {"namespaces": [self.name], "podIdentity": True, "access": ["view"]}
        file = {"version": 1, "name": self.name, "accounts": [self.cluster.account]}
        return json.dumps(file | {"guardrails": [guardrail | allowed]}, indent=2) + "\n"

    @property
    def _selector(self) -> str:
        return f"region:{self.cluster.region} name:{self.cluster.name}"

    @property
    def _description(self) -> str:
        return f"Made for the run {self.name}. The next eksid selftest deletes it."

    def store_file(self, connection: Connection) -> None:
        """Applies the file."""
        model = read_mappings(self.text.encode(), self.name)
        self._commit(connection, Content(model, self.text, SET))

    def delete_file(self, connection: Connection) -> None:
        """Deletes the file, if it is there."""
        try:
            self._commit(connection, None)
        except StalePlan:  # another run may have cleaned up first
            self._commit(connection, None)

    def _commit(self, connection: Connection, content: Content | None) -> None:
        """Stores or deletes the file. Unlike `apply`, it starts no work that outruns an event."""
        stack = connection.stack
        catalog = proposals.readable_catalog(stack)
        if content or self.name in catalog.pointers:
            proposal = proposals.propose(stack, "selftest", {self.name: content}, catalog)
            proposals.store(connection, proposal, "selftest")

    def create_role(self, aws: Aws, boundary: str | None) -> datetime:
        """Creates the role, and returns the time by AWS's clock."""
        created: datetime = aws.client("iam").create_role(
            RoleName=self.role_name,
            Path=f"/{self.role}".removesuffix(self.role_name),
            AssumeRolePolicyDocument=json.dumps(
                {"Version": "2012-10-17", "Statement": [_FOR_PODS]}
            ),
            Description=self._description,
            **({"PermissionsBoundary": boundary} if boundary else {}),
        )["Role"]["CreateDate"]
        return created

    def delete_role(self, aws: Aws, *, just_made: bool) -> None:
        """Deletes the role, if it is this run's.

        A role that was just made is not read first, since IAM may not show it yet.
        """
        iam, named = aws.client("iam"), {"RoleName": self.role_name}
        with suppress(Missing), translated():
            if just_made or iam.get_role(**named)["Role"].get("Description") == self._description:
                iam.delete_role(**named)

    def in_eks(self, aws: Aws) -> set[str]:
        """Returns the kinds of resource that EKS has for the role."""
        eks, found = aws.client("eks", self.cluster.region), set()
        on = {"clusterName": self.cluster.name}
        with suppress(Missing), translated():
            listing = "list_pod_identity_associations"
            if any(every(eks, listing, "associations", **on, namespace=self.name)):
                found.add("association")
            if (cluster := Eks(eks).cluster(self.cluster)) and cluster.has_access_entries:
                eks.describe_access_entry(**on, principalArn=self.arn)
                found.add("entry")
        return found


def role_for(name: str, prefix: str | None, account_arn: str, passable: Iterable[str]) -> str:
    """Returns a role's path and name around `name`, which `passable` admits if any such does.

    `account_arn` is the start of the account's ARNs, up to the colon before `role/`.
    """
    if prefix is not None:
        if not _ROLE.fullmatch(role := prefix.removeprefix("/") + name):
            raise Invalid(
                f"--role-prefix: {role!r} cannot be a role's path and name. Use letters, digits "
                "and + = , . @ _ - /, and keep the name within 64 characters."
            )
        return role
    for pattern in passable:
        owner, _, path_and_name = pattern.partition(":role/")
        before, star, after = path_and_name.rpartition("*")
        role = before.replace("*", "eksid") + name + after
        if star and "/" not in after and matches(owner, account_arn) and _ROLE.fullmatch(role):
            return role
    return name


def other_trials(stack: Stack) -> Iterator[Trial]:
    """Yields the runs whose files are applied, exactly as a selftest wrote them."""
    for name, pointer in proposals.readable_catalog(stack).pointers.items():
        if pointer.set == SET and name.startswith(SET):
            (text,) = stack.store.files.texts([str(pointer.revision)]).values()
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                file = json.loads(text)
                (guardrail,) = file["guardrails"]
                where = (term.partition(":")[2] for term in guardrail["clusters"].split())
                cluster = ClusterId(file["accounts"][0], *where)
                trial = Trial(name, cluster, guardrail["roles"][0], stack.settings.partition)
                if trial.text == text:
                    yield trial
