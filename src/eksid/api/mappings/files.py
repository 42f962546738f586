"""Lists, applies and deletes mappings files."""

from contextlib import suppress
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from eksid.api.connection import Connection
from eksid.api.errors import READ_ERRORS, Failed
from eksid.api.mappings import proposals
from eksid.api.mappings.proposals import check_still_holds, readable_catalog
from eksid.api.plan.enqueue import catch_up, check_settled, start
from eksid.api.plan.plans import Plan
from eksid_core.model.commands import command
from eksid_core.model.text import Invalid, did_you_mean
from eksid_core.stack import Stack
from eksid_core.store.files import Apply, Catalog, Files
from eksid_core.store.table import UnreadableItem


@dataclass(frozen=True)
class StoredFile:
    """An applied file, as `eksid files` lists it."""

    name: str
    revision: str
    applied: datetime | None
    by: str
    set: str | None


@dataclass(frozen=True)
class FileList:
    files: list[StoredFile]


@dataclass(frozen=True)
class FileText:
    """An applied file's text."""

    name: str
    revision: str
    text: str


@dataclass(frozen=True)
class PastFile:
    """A file that an earlier apply changed."""

    name: str
    action: str  # add, change or delete


@dataclass(frozen=True)
class PastApply:
    """An earlier apply, as `eksid files history` lists it."""

    id: str
    what: str
    time: datetime | None
    by: str
    files: list[PastFile]


@dataclass(frozen=True)
class FileHistory:
    """The applies that the table keeps."""

    applies: list[PastApply]  # newest first
    failures: list[str]


@dataclass(frozen=True)
class Applied(Plan):
    """A plan after `apply`."""

    applied: bool  # False if every file was already applied
    id: str | None  # of the apply, for `rollback`
    revision: str | None  # if there was one file


@dataclass(frozen=True)
class Deleted(Plan):
    """A plan that has deleted one file."""

    deleted: str
    id: str | None


def listed(stack: Stack) -> list[StoredFile]:
    """Returns the applied files. Raises if one is unreadable."""
    catalog = stack.store.files.catalog()
    for error in catalog.unreadable.values():
        raise error
    return [
        StoredFile(name, str(each.revision), each.cause.time, each.cause.caller, each.set or None)
        for name, each in catalog.pointers.items()
    ]


def text_of(stack: Stack, name: str) -> FileText:
    catalog = catalog_with(stack, name)
    if name in catalog.unreadable:
        raise catalog.unreadable[name]
    revision = str(catalog.pointers[name].revision)
    return FileText(name, revision, stack.store.files.texts([revision])[revision])


def catalog_with(stack: Stack, name: str) -> Catalog:
    """Returns the list of applied files, or raises `Invalid` if none has this name."""
    catalog = readable_catalog(stack)
    names = [*catalog.pointers, *catalog.unreadable]
    if name not in names:
        problem = f"No file named {name} is applied." if name else "Name a file."
        raise Invalid(f"{problem} {did_you_mean(name, names) if names else ''}".strip())
    return catalog


def past_applies(stack: Stack, name: str | None) -> FileHistory:
    """Returns the applies that the table keeps, or only those that changed the named file."""
    catalog = readable_catalog(stack)
    with stack.store.table.watching() as unreadable:
        found = _readable_applies(stack.store.files, catalog.applies)
    applies = []
    for id in catalog.applies:
        if (apply := found.get(id)) is None:
            applies.append(PastApply(id, "(unreadable)", None, "", []))
            continue
        files = [
            PastFile(changed, "delete" if new is None else "change" if old else "add")
            for changed, (old, new) in apply.changes().items()
        ]
        if name is None or name in apply.changed:
            cause = apply.cause
            applies.append(PastApply(apply.id, cause.what, cause.time, cause.caller, files))
    if name is not None and not applies:
        catalog_with(stack, name)
    return FileHistory(applies, [item.gap for item in unreadable])


def _readable_applies(files: Files, ids: tuple[str, ...]) -> dict[str, Apply]:
    with suppress(UnreadableItem):
        return files.applies(ids)
    apart = [_readable_applies(files, (id,)) for id in ids] if ids[1:] else []
    return {id: apply for each in apart for id, apply in each.items()}


def apply(connection: Connection, plan: Plan) -> Applied:
    """Stores the plan's files, and starts the work that the plan showed."""
    proposal, stack = plan.proposal, connection.stack
    if proposal is None:
        raise Invalid("This plan has no file to apply. Make one with plan(paths).")
    proposals.check_format(connection)
    pointer = proposal.catalog.pointers.get(plan.file.name) if plan.file else None
    if plan.already_applied:
        check_still_holds(stack, proposal, readable_catalog(stack))
        proposals.finish_last_apply(stack, proposal.catalog)
        revision = pointer.revision if pointer else None
        # The files in force ask for the same work, which a lost event may have left undone.
        start(stack, plan.preview, proposal, connection.cause(proposal.what, revision or ""))
        return Applied(**_fields(plan), applied=False, id=None, revision=revision)
    unsettled = catch_up(stack, plan.preview, connection.cause(proposal.what))
    check_settled(proposal, unsettled or [])
    cause = proposals.store(connection, proposal)
    try:
        if unsettled is None:
            catch_up(stack, plan.preview, cause)
        start(stack, plan.preview, proposal, cause)
    except READ_ERRORS as error:
        raise Failed(
            f"The change is applied, as {cause.event_id}, and the stack acts on it. For work that "
            f"the stack has not heard of, run `{command('sync')}`. Queuing that failed: {error}"
        ) from error
    with suppress(*READ_ERRORS):  # the next apply does it again
        stack.store.files.clean_up()
    revision = cause.event_id if plan.file and plan.file.content else None
    return Applied(**_fields(plan), applied=True, id=cause.event_id, revision=revision)


def delete(connection: Connection, plan: Plan) -> Deleted:
    """Applies a plan that deletes one file."""
    if plan.file is None or plan.file.content is not None:
        raise Invalid("This plan deletes no file. Make one with plan_delete(name).")
    return Deleted(**_fields(plan), deleted=plan.file.name, id=apply(connection, plan).id)


def _fields(plan: Plan) -> dict[str, Any]:
    return {each.name: getattr(plan, each.name) for each in fields(Plan)}
