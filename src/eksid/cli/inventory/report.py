"""Prints an inventory for the terminal, and as CSV."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from operator import attrgetter

from eksid.api.access.inventory import Inventory
from eksid.api.access.model import Access, Origin
from eksid.api.access.past.inventory import PastInventory
from eksid.cli.output import say, say_labelled
from eksid.cli.spreadsheet import say_csv
from eksid_core.model.commands import command, for_this_stack
from eksid_core.model.names import cluster_labels, count, short
from eksid_core.model.text import show_time

_COLUMNS = (
    *("account", "region", "cluster", "principal", "kind", "subject", "namespace", "owner"),
    *("dead", "target_role", "created"),
)
_ORIGIN = ("source", "guardrail", "expires", "caller", "cause", "event_id", "granted")
_COLOURS = {"eksid": "green", "add-on": "blue", "aws": "blue", "other": "cyan", "dead": "red"}


def say_as_csv(inventory: Inventory) -> None:
    """Prints a line for each grant behind an access, or one line if it has none."""
    # Columns keep their places from release to release, so the newest come last.
    last, newest = ("caveat", "code", "fix"), ("requester", "description")
    aws_auth = {cluster.id for cluster in inventory.clusters if cluster.aws_auth}
    past = {}
    if isinstance(inventory, PastInventory):
        codes = " ".join(unknown.code for unknown in inventory.unknown)
        past = {"at": show_time(inventory.at), "unknown": codes}
    say_csv(
        [*_COLUMNS, *_ORIGIN, "aws_auth", *last, *past, *newest],
        (
            [
                *attrgetter(*_COLUMNS)(access),
                *attrgetter(*_ORIGIN)(origin),
                "unseen" if access.cluster_id in aws_auth else None,
                *(access.caveat, access.code, for_this_stack(access.fix or "")),
                *past.values(),
                *attrgetter(*newest)(origin),
            ]
            for access in inventory.access
            for origin in access.grants or (Origin(""),)
        ),
    )


def say_access(inventory: Inventory) -> None:
    """Prints each cluster's access, and the totals."""
    by_cluster = defaultdict(list)
    for access in inventory.access:
        by_cluster[access.cluster_id].append(access)
    for cluster, found in by_cluster.items():
        say(f"{cluster.name} ({cluster.account}, {cluster.region})", bold=True)
        for access in sorted(found, key=lambda access: (bool(access.dead), access.principal)):
            label = "dead" if access.dead else access.owner
            headline = _headline(access, inventory.question.namespace)
            say_labelled(label, headline, *_details(access), colour=_COLOURS[label])
        say()
    principals = count(len({access.principal for access in inventory.access}), "principal")
    read = count(sum(cluster.read for cluster in inventory.clusters), "cluster")
    dead = sum(bool(access.dead) for access in inventory.access)
    total = count(len(inventory.access), "way in", "ways in")
    summary = f"{total} for {principals} on {read}" + (f"; {dead} dead" if dead else "")
    if isinstance(inventory, PastInventory):
        summary = f"At {show_time(inventory.at)}, eksid knew of {summary}. There may have been more"
    say(f"{summary}.", bold=True)


def say_gaps(inventory: Inventory) -> None:
    """Prints what the answer leaves out, on standard error so that no redirection hides it."""
    if inventory.unmatched:
        say(inventory.unmatched, err=True)
    if names := ", ".join(
        cluster.name for cluster in inventory.clusters if cluster.id.self_managed
    ):
        say(f"Self-managed, so only IRSA that eksid was asked for is listed: {names}.", err=True)
    labels = cluster_labels(cluster.id for cluster in inventory.clusters)
    if isinstance(inventory, PastInventory):
        say("What eksid cannot know about that time:", "yellow", err=True)
        for unknown in inventory.unknown:
            say(f"- {unknown.text}", "yellow", err=True)
    elif names := ", ".join(
        labels[cluster.id] for cluster in inventory.clusters if cluster.aws_auth
    ):
        say(
            f"aws-auth is also in force on {names}, and may let in others. "
            "To see it: kubectl -n kube-system get configmap aws-auth -o yaml",
            "yellow",
            err=True,
        )


def _headline(access: Access, namespace: str | None) -> str:
    who = short(access.principal, with_account=f":{access.account}:" not in access.principal)
    target = f", then {access.target_role}" if access.target_role else ""
    maybe = f" (may reach {namespace}, through RBAC)" if namespace and not access.namespace else ""
    return f"{who}: {access.kind} {access.subject}{target}{maybe}"


def _details(access: Access) -> Iterator[str]:
    if access.dead:
        yield f"{access.dead} {for_this_stack(access.fix or '')}"
    if access.caveat:
        yield access.caveat
    yield from provenance(access.owner, access.grants)


def provenance(owner: str, origins: Sequence[Origin]) -> Iterator[str]:
    """Yields a sentence on each grant behind an access: its source, guardrail and times."""
    if owner == "eksid" and not origins:
        yield f"No mapping asks for this. `{command('sync --deep')}` puts it right."
    for origin in origins:
        parts = [f"From {origin.source}"]
        if origin.requester:
            parts.append(f"requested by {short(origin.requester)}")
        if origin.guardrail:
            parts.append(f"allowed by guardrail {origin.guardrail}")
        if origin.granted:
            by = f" by {origin.caller}" if origin.caller else ""
            parts.append(f"granted {show_time(origin.granted)}{by} ({origin.cause})")
        if origin.expires:
            parts.append(f"until {show_time(origin.expires)}")
        yield f"{', '.join(parts)}. {origin.description or ''}".rstrip()
