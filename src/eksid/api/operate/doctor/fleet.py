"""Checks an account's guardrails, requests, tags, trust statements and clusters."""

import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial

from eksid.api.connection import Connection
from eksid.api.explain.strays import stray_tags
from eksid.api.fleet import FleetReader
from eksid.api.operate.doctor.findings import DoctorFinding, attempt, ok, unknown
from eksid.api.plan.preview import preview_clusters
from eksid_core.controller.sweep import clusters_of, read_principals
from eksid_core.kinds import RULES
from eksid_core.kinds.agent.faults import agent_fault
from eksid_core.kinds.agent.rules import AGENT
from eksid_core.kinds.entry.rules import NEED_PASS_ROLE
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import count
from eksid_core.model.reasons import NOT_PASSABLE
from eksid_core.model.requests import MOST_REQUESTS
from eksid_core.model.text import matches_any
from eksid_core.planning.trust import statements as trust
from eksid_core.readiness.rows import Row
from eksid_core.requests.endings import standing
from eksid_core.stack import Stack

_NEARLY_FULL = MOST_REQUESTS * 9 // 10


def guardrail(connection: Connection, account: str) -> Iterator[DoctorFinding]:
    """Checks that the account has a guardrail, without which tags grant nothing."""
    store = connection.stack.store
    if guardrails := store.files.applied(account).guardrails:
        yield ok(f"Tags are judged by {count(len(guardrails), 'guardrail')}.")
        return
    tagged = sum(bool(principal.tag_sets) for principal in store.known_principals(account).values())
    yield DoctorFinding(
        "problem" if tagged else "warning",
        "no-guardrail",
        "There is no guardrail, so tags grant nothing"
        + (f" to {count(tagged, 'tagged role')}." if tagged else "."),
        "`eksid init` writes a file with one. Edit it, then `eksid apply` it.",
    )


def requests(connection: Connection, account: str) -> Iterator[DoctorFinding]:
    """Checks that each caller has room for more requests, in an account that takes any."""
    applied = connection.stack.store.files.applied(account)
    in_force = standing(connection.stack, account, applied.requests.in_force).in_force
    callers = Counter(request.caller for request in in_force)
    findings = [
        DoctorFinding(
            "warning",
            "too-many-requests",
            f"{caller.arn} has {number} requests in force, and may have {MOST_REQUESTS}.",
            "See `eksid grant --list`, and end those that it no longer needs.",
        )
        for caller, number in sorted(callers.items(), key=lambda item: item[0].arn)
        if number >= _NEARLY_FULL
    ]
    yield from findings
    if not findings and any(guardrail.requesters for _, guardrail in applied.guardrails):
        made = f"{count(callers.total(), 'request')} in force, by {count(len(callers), 'caller')}"
        yield ok(f"Every caller has room for more requests: {made}.")


def tags(connection: Connection, account: str) -> Iterator[DoctorFinding]:
    """Checks for tags that look like eksid's, and that it does not act on."""
    for key, principal in sorted(connection.stack.store.known_principals(account).items()):
        for stray in stray_tags(principal):
            yield DoctorFinding("warning", stray.code, f"{key}: {stray.text}", stray.fix)


def passable(stack: Stack, rows: Sequence[Row]) -> Iterator[DoctorFinding]:
    """Checks for associations and node entries that work only because someone else made them."""
    roles = {
        row.principal
        for row in rows
        if row.state == "external"
        and (row.kind == "pod-identity" or (row.kind == "node" and row.subject in NEED_PASS_ROLE))
    }
    for role in sorted(filter(None, roles)):
        if not matches_any(stack.settings.passable_roles, role):
            message = (
                f"{role} is outside the stack's PassableRoles, so eksid cannot adopt its "
                "associations, or make those or its node entry on a new cluster."
            )
            yield DoctorFinding("problem", NOT_PASSABLE, message, "Add the role to that parameter.")


def statements(connection: Connection, account: str) -> Iterator[DoctorFinding]:
    """Checks that each trust statement in eksid's name has a grant.

    A copied or restored trust policy brings such statements along.
    """
    stack = connection.stack
    if not stack.settings.manage_trust:
        return
    installation, findings = stack.store.installation(), []
    for key, reading in sorted(stack.iam(account).read_all().items()):
        if not trust.unaccounted(reading.trust, (), installation):
            continue
        recorded = stack.store.trust_shares(account, key).values()
        shares = [share for share in recorded if share.principal_id == reading.identity.id]
        if sids := trust.unaccounted(reading.trust, shares, installation):
            findings.append(
                DoctorFinding(
                    "problem",
                    "stray-statement",
                    f"The trust policy of {key} lets service accounts in under eksid's name, with "
                    f"no grant behind it: {', '.join(sids)}. It was probably copied or restored.",
                    "Remove each of those statements, or give it a Sid of your own to keep it. "
                    "`eksid adopt --orphans` removes those of a cluster that exists.",
                )
            )
    yield from findings or [ok("Each trust statement in eksid's name has its grant.")]


def orphans(connection: Connection, account: str) -> Iterator[DoctorFinding]:
    """Checks that each resource with eksid's owner tag has a record.

    It searches AWS itself, so that it is right at once after a restore.
    """
    stack, store = connection.stack, connection.stack.store
    failures: list[str] = []
    ids = clusters_of(stack, account, failures)
    applied = store.files.applied(account)
    principals = {key: new for key, _, new in read_principals(stack, applied) if new}
    findings, others = [], Counter[str]()
    for preview in preview_clusters(stack, ids, applied, principals, "search", failures):
        for record in preview.records:
            owner = record.seen.owner if record.seen else None
            if record.orphan:
                # The records were read long before AWS, so the claim may be newer than they are.
                if (now := store.records(preview.cluster.id).get(record.key)) and now.claim:
                    continue
                named = RULES.of(record.key).named(record.key.name)
                message = (
                    f"The {named} on {preview.cluster.id} is an orphan: it has eksid's owner tag, "
                    "but the table has no record of it."
                )
                findings.append(
                    DoctorFinding("problem", "orphan", message, "Run `eksid adopt --orphans`.")
                )
            elif owner and owner != preview.world.installation and RULES.of(record.key).adoptable:
                others[owner] += 1
    findings += [
        DoctorFinding(
            "warning",
            "other-owner",
            f"Another installation, {owner}, is the owner of {count(number, 'resource')}.",
            f"If its table is lost, run `eksid adopt --orphans --owner={shlex.quote(owner)}`.",
        )
        for owner, number in sorted(others.items())
    ]
    findings += [unknown("every cluster for orphans", failure) for failure in failures]
    yield from findings or [ok("Each resource with eksid's owner tag has its record.")]


def clusters(connection: Connection, account: str) -> Iterator[DoctorFinding]:
    """Checks that each cluster has the Pod Identity agent, and takes access entries."""
    stack = connection.stack
    failures: list[str] = []
    ids = [id for id in clusters_of(stack, account, failures) if not id.self_managed]
    findings = [unknown("every region's clusters", failure) for failure in failures]
    found = FleetReader().map(lambda id: list(attempt(str(id), partial(_lacks, stack, id))), ids)
    findings += (finding for each in found.values() for finding in each)
    yield from findings or [
        ok(f"Of {count(len(ids), 'cluster')}, none lacks the agent or the API mode.")
    ]


def _lacks(stack: Stack, id: ClusterId) -> Iterator[DoctorFinding]:
    """Yields what the cluster lacks. That is a problem only where a grant depends on it."""
    cluster = stack.eks(id.account, id.region).cluster(id)
    if cluster is None or not cluster.usable:
        return

    def asked_for(kind: str) -> bool:
        return any(stack.store.records_of_kind(id, kind, page=1))

    where, region = f"{id.region}/{id.name}", f"--region {id.region}"
    if not cluster.has_access_entries:
        yield DoctorFinding(
            "problem" if asked_for("entry") else "warning",
            "config-map-mode",
            f"{where} has the authentication mode CONFIG_MAP, so it takes no access entries.",
            "Set enableAccessEntries in clusterSettings, or run this. AWS cannot undo either.\n"
            f"aws eks update-cluster-config {region} --name {id.name} "
            "--access-config authenticationMode=API_AND_CONFIG_MAP",
        )
    eks = stack.eks(id.account, id.region)
    if fault := agent_fault(eks, cluster, eks.addon(id.name, AGENT), where):
        yield DoctorFinding.of("problem" if asked_for("association") else "warning", fault)
