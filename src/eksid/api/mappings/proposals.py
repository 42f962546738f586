"""Builds, checks and stores a change of the applied files."""

import re
import uuid
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from eksid.api.connection import Connection
from eksid.api.errors import READ_ERRORS, Failed, StalePlan
from eksid.api.mappings.paths import located
from eksid.api.plan.edits import differences
from eksid_core.adapters.retries import attempts
from eksid_core.model.causes import Cause, CauseKind
from eksid_core.model.commands import command
from eksid_core.model.mappings import MappingsFile, clashes
from eksid_core.model.names import count, some
from eksid_core.model.results import NotInJson
from eksid_core.model.text import Invalid
from eksid_core.planning.history import HistoryEntry
from eksid_core.requests.endings import cut_back
from eksid_core.stack import Stack
from eksid_core.store.files import APPLIES_KEPT, HEAD, Catalog, Content, Pointer
from eksid_core.store.table import FORMAT, UnreadableItem

_MOST_HISTORY_LINES = 50  # they share a transaction with the head
_LONGEST_DETAIL = 4_000  # characters in each, since a transaction holds 4 MB


@dataclass(frozen=True)
class FileChange:
    """What an apply does to one file."""

    name: str
    action: Literal["add", "change", "delete", "keep"]
    changes: list[str]  # such as "+ mapping api"
    old: NotInJson[MappingsFile | None]  # None if there was none, or it is unreadable
    content: NotInJson[Content | None]  # None deletes the file

    @property
    def new(self) -> MappingsFile | None:
        return self.content.model if self.content else None


@dataclass(frozen=True)
class Proposal:
    """A change of the applied files that has been checked, and is not yet stored."""

    what: str  # as the history will say it, such as "apply platform"
    files: list[FileChange]
    catalog: Catalog  # what it was planned on
    others: Mapping[str, MappingsFile]  # the applied files that it leaves alone
    pruned_set: str = ""  # it deletes whatever else this set holds
    exact: bool = False  # it goes ahead only if no file at all has changed meanwhile
    warnings: tuple[str, ...] = ()
    unread: frozenset[str] = frozenset()  # damaged files that it leaves for the next repair

    @property
    def changes(self) -> dict[str, Content | None]:
        return {each.name: each.content for each in self.files if each.action != "keep"}

    @property
    def repairs(self) -> bool:
        """Whether it replaces or deletes an unreadable file."""
        return any(each.old is None and each.action != "add" for each in self.files)

    @property
    def before(self) -> dict[str, MappingsFile]:
        return {**self.others, **{each.name: each.old for each in self.files if each.old}}

    @property
    def after(self) -> dict[str, MappingsFile]:
        return {**self.others, **{each.name: each.new for each in self.files if each.new}}


def to_apply(
    stack: Stack,
    contents: Mapping[str, Content],
    set: str,
    *,
    prune: bool,
    move: bool,
    repair: bool,
) -> Proposal:
    """Returns the proposal to apply these files as members of `set`."""
    catalog = stack.store.files.catalog()
    if repair and HEAD not in catalog.unreadable:
        raise Invalid("--repair is for a table that has lost its list of files. Leave it out.")
    if repair and not catalog.unreadable[HEAD].is_later_format:
        catalog = replace(catalog, unreadable={})
    if not move:
        _check_sets(contents, set, catalog)
    changes: dict[str, Content | None] = {n: replace(c, set=set) for n, c in contents.items()}
    if prune:
        changes |= dict.fromkeys(sorted(_in_set(catalog, set) - changes.keys()))
    what = (
        f"apply {next(iter(changes)) if len(changes) == 1 else set or count(len(changes), 'file')}"
    )
    proposal = replace(propose(stack, what, changes, catalog), pruned_set=set if prune else "")
    if repair:
        lost = "This deletes every file that it lacks, and no earlier apply can be rolled back."
        return replace(proposal, exact=True, warnings=(lost,))
    return proposal


def check_options(set: str | None, *, prune: bool) -> None:
    """Raises `Invalid` for a wrong `--set` or `--prune`."""
    if set is not None and not re.fullmatch(r"[A-Za-z0-9][\w./-]{0,99}", set, re.ASCII):
        raise Invalid(f"--set: {set!r} cannot be a name. Use up to 100 letters, digits and . / - _")
    if prune and not set:
        raise Invalid("--prune needs --set NAME, so that it deletes nobody else's files.")


def to_roll_back(stack: Stack, id: str | None) -> Proposal:
    """Returns the proposal to undo an apply, by default the last that was not a selftest's."""
    files = stack.store.files
    catalog = readable_catalog(stack)
    matching = [each for each in catalog.applies if id is None or (id and each.startswith(id))]
    if id is None:
        matching = list(islice((each for each in matching if not _by_selftest(stack, each)), 1))
    if not matching or (id and len(matching) > 1):
        found = "Several applies start with" if matching else "No apply has the id"
        problem = f"{found} {id!r}." if id is not None else "There is no apply to roll back."
        raise Invalid(f"{problem} `{command('files history')}` lists the last {APPLIES_KEPT}.")
    id = matching[0]
    try:
        sides = files.applies([id])[id].changes()
        revisions = [str(old.revision) for old, _ in sides.values() if old]
        models, texts = files.models(revisions), files.texts(revisions)
    except UnreadableItem as error:
        raise Failed(
            f"The apply {id} cannot be rolled back, since the table's item {error.pk} {error.sk} "
            "is unreadable. Apply your own copy of the earlier files."
        ) from error
    changes = {
        name: Content(models[old.revision], texts[old.revision], old.set)
        if old and old.revision
        else None
        for name, (old, _) in sides.items()
        if old or name in catalog.pointers
    }
    later = sorted(name for name, (_, new) in sides.items() if catalog.pointers.get(name) != new)
    warning = f"This also undoes later changes to {some(later, 'file')}."
    proposal = propose(stack, f"rollback {id}", changes, catalog)
    return replace(proposal, warnings=(*proposal.warnings, warning)) if later else proposal


def _by_selftest(stack: Stack, id: str) -> bool:
    with suppress(UnreadableItem):
        return stack.store.files.applies([id])[id].cause.kind == "selftest"
    return False


def readable_catalog(stack: Stack) -> Catalog:
    """Returns the list of applied files, or raises if that list is unreadable."""
    catalog = stack.store.files.catalog()
    if HEAD in catalog.unreadable:
        raise catalog.unreadable[HEAD]
    return catalog


def propose(
    stack: Stack, what: str, changes: Mapping[str, Content | None], catalog: Catalog
) -> Proposal:
    """Checks a change against the other applied files, and returns it as a proposal.

    While a file is unreadable, only a change that replaces or deletes such a file goes ahead.
    """
    pointers = [catalog.pointers[name] for name in changes if name in catalog.pointers]
    stored = _stored(stack, pointers)
    unread: frozenset[str] = frozenset()
    if len(stored) < len(pointers):  # two damaged files must not block each other's repair
        rest = [pointer for name, pointer in catalog.pointers.items() if name not in changes]
        unread = frozenset({pointer.name for pointer in rest} - _stored(stack, rest).keys())
    others = _others(stack, catalog, changes.keys() | unread)
    _check(stack, changes, others)
    files = []
    for name, content in sorted(changes.items()):
        old, existed = stored.get(name), name in catalog.pointers or name in catalog.unreadable
        lines = differences(old.model if old else None, content.model if content else None)
        if old and content and old.set != content.set:
            lines.append(f"~ set {old.set or '(none)'} -> {content.set or '(none)'}")
        action: Literal["add", "change", "delete", "keep"] = "change" if existed else "add"
        if content is None or content == old:
            action = "keep" if content else "delete"
        files.append(FileChange(name, action, lines, old.model if old else None, content))
    warning = (
        f"This plan leaves out {some(sorted(unread), 'file')}, also damaged, and so shows that "
        "access as removed. The stack keeps it until you apply or delete what is damaged."
    )
    warnings = (warning,) if unread else ()
    return Proposal(what, files, catalog, others, warnings=warnings, unread=unread)


def check_format(connection: Connection) -> None:
    """Raises `Failed` if the stack is too old to read what this CLI stores."""
    if int(connection.outputs.get("TableFormat", 1)) < FORMAT:
        raise Failed(
            f"The stack {connection.name} is older than this CLI, and could not read what it "
            "stores. Nothing was applied. Upgrade the stack first."
        )


def store(connection: Connection, proposal: Proposal, kind: CauseKind = "other") -> Cause:
    """Stores the proposal in one step. Returns the cause, whose `event_id` is the apply's id."""
    stack, catalog = connection.stack, proposal.catalog
    finish_last_apply(stack, catalog)
    cause = connection.cause(proposal.what, uuid.uuid4().hex, kind)
    history = stack.store.history_items(_history(proposal, cause, stack.settings.account))
    busy_table = StalePlan(f"Other applies keep getting in first. {_AGAIN}")
    for number, _ in enumerate(attempts(busy_table)):
        if stack.store.files.commit(catalog, proposal.changes, cause, history, again=number > 0):
            break
        catalog = readable_catalog(stack)
        if cause.event_id in catalog.applies:  # the reply was lost
            break
        check_still_holds(stack, proposal, catalog)
    try:
        cut_back(stack, cause.event_id)
    except READ_ERRORS as error:
        raise Failed(
            "The files are applied, but the requests that they deny are not all stored as ended. "
            f"Run the command again. {error}"
        ) from error
    return cause


def finish_last_apply(stack: Stack, catalog: Catalog) -> None:
    """Ends the requests that the last apply would have, if it was interrupted."""
    for id in catalog.applies[:1]:
        cut_back(stack, id)


_AGAIN = "Nothing was applied. Run the command again to plan on the files as they are now."


def check_still_holds(stack: Stack, proposal: Proposal, now: Catalog) -> None:
    """Raises `StalePlan` if another apply has changed these files, or clashes with them."""
    then, ours = proposal.catalog.pointers, {each.name for each in proposal.files}
    watched = then.keys() | now.pointers.keys() if proposal.exact else ours
    if proposal.pruned_set:
        watched = watched | _in_set(now, proposal.pruned_set)
    if changed := sorted(name for name in watched if then.get(name) != now.pointers.get(name)):
        raise StalePlan(
            f"Someone else changed {some(changed, 'file')} after this plan was made. {_AGAIN}"
        )
    try:
        unread = {name for name in proposal.unread if then[name] == now.pointers.get(name)}
        contents = {each.name: each.content for each in proposal.files}
        _check(stack, contents, _others(stack, now, ours | unread))
    except Invalid as error:
        raise StalePlan(f"Someone else has just applied a file. {error} {_AGAIN}") from error


def _in_set(catalog: Catalog, name: str) -> set[str]:
    return {pointer.name for pointer in catalog.pointers.values() if pointer.set == name}


def _check_sets(contents: Mapping[str, Content], set: str, catalog: Catalog) -> None:
    holders = {name: catalog.pointers[name].set for name in contents if name in catalog.pointers}
    if problems := [
        f"{contents[name].path or name}: the set {holder} holds the file {name}. Pass --set "
        f"{holder}, or rename the file. To move it, apply it with --move, and only then remove it "
        "from that set's repository."
        for name, holder in holders.items()
        if holder not in ("", set)
    ]:
        raise Invalid("\n".join(problems))


def _others(stack: Stack, catalog: Catalog, names: Set[str]) -> dict[str, MappingsFile]:
    for name, error in catalog.unreadable.items():
        if name not in names or error.is_later_format:
            raise error
    return stack.store.files.named({n: p for n, p in catalog.pointers.items() if n not in names})


def _stored(stack: Stack, pointers: list[Pointer]) -> dict[str, Content]:
    """Returns the applied files by name, without those that are unreadable."""
    files, revisions = stack.store.files, [str(pointer.revision) for pointer in pointers]
    with suppress(UnreadableItem):
        models, texts = files.models(revisions), files.texts(revisions)
        pairs = zip(pointers, revisions, strict=True)
        return {p.name: Content(models[id], texts[id], p.set) for p, id in pairs}
    apart = [_stored(stack, [pointer]) for pointer in pointers] if pointers[1:] else []
    return {name: content for each in apart for name, content in each.items()}


def _check(
    stack: Stack, changes: Mapping[str, Content | None], others: Mapping[str, MappingsFile]
) -> None:
    """Raises `Invalid` for problems that involve the stack or other files."""
    home, managed = stack.settings.account, {"all", *stack.accounts()}
    contents = {name: content for name, content in changes.items() if content}
    files = [content.model for content in contents.values()]
    problems = []
    for file in files:
        if strangers := sorted(set(file.accounts) - managed):
            message = (
                f"this stack does not manage {', '.join(strangers)}. "
                f"It is in {home}. Correct the file, check AWS_PROFILE, or admit the account "
                f"with the stack's Accounts or OrganizationId and run `{command('sync')}`."
            )
            problems.append((file.name, "accounts", message))
        if file.self_managed_clusters and not file.applies_to(home, home):
            message = f"these live in the stack's account. Add {home} to accounts."
            problems.append((file.name, "selfManagedClusters", message))
    if errors := located(contents, [*problems, *clashes(files, others.values())]):
        raise Invalid("\n".join(map(str, errors)))


def _history(proposal: Proposal, cause: Cause, account: str) -> list[HistoryEntry]:
    changed = [each for each in proposal.files if each.action != "keep"]
    details = {f"file/{each.name}": each.changes for each in changed}
    if len(details) > _MOST_HISTORY_LINES:
        details = {"": [f"{each.action} {each.name}" for each in changed]}
    assert cause.time is not None
    base = HistoryEntry(cause.time, "applied", cause, account, kind="file")
    return [
        replace(base, source=source, detail=_abridged(", ".join(lines)))
        for source, lines in details.items()
    ]


def _abridged(text: str) -> str:
    return text if len(text) <= _LONGEST_DETAIL else f"{text[:_LONGEST_DETAIL]}..."
