"""Prints the results of `import`."""

from eksid.api.importing import Imported
from eksid.api.migrate.coverage import Coverage
from eksid.api.migrate.rows import folded
from eksid.cli.output import say, say_document
from eksid_core.model.commands import for_this_stack
from eksid_core.model.names import count

_COLOURS = {"refused": "red", "warning": "yellow"}
_ROW_COLOURS = {"covered": "green", "uncovered": "red", "unknown": "yellow"}


def say_imported(result: Imported, only_removed: bool) -> None:
    """Prints the file, and its notes on standard error."""
    say_document((result.removed or "") if only_removed else result.file)
    for note in folded(result.notes):
        say(str(note), _COLOURS.get(note.level), err=True)
    rows, mappings = count(result.imported, "row"), count(result.mappings, "mapping")
    say(f"Imported {rows} as {mappings}.", err=True)


def say_coverage(coverage: Coverage) -> None:
    """Prints each row of aws-auth, and whether the cluster can do without it."""
    for row in coverage.rows:
        say(f"{row.state:<10}{row.principal or row.place}", _ROW_COLOURS.get(row.state))
        fix = for_this_stack(row.fix or "")
        for line in filter(None, (row.principal and row.place, row.reason, fix)):
            say(f"{'':<10}{line}")
    say(_conclusion(coverage), bold=True)


def _conclusion(coverage: Coverage) -> str:
    name, mode, rows = coverage.cluster, coverage.authentication_mode, len(coverage.rows)
    if coverage.failures:
        return f"Keep aws-auth on {name}: the check is incomplete."
    if mode == "CONFIG_MAP":
        return (
            f"Keep aws-auth on {name}: its mode is CONFIG_MAP, so it has no access entries. "
            "Add enableAccessEntries: true under clusterSettings."
        )
    if coverage.can_drop:
        why = f"none of its {rows} rows loses access" if rows > 1 else "no row loses access"
        start = "ignores aws-auth already" if mode == "API" else "can drop aws-auth"
        return f"{name} {start}: {why if rows else 'this ConfigMap has no rows'}."
    share = f"{len(coverage.blocking)} of {count(rows, 'row')}"
    if mode == "API":
        return f"{name} ignores aws-auth already, and {share} may have lost access."
    return f"Keep aws-auth on {name}: {share} may lose access."
