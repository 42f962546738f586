"""Stores the applied files. An apply writes immutable revisions, and then changes the head."""

import hashlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import lru_cache, partial
from threading import Lock
from typing import Annotated

from pydantic import Field

from eksid_core.model.causes import Cause
from eksid_core.model.clusters import ClusterId
from eksid_core.model.mappings import AppliedFiles, MappingsFile, Overrides
from eksid_core.model.requests import Requests
from eksid_core.model.settings import Settings
from eksid_core.model.stored import adapter
from eksid_core.store.overrides import OverrideStore
from eksid_core.store.requests import RequestStore
from eksid_core.store.revisions import Revisions
from eksid_core.store.table import FORMAT, Item, Partition, Table, UnreadableItem, decode

HEAD = "#head"  # its sort key, which no file's name can be
APPLIES_KEPT = 50  # and so how far back a rollback goes
_MOST_ACCOUNTS_KEPT = 32


@dataclass(frozen=True)
class Pointer:
    """Names a file's revision. Until its first apply, a table of 0.1.0 has an item for each."""

    name: str
    revision: str | None  # None: the file was deleted, and this says by whom
    cause: Cause
    set: str = ""


@dataclass(frozen=True)
class Content:
    """A file to store."""

    model: MappingsFile
    text: str  # as its author wrote it
    set: str = ""
    path: str = field(default="", compare=False)  # where it was read, for messages


@dataclass(frozen=True)
class Apply:
    """One apply, with the files in force after it and those that it replaced."""

    id: str
    cause: Cause
    files: tuple[Pointer, ...]  # all that are in force after it
    changed: tuple[str, ...]  # the names of those that it stored or deleted
    replaced: tuple[Pointer, ...]  # what those were before, if they existed

    def changes(self) -> dict[str, tuple[Pointer | None, Pointer | None]]:
        """Returns each changed file's pointers, before and after."""
        old, new = ({each.name: each for each in side} for side in (self.replaced, self.files))
        return {name: (old.get(name), new.get(name)) for name in self.changed}


@dataclass(frozen=True)
class Head:
    """The one item that says which apply is in force."""

    applies: Annotated[tuple[str, ...], Field(min_length=1)]  # their ids, newest first
    cause: Cause


@dataclass(frozen=True)
class Catalog:
    """The files in force, and the applies that can be rolled back."""

    pointers: Mapping[str, Pointer] = field(default_factory=dict)
    applies: tuple[str, ...] = ()
    version: str | None = None  # the head's: a change goes ahead only over this
    # By file name, or under HEAD if the whole list is lost.
    unreadable: Mapping[str, UnreadableItem] = field(default_factory=dict)


class Files:
    """Reads and writes the applied files."""

    def __init__(
        self, table: Table, settings: Settings, clusters: Callable[[str], Iterator[ClusterId]]
    ) -> None:
        self._table = table
        self._clusters = clusters  # by account; a generator, so that only {cluster} costs a read
        self._home = settings.account
        self._head = Partition(table, f"input#files#{self._home}#global", Head)
        self.revisions = Revisions(table, self._home)
        self.overrides = OverrideStore(table, self._home)
        self.requests = lru_cache(_MOST_ACCOUNTS_KEPT)(partial(RequestStore, table))  # by account
        self._lock = Lock()
        # Revisions never change, so a warm function reads only the head.
        self._models: dict[str, MappingsFile] = {}
        self._last: Apply | None = None
        self._applied: dict[str, AppliedFiles] = {}

    # ---- Reading ----

    def catalog(self) -> Catalog:
        """Returns the files in force.

        It lists what is unreadable instead of raising, so that an apply can repair it.
        """
        items = self._items()
        if HEAD not in items:
            # A query is no snapshot: the first apply may have deleted some pointers meanwhile.
            items |= self._items((HEAD, HEAD))
        if HEAD in items:
            return self._from_head(items[HEAD])
        pointers, unreadable = {}, {}
        for name, item in items.items():
            try:
                with self._table.reading(item):
                    pointers[name] = decode(item, Pointer)
            except UnreadableItem as error:
                unreadable[name] = error
        return Catalog({n: p for n, p in pointers.items() if p.revision}, unreadable=unreadable)

    def _items(self, between: tuple[str, str] | None = None) -> dict[str, Item]:
        return {item["sk"]["S"]: item for item in self._table.query(self._head.pk, between)}

    def _from_head(self, item: Item) -> Catalog:
        version = item.get("etag", {}).get("S")
        try:
            with self._table.reading(item):
                applies = decode(item, Head).applies
            last = self._last
            if last is None or last.id != applies[0]:
                last = self._last = self.applies(applies[:1])[applies[0]]
        except UnreadableItem as error:
            return Catalog(version=version, unreadable={HEAD: error})
        return Catalog({each.name: each for each in last.files}, applies, version)

    def current(self) -> dict[str, MappingsFile]:
        """Returns the files in force, by name.

        Raises `UnreadableItem` if any is unreadable, since a gap would remove access.
        """
        return self.named(self._pointers())

    def _pointers(self) -> Mapping[str, Pointer]:
        catalog = self.catalog()
        for error in catalog.unreadable.values():
            raise error
        return catalog.pointers

    def named(self, pointers: Mapping[str, Pointer]) -> dict[str, MappingsFile]:
        """Returns the files that the pointers name, and caches them."""
        live = {name: str(pointer.revision) for name, pointer in pointers.items()}
        with self._lock:
            try:
                models = self._models = self.models(live.values())
            except UnreadableItem as error:
                names = [name for name, revision in live.items() if error.pk.endswith(revision)]
                error.add_context(f"It is part of the file {', '.join(names)}.")
                raise
        return {name: models[revision] for name, revision in live.items()}

    def applied(
        self, account: str, files: Mapping[str, MappingsFile] | None = None
    ) -> AppliedFiles:
        """Returns what the applied files, or `files` instead, say about an account."""
        pointers = self._pointers() if files is None else {}
        files = self.named(pointers) if files is None else files
        overrides, requests = self.besides_files(account)
        times = tuple((name, p.cause.time) for name, p in pointers.items() if p.cause.time)
        files = {**files, **{each.source: each.file for each in overrides.grants}}
        applying = AppliedFiles.among([files[name] for name in sorted(files)], account, self._home)
        latest = replace(applying, overrides=overrides, applied_at=times, requests=requests)
        latest = latest.with_clusters(self._clusters(account))
        known = self._applied.get(account)
        if len(self._applied) > _MOST_ACCOUNTS_KEPT:
            self._applied = {}
        # An unchanged one keeps the indexes that it has built.
        if known is None or known != latest:
            known = self._applied[account] = latest
        return known

    def besides_files(self, account: str) -> tuple[Overrides, Requests]:
        """Returns what commands have ordered or requested, which needs no file to be readable."""
        overrides, stored = self.overrides.current(), self.requests(account).current()
        now = datetime.now(UTC)
        ended = overrides.ended | stored.over(now)
        unreadable = (*overrides.unreadable, *stored.unreadable.items())
        return replace(overrides, ended=ended, unreadable=unreadable), stored.in_force(now)

    def models(self, revisions: Iterable[str]) -> dict[str, MappingsFile]:
        """Returns the file in each revision."""
        cached, wanted = self._models, set(revisions)
        read = self.revisions.read(
            wanted - cached.keys(), "model", adapter(MappingsFile).validate_json
        )
        return read | {revision: cached[revision] for revision in wanted & cached.keys()}

    def texts(self, revisions: Collection[str]) -> dict[str, str]:
        """Returns each revision's text, as its author wrote it."""
        return self.revisions.read(revisions, "text", bytes.decode)

    def applies(self, ids: Collection[str]) -> dict[str, Apply]:
        """Returns the applies with these ids."""
        return self.revisions.read(ids, "apply", adapter(Apply).validate_json)

    # ---- Writing ----

    def commit(
        self,
        over: Catalog,
        changes: Mapping[str, Content | None],
        cause: Cause,
        history: Sequence[Item] = (),
        *,
        again: bool = False,
    ) -> bool:
        """Stores or deletes files in one step, with their history.

        Returns False, and changes no file, if the head has moved since `over` was read.

        The cause's `event_id` becomes the apply's id, and the revision of a lone file. With
        `again`, an attempt with this cause has already written the files' revisions.
        """
        pointers = {name: each for name, each in over.pointers.items() if name not in changes}
        parts: dict[str, dict[str, bytes]] = {cause.event_id: {}}
        for name, content in changes.items():
            if content:
                derived = hashlib.sha256(f"{cause.event_id}/{name}".encode()).hexdigest()[:32]
                revision = cause.event_id if len(changes) == 1 else derived
                pointers[name] = Pointer(name, revision, cause, content.set)
                if not again:
                    model = adapter(MappingsFile).dump_json(content.model)
                    parts[revision] = {"model": model, "text": content.text.encode()}
        files = tuple(pointers[name] for name in sorted(pointers))
        replaced = tuple(over.pointers[name] for name in changes if name in over.pointers)
        apply = Apply(cause.event_id, cause, files, tuple(sorted(changes)), replaced)
        parts[apply.id]["apply"] = adapter(Apply).dump_json(apply)
        unindexed = () if over.version else over.pointers.values()
        self.revisions.write(parts, also=[str(pointer.revision) for pointer in unindexed])
        head = self._head.item(HEAD, Head((apply.id, *over.applies)[:APPLIES_KEPT], apply.cause))
        # Release 0.1.0 would go on using the pointers. This makes it stop and say why.
        head["format"] = {"N": str(FORMAT)}
        return self._table.replace(head, over.version, together_with=history)

    def clean_up(self) -> None:
        """Deletes 0.1.0's pointers, and the revisions that no kept apply reaches."""
        catalog = self.catalog()
        if not catalog.applies:
            return
        self._head.delete(*self._head.sort_keys() - {HEAD})
        in_force = {pointer.revision for pointer in catalog.pointers.values()}
        unused = self.revisions.old_enough_to_go() - in_force - {*catalog.applies}
        # If an apply is unreadable, so is what it reaches, and nothing goes until it is forgotten.
        with suppress(UnreadableItem):
            for apply in self.applies(catalog.applies if unused else ()).values():
                unused -= {pointer.revision for pointer in apply.replaced}
            self.revisions.delete(unused)
