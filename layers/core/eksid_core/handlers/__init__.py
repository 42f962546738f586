"""Lambda entry points: events in, calls to the flows out."""

import gc

from eksid_core.handlers import bytecode

# Starting up makes over 100,000 objects and hardly any garbage. This lets it end uncollected.
gc.set_threshold(200_000)
bytecode.load()
