"""Gives each cluster of a large fleet its own time of day for its deep check."""

from datetime import datetime

from eksid_core.model.clusters import ClusterId
from eksid_core.planning.digests import fingerprint

# As many clusters as the default workers take up at one time.
MOST_AT_ONCE = 50
_DAY = 86_400  # seconds


def turn_has_come(cluster: ClusterId, since: datetime | None, now: datetime) -> bool:
    """Whether the cluster's time of day has passed since turns were last given out.

    So a sweep that is missed skips nobody.
    """
    start = int(fingerprint(str(cluster)), 16) % _DAY
    return since is None or (since.timestamp() - start) // _DAY != (now.timestamp() - start) // _DAY
