"""Checks that the stack, and whoever runs the CLI, can get into a member account."""

from collections.abc import Iterator
from typing import Any

from eksid.api.connection import Connection
from eksid.api.operate.doctor.findings import DoctorFinding, ok
from eksid.api.operate.doctor.installation import LONG_LISTING
from eksid_core.adapters.aws import Missing, Unreachable, translated
from eksid_core.controller.sweep import WHOLE_ACCOUNT
from eksid_core.model.text import show_time
from eksid_core.planning.trust.statements import listed
from eksid_core.readiness.freshness import STALE, freshness_of


def swept(connection: Connection, account: str) -> Iterator[DoctorFinding]:
    """Checks the account's last sweep, which is the only proof that the stack can enter it."""
    stack = connection.stack
    whole = stack.store.account_reports(account).get(WHOLE_ACCOUNT)
    if whole is None:
        yield DoctorFinding(
            "problem", "not-swept", "This account has not been swept yet.", "Run `eksid sync`."
        )
        return
    freshness = freshness_of(stack, account)
    if freshness.unreachable:
        yield DoctorFinding(
            "problem",
            "account-unreachable",
            f"The stack cannot enter this account, so nothing there changes. {STALE} "
            + whole.failure,
            f"{_deploy(connection, 'WriterRoleArn')} Then run `eksid sync`.",
        )
        return
    if freshness.failure:
        yield DoctorFinding(
            "problem",
            "unreadable",
            f"{STALE} {freshness.failure}",
            f"If AWS refused, let {stack.settings.spoke_role(account, 'writer')} make that call: "
            "look for an SCP, a disabled region or an outdated spoke. Then run `eksid sync`.",
        )
    elif freshness.overdue:
        yield DoctorFinding(
            "problem", "sweep-overdue", f"{STALE} {freshness.overdue}", "Run `eksid sync`."
        )
    else:
        entered = show_time(whole.finished.replace(microsecond=0))
        yield ok(f"The last sweep entered at {entered}.")
    if whole.unfinished:
        yield LONG_LISTING


def operator(connection: Connection, account: str) -> Iterator[DoctorFinding]:
    """Checks that the caller can assume the account's operator role."""
    try:
        connection.stack.aws(account)
    except Unreachable:
        yield DoctorFinding(
            "unknown",
            "no-operator-role",
            "Could not check this account's roles, trail, forwarders and clusters: you cannot "
            f"assume {connection.stack.settings.spoke_role(account, 'operator')}.",
            "Add your role to the spoke's OperatorPrincipals, and give it the OperatorPolicyArn.",
        )
    else:
        yield ok("You can assume the operator's role.")


def roles(connection: Connection, account: str) -> Iterator[DoctorFinding]:
    """Checks that the spoke's roles exist, and trust the stack alone."""
    iam = connection.stack.aws(account).client("iam")
    for purpose, output in (("writer", "WriterRoleArn"), ("rbac", "RbacRoleArn")):
        if not (ours := connection.outputs.get(output)):
            continue
        name = connection.stack.settings.spoke_role(account, purpose).rpartition("/")[2]
        fix = _deploy(connection, output)
        try:
            with translated():
                trusted = _trusted(iam.get_role(RoleName=name)["Role"]["AssumeRolePolicyDocument"])
        except Missing:
            yield DoctorFinding(
                "problem", "spoke-role-missing", f"The role {name} is missing.", fix
            )
            continue
        if ours not in trusted:
            yield DoctorFinding(
                "problem", "spoke-role-untrusting", f"The role {name} does not trust {ours}.", fix
            )
        elif others := sorted(trusted - {ours}):
            yield DoctorFinding(
                "problem",
                "spoke-role-too-open",
                f"The role {name} also trusts {', '.join(others)}.",
                f"Take that out of its trust policy: only {ours} should have its rights.",
            )
        else:
            yield ok(f"The role {name} trusts the stack alone.")


def _deploy(connection: Connection, output: str) -> str:
    return (
        "Deploy stacks/spoke.yaml in this account's RolesRegion, with "
        f"{output}={connection.outputs[output]}, "
        f"RolePath={connection.stack.settings.spoke_path} and "
        f"SpokeRolePrefix={connection.stack.settings.spoke_prefix}."
    )


def _trusted(policy: Any) -> set[str]:
    principals = [
        statement.get("Principal", "*")
        for statement in listed(policy.get("Statement", []))
        if statement.get("Effect") == "Allow"
    ]
    return {
        name
        for principal in principals
        for names in (principal.values() if isinstance(principal, dict) else [principal])
        for name in listed(names)
    }
