"""Prints the results of `pods`."""

from collections import Counter, defaultdict

from eksid.api.pods.report import PodRow, Pods
from eksid.cli.output import say
from eksid_core.model.commands import for_this_stack
from eksid_core.model.names import count, short, some


def say_pods(result: Pods) -> None:
    """Prints the pods by workload, then the service accounts and the totals."""
    groups: dict[tuple[str | None, ...], list[PodRow]] = defaultdict(list)
    for row in result.pods:
        groups[row.cluster, row.namespace, row.workload, row.role, row.reason, row.fix].append(row)
    for rows in groups.values():
        row = rows[0]
        names = count(len(rows), "pod") if row.code == "ok" else some([r.name for r in rows], "pod")
        title = f"{row.cluster}  {row.namespace}  {row.workload}  {short(row.role)}"
        _say_item(row.code, title, f"{names}: {row.reason}", row.fix)
    for each in result.service_accounts:
        title = f"{each.cluster}  {each.namespace}  ServiceAccount/{each.name}  {short(each.role)}"
        _say_item(each.code, title, each.reason, each.fix)
    codes = Counter(row.code for row in result.pods).most_common()
    totals = ", ".join(f"{number} {code}" for code, number in codes)
    say(count(len(result.pods), "pod") + (f": {totals}." if totals else "."), bold=True)


def _say_item(code: str, title: str, reason: str, fix: str | None) -> None:
    say(f"{code:<18}{title}".rstrip(), "green" if code == "ok" else "red")
    say(f"{'':<18}{reason} {for_this_stack(fix or '')}".rstrip())
