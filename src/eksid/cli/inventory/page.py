"""Writes an inventory as an HTML page: a matrix of principals by cluster."""

from typing import Any

from eksid.api.access.inventory import Inventory
from eksid.api.access.model import Access
from eksid.api.access.past.inventory import PastInventory
from eksid.cli.inventory.report import provenance
from eksid.cli.output import say_document
from eksid.cli.pages.document import byline, document
from eksid_core.model.names import cluster_labels, short
from eksid_core.model.principals import account_of
from eksid_core.model.text import show_time


def say_page(inventory: Inventory) -> None:
    """Prints the page."""
    say_document(page(inventory))


def page(inventory: Inventory) -> str:
    """Returns the page's HTML."""
    title, data = "Who can get in", _data(inventory)
    if isinstance(inventory, PastInventory):
        at = show_time(inventory.at)
        title = f"Who could get in at {at}"
        data["byline"] = byline(f"who --at {at}", inventory.question, inventory.taken)
        data["unknown"] = [unknown.text for unknown in inventory.unknown]
    return document("eksid.cli.inventory", title, data)


def _data(inventory: Inventory) -> dict[str, Any]:
    labels = cluster_labels(cluster.id for cluster in inventory.clusters)
    clusters = sorted(
        inventory.clusters, key=lambda cluster: (cluster.account, cluster.name, cluster.region)
    )
    columns = {cluster.id: index for index, cluster in enumerate(clusters)}
    accounts = {cluster.account for cluster in clusters}
    principals: dict[str, dict[str, Any]] = {}
    for access in sorted(inventory.access, key=lambda access: access.principal.lower()):
        if access.principal not in principals:
            name = short(access.principal, with_account=accounts != {account_of(access.principal)})
            principals[access.principal] = {"arn": access.principal, "label": name, "ways": []}
        principals[access.principal]["ways"].append(_cell(access, columns[access.cluster_id]))
    return {
        "byline": byline("who", inventory.question, inventory.taken),
        "failures": inventory.failures,
        "clusters": [
            {"id": str(c.id), "label": labels[c.id], "unread": not c.read, "awsAuth": c.aws_auth}
            for c in clusters
        ],
        "principals": list(principals.values()),
    }


def _cell(access: Access, column: int) -> dict[str, Any]:
    notes = [
        access.dead,
        access.caveat,
        access.target_role and f"Then assumes {access.target_role}.",
    ]
    return {
        "column": column,
        "kind": access.kind,
        "subject": access.subject,
        "namespace": access.namespace,
        "owner": access.owner,
        "dead": bool(access.dead),
        "notes": [note for note in (*notes, *provenance(access.owner, access.grants)) if note],
    }
