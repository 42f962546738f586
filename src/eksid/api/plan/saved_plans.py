"""Saves a plan to a file and loads it again, so that what was reviewed is what gets applied.

The checksum finds an edit or a cut. It is no signature: whoever can write the file can forge it.
"""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from eksid.api.connection import Connection
from eksid.api.errors import Failed, StalePlan
from eksid.api.mappings.documents import read_bytes
from eksid.api.mappings.proposals import propose, readable_catalog
from eksid.api.plan.plans import Plan, plan_of
from eksid.api.writing import write_file
from eksid_core.model.commands import command
from eksid_core.model.mappings import MappingsFile
from eksid_core.model.names import some
from eksid_core.model.stored import adapter
from eksid_core.model.text import Invalid
from eksid_core.store.files import HEAD, Catalog, Content

_LARGEST = 100 * 2**20  # bytes
NEEDS_FILES = "--out needs files to plan. Name them."
NO_REPAIR = "A plan with --repair cannot be saved. Apply with --repair, which shows the plan first."


class _SavedFile(BaseModel):
    model: dict[str, Any]  # with the keys that the text only names
    text: str
    set: str


class _Saved(BaseModel):
    format: Literal[1] = 1
    version: str  # of the CLI: another could drop a field of a file, or word a step differently
    installation: str
    what: str
    planned_on: dict[str, str]  # the revision of every applied file
    files: dict[str, _SavedFile | None]
    steps: list[str]


class _Sealed(BaseModel):
    plan: _Saved
    checksum: str


def save(plan: Plan, path: Path) -> None:
    """Writes the plan to a file. An incomplete plan is refused."""
    proposal = plan.proposal
    if proposal is None:
        raise Invalid(NEEDS_FILES)
    if HEAD in plan.connection.stack.store.files.catalog().unreadable:
        raise Invalid(NO_REPAIR)
    if plan.failures:
        raise Failed(f"The plan is incomplete, so it was not saved. {plan.failures[0]}")
    files = {
        each.name: each.content
        and _SavedFile(
            model=adapter(MappingsFile).dump_python(each.content.model, mode="json"),
            text=each.content.text,
            set=each.content.set,
        )
        for each in proposal.files
    }
    saved = _Saved(
        version=version("eksid"),
        installation=_installation(plan.connection),
        what=proposal.what,
        planned_on=_revisions(proposal.catalog),
        files=files,
        steps=sorted(text for text, _ in _effects(plan)),
    )
    write_file(path, _sealed(saved), replace=True)


def load(connection: Connection, path: Path) -> Plan:
    """Plans the saved files again. Raises `StalePlan` unless the review still covers the result."""
    saved, stack = _read(path), connection.stack
    again = "Nothing was applied. Plan again, and review that."
    if saved.version != version("eksid"):
        raise StalePlan(f"{path} was made by another version of eksid, {saved.version}. {again}")
    if saved.installation != _installation(connection):
        raise StalePlan(f"{path} is a plan for another installation, {saved.installation}. {again}")
    catalog = readable_catalog(stack)
    if changed := sorted(
        {name for name, _ in saved.planned_on.items() ^ _revisions(catalog).items()}
    ):
        raise StalePlan(
            f"Someone changed {some(changed, 'file')} after this plan was made. {again}"
        )
    changes = {
        name: Content(adapter(MappingsFile).validate_python(each.model), each.text, each.set)
        if each
        else None
        for name, each in saved.files.items()
    }
    plan = plan_of(connection, replace(propose(stack, saved.what, changes, catalog), exact=True))
    if plan.failures:
        raise StalePlan(f"The plan cannot be checked. {plan.failures[0]} Nothing was applied.")
    shown = set(saved.steps)
    if unseen := [text for text, caused in _effects(plan) if caused and text not in shown]:
        more = f" (and {len(unseen) - 1} more)" if unseen[1:] else ""
        raise StalePlan(f"It would now do what the plan did not show: {unseen[0]}{more}. {again}")
    return plan


def _read(path: Path) -> _Saved:
    data, _ = read_bytes(path, _LARGEST, f"Name a file from `{command('plan --out')}`.")
    try:
        sealed = _Sealed.model_validate_json(data)
    except ValidationError:
        sealed = None
    if sealed is None or data.split() != _sealed(sealed.plan).split():
        raise Invalid(f"{path}: this is not a saved plan, or was edited or cut short. Plan again.")
    return sealed.plan


def _sealed(saved: _Saved) -> bytes:
    checksum = hashlib.sha256(saved.model_dump_json().encode()).hexdigest()
    return _Sealed(plan=saved, checksum=checksum).model_dump_json(indent=1).encode()


def _installation(connection: Connection) -> str:
    settings = connection.stack.settings
    return f"{settings.account}/{settings.region}/{connection.outputs['TableName']}"


def _revisions(catalog: Catalog) -> dict[str, str]:
    return {name: str(pointer.revision) for name, pointer in catalog.pointers.items()}


def _effects(plan: Plan) -> Iterator[tuple[str, bool]]:
    """Yields what a review approves, each with whether the files cause it."""
    for step in plan.changes:
        text = f"{step.text} on {step.account}/{step.region}/{step.cluster}"
        yield text, step.caused
        yield from ((f"{text}, for {holder}", step.caused) for holder in step.holders)
    # A cluster that is being created, or is frozen, has no step yet, and gets these later.
    for row in plan.grants:
        if row.newly_asked and row.cluster_id:
            what = filter(None, (row.kind, row.subject, row.principal and f"to {row.principal}"))
            yield f"give {' '.join(what)} on {row.cluster_id}", True
    for loss in plan.last_admins:
        where = f"{loss.account}/{loss.region}/{loss.cluster}"
        yield f"remove the last administrator of {where}", loss.caused
