"""Access entries: one for each principal, holding the union of its sources."""

from typing import Literal

from eksid_core.kinds.entry.driver import EntryDriver
from eksid_core.kinds.entry.explain import LINKS
from eksid_core.kinds.entry.rules import Entries
from eksid_core.kinds.entry.spec import Binding, Entry
from eksid_core.kinds.kind import Kind
from eksid_core.store.schemas.parts import StoredAccessPolicy, StoredAsk, StoredSpec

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
