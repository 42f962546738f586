"""The only file here that knows eksid's internal names. When those move, change this file alone."""

import json
from unittest.mock import patch

from typer.main import get_command

from eksid.cli.main import app
from eksid_core.model.clusters import Cluster
from eksid_core.model.mappings import MappingsFile
from eksid_core.model.requests import AccessRequest
from eksid_core.model.stored import adapter
from eksid_core.planning.digests import Digest
from eksid_core.planning.evidence import TrustWrite
from eksid_core.planning.history import HistoryEntry
from eksid_core.planning.resources import Record
from eksid_core.planning.trust.statements import Share
from eksid_core.planning.versions import Version
from eksid_core.planning.work import Work
from eksid_core.store import files, table
from eksid_core.store import partitions as store
from eksid_core.store.overrides import Override
from eksid_core.store.queue import Job
from eksid_core.store.requests import Changes

SHAPES = {
    "principal": store.KnownPrincipal,
    "file": files.Pointer,
    "head": files.Head,
    "apply": files.Apply,
    "revision date": str,
    "override": Override,
    "request": AccessRequest,
    "request changes": Changes,
    "message": str,
    "digest": Digest,
    "trust write": TrustWrite,
    "turn": store.Turns,
    "approval": store.Approval,
    "revision": MappingsFile,
    "cluster": Cluster,
    "resource": Record,
    "work": Work,
    "trust share": Share,
    "policy share": store.NodePolicyShare,
    "expiry": store.Due,
    "history": HistoryEntry,
    "version": Version,
    "sweep report": store.SweepReport,
    "account report": store.AccountReport,
    "cursor": store.Cursor,
    "member": str,
    "installation": str,
}


def reread_item(item_type, item):
    """Reads an item as the stack does, and returns the body that the stack would write back."""
    shape = SHAPES[item_type]
    return json.loads(adapter(shape).dump_json(table.decode(item, shape)), object_hook=_as_recorded)


def _as_recorded(fields):
    """Up to 0.2.0, a grant that rested on a role's own trust policy did not count as placed."""
    if fields.get("state") == "active" and fields.get("wanted") is False:
        return fields | {"placed": False}
    return fields


def reread_message(body):
    return json.loads(adapter(Job).dump_json(adapter(Job).validate_json(body)))


def command_tree():
    return get_command(app)


def spokes_from(folder):
    """Makes `Sandbox.deploy_spoke` use the folder's stacks/spoke.yaml."""
    return patch("eksid.sandbox.cloud.default_template", lambda: folder / "template.yaml")


def small_chunks():
    """For recording. At the real size, a file in two chunks is 200 KB of noise."""
    return patch("eksid_core.store.revisions._CHUNK", 600)


def large_fleet():
    """For recording. Any fleet is large enough to have its deep checks in turns."""
    return patch("eksid_core.controller.sweep.MOST_AT_ONCE", 0)


def out_of_time():
    """For recording. Every function finds that its time is nearly up."""
    return patch("eksid.sandbox.stack.functions.Context.get_remaining_time_in_millis", lambda _: 1)
