"""Finds the associations that are too new for a pod to rely on.

EKS's webhook learns of a change some seconds late, and no API says when it has.
"""

from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

from eksid_core.adapters.aws import Aws, translated
from eksid_core.readiness.rows import AccountState, Row

MINIMUM_AGE = timedelta(seconds=10)


def new_associations(aws: Aws, accounts: Iterable[AccountState], rows: Iterable[Row]) -> list[str]:
    """Names the rows' associations that were made or changed less than `MINIMUM_AGE` ago."""
    used = {(r.cluster_id, r.subject) for r in rows if r.kind == "pod-identity" and r.ready}
    changed = {
        f"{record.key.name} on {cluster.id}": record.seen.modified or record.seen.created
        for account in accounts
        for cluster, records in account.clusters
        for record in records
        if record.key.kind == "association"
        and record.seen
        and (cluster.id, record.key.name) in used
    }
    if not changed:
        return []
    now = aws_time(aws)
    return sorted(name for name, when in changed.items() if when and now - when < MINIMUM_AGE)


def aws_time(aws: Aws) -> datetime:
    """Returns the time by AWS's clock, which dated the associations. The caller's may differ.

    It is the date of a reply to a call that needs no permission, rounded down to the second.
    """
    with translated():
        reply = aws.client("sts").get_caller_identity()
    date = reply["ResponseMetadata"]["HTTPHeaders"].get("date")
    return parsedate_to_datetime(date) if date else datetime.now(UTC)
