"""Checks what the table says about the whole fleet: overdue access, holds and failed reads."""

from collections import Counter
from collections.abc import Iterator, Sequence

from eksid.api.operate.doctor.findings import DoctorFinding, ok
from eksid_core.model.names import cluster_labels, count, some
from eksid_core.planning.foreign import FOREIGN
from eksid_core.readiness.rows import Row

_SEE = "See `eksid status --attention`."


def overdue(rows: Sequence[Row]) -> Iterator[DoctorFinding]:
    """Checks that no access that should be gone is still in place."""
    late = [row for row in rows if row.overdue]
    clusters = some(sorted(cluster_labels(row.cluster_id for row in late).values()))
    text = (
        f"Access that should be gone is still in place: {count(len(late), 'grant')} on {clusters}."
    )
    fix = f"{_SEE} Remove the cause that it gives, and run `eksid sync`."
    yield DoctorFinding("problem", "overdue", text, fix) if late else ok("No access is overdue.")


def holds(rows: Sequence[Row]) -> Iterator[DoctorFinding]:
    """Checks that nothing waits for approval."""
    older = "It is foreign access from before foreignAccess: remove."
    held = Counter(row.hold for row in rows if row.hold)
    for hold, grants in sorted(held.items()):
        first = next(row for row in rows if row.hold == hold)
        covers = "everything" if first.kind == "table" else count(grants, "grant")
        text = (
            f"The hold {hold} covers {covers}. {older if first.source == FOREIGN else first.reason}"
        )
        yield DoctorFinding(
            "problem", "held", text, f"{_SEE} To let it go ahead, run `eksid approve {hold}`."
        )
    if not held:
        yield ok("Nothing is held.")


def reads(rows: Sequence[Row]) -> Iterator[DoctorFinding]:
    """Checks that the stack can read every cluster."""
    fix = "If AWS refused, let the stack's worker make that call. Then run `eksid sync`."
    for row in (row for row in rows if row.kind == "cluster"):
        text = f"The stack cannot read all of {row.cluster_id}. {row.reason}"
        yield DoctorFinding("problem", "unreadable", text, fix)
