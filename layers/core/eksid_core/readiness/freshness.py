"""Tells from the sweeps' reports whether the table's view of an account can be relied on."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from eksid_core.controller.sweep import ORGANIZATION, WHOLE_ACCOUNT
from eksid_core.model.text import show_time
from eksid_core.stack import Stack
from eksid_core.store.partitions import AccountReport

SWEEP_OVERDUE = timedelta(minutes=45)  # three missed turns of the routine sweep, as for its alarm
_RETRIED_IN = timedelta(minutes=20)
STALE = "What eksid shows of this account is stale."


@dataclass(frozen=True)
class Freshness:
    """How well the last sweep read an account. The defaults mean that it read everything."""

    listed: bool = True  # a sweep has listed its clusters, so a cluster that is unknown is absent
    unreachable: bool = False  # its role is missing, or refuses the stack
    failure: str = ""  # what the last sweep could not read
    overdue: str = ""  # since when no sweep has read it

    @property
    def stale(self) -> str:
        """Why the account's rows may no longer be true, or an empty string."""
        return self.failure or self.overdue


def freshness_of(stack: Stack, account: str) -> Freshness:
    """Returns how well the last sweeps read the account."""
    settings, store = stack.settings, stack.store
    last = max(store.sweeps.values(), key=lambda report: report.finished, default=None)
    reports, now = dict(store.account_reports(account).items()), datetime.now(UTC)
    # A job that cannot read a principal says so again at each try.
    places = [key for key in reports if "/" in key and now - reports[key].finished < _RETRIED_IN]
    places.append(WHOLE_ACCOUNT)
    if account == settings.account:
        if last:
            reports[WHOLE_ACCOUNT] = AccountReport(last.finished, " ".join(last.failures))
        return judge(reports, tuple(places), now)
    places += settings.regions
    # Only the organization's list says that such an account is still a member.
    if account not in settings.listed_accounts and (
        listing := store.account_reports(settings.account).get(ORGANIZATION)
    ):
        reports[ORGANIZATION] = listing
        places.append(ORGANIZATION)
    return judge(reports, tuple(places), now)


def judge(
    reports: Mapping[str, AccountReport], places: tuple[str, ...], now: datetime
) -> Freshness:
    """Sums up the sweeps' reports on one account.

    `places` are the parts that a sweep reads today. Reports on any others are ignored.
    """
    current = {place: reports[place] for place in places if place in reports}
    failures = [
        report.failure if place == WHOLE_ACCOUNT else f"{place}: {report.failure}"
        for place, report in current.items()
        if report.failure
    ]
    oldest = min((report.finished for report in current.values()), default=now)
    overdue = (
        f"No sweep has read all of this account since {show_time(oldest.replace(microsecond=0))}, "
        "though one is due every 15 minutes."
    )
    return Freshness(
        listed=len(current) == len(places) and not failures,
        unreachable=any(report.unreachable for report in current.values()),
        failure=f"The last sweep was incomplete. {' '.join(failures)}" if failures else "",
        overdue=overdue if now - oldest > SWEEP_OVERDUE else "",
    )
