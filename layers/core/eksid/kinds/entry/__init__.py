"""Access entries: one for each principal, holding the union of its sources."""

from typing import Literal

from eksid.kinds.entry.driver import EntryDriver
from eksid.kinds.entry.explain import LINKS
from eksid.kinds.entry.rules import Entries
from eksid.kinds.entry.spec import Binding, Entry
from eksid.kinds.kind import Kind
from eksid.store.schemas.parts import StoredAccessPolicy, StoredAsk, StoredSpec

KIND = Kind(Entries(), EntryDriver, LINKS)


class StoredEntry(StoredSpec, of=Entry):
    username: str
    groups: tuple[str, ...] = ()
    policies: dict[str, tuple[str, ...]]
    type: str = "STANDARD"
    kind: Literal["entry"]
    service: str = ""


class StoredBinding(StoredAsk, of=Binding):
    policy: StoredAccessPolicy
    namespace: str | None = None
    kind: Literal["rbac"]
