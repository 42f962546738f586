"""Access entries: one for each principal, holding the union of its sources."""

from eksid_core.kinds.entry.access import EntryAccess
from eksid_core.kinds.entry.driver import EntryDriver
from eksid_core.kinds.entry.explain import LINKS
from eksid_core.kinds.entry.rules import Entries
from eksid_core.kinds.kind import Kind

KIND = Kind(Entries(), EntryDriver, LINKS, EntryAccess())
