"""The table and the queue."""

# Declaring a schema is what makes `codec` know it.
from eksid_core.store.schemas import (  # noqa: F401
    items,
    messages,
    revisions,
)
