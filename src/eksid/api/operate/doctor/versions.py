"""Checks that the CLI, the hub and the spokes come from releases that fit together."""

import re
from collections.abc import Iterator

from eksid.api.connection import Connection
from eksid.api.operate.doctor.findings import DoctorFinding, ok, unknown
from eksid_core import __version__

UNMARKED = "0.1.0"  # the only release whose stacks do not give their version
SPOKE_TAG = "eksid/version"


def hub(connection: Connection) -> Iterator[DoctorFinding]:
    """Checks that the CLI fits the stack."""
    yield compare_cli(__version__, connection.outputs.get("Version", UNMARKED))


def spoke(connection: Connection, account: str) -> Iterator[DoctorFinding]:
    """Checks that the account's spoke fits the hub."""
    name = connection.stack.settings.spoke_role(account, "operator").rpartition("/")[2]
    role = connection.stack.aws(account).client("iam").get_role(RoleName=name)["Role"]
    tags = {tag["Key"]: tag["Value"] for tag in role.get("Tags", ())}
    yield compare_spoke(tags.get(SPOKE_TAG, UNMARKED), connection.outputs.get("Version", UNMARKED))


def compare_cli(cli: str, hub: str) -> DoctorFinding:
    """Warns unless the CLI and the stack are of one series."""
    both = f"The CLI is {cli} and the stack is {hub}"
    if not _series(hub):
        return unknown("versions", f"the stack's Version output is {hub!r}.")
    if _series(cli) > _series(hub):
        return DoctorFinding(
            "warning",
            "stack-outdated",
            f"{both}. Plans may differ from what the stack does, and `apply` may be refused.",
            f"Upgrade the stack to {cli}, as docs/deployment.md describes.",
        )
    if _series(cli) < _series(hub):
        return DoctorFinding(
            "warning",
            "cli-outdated",
            f"{both}. Plans may differ from what the stack does, and reports may leave things out.",
            f"Install the wheel from the archive of eksid {hub}.",
        )
    return ok(f"{both}.")


def compare_spoke(spoke: str, hub: str) -> DoctorFinding:
    """Warns unless the spoke and the hub are of one series."""
    both = f"The spoke is {spoke} and the hub is {hub}"
    if not _series(spoke):
        return unknown("the spoke's version", f"its operator role's {SPOKE_TAG} tag is {spoke!r}.")
    if _series(spoke) < _series(hub):
        return DoctorFinding(
            "warning",
            "spoke-outdated",
            f"{both}. It works, but lacks the events and permissions that were added since.",
            f"Update it, in each of this account's regions, with stacks/spoke.yaml of eksid {hub}.",
        )
    if _series(spoke) > _series(hub):
        return DoctorFinding(
            "warning",
            "stack-outdated",
            f"{both}. It may no longer allow every call that this hub makes.",
            f"Upgrade the hub to {spoke}, as docs/deployment.md describes.",
        )
    return ok(f"{both}.")


def _series(version: str) -> tuple[int, ...]:
    """Returns the major and minor numbers, if any. Releases that share them can be mixed."""
    found = re.match(r"(\d+)\.(\d+)", version)
    return tuple(map(int, found.groups())) if found else ()
