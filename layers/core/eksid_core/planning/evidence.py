"""Tells a stale read of IAM from a real change.

IAM's reads carry no version, and a later one can show an earlier state. So the table keeps what
events and reads have lately said about each fact of a principal, and a read that contradicts the
newest evidence is doubted. Evidence only ever delays: what is granted or written comes from a read.
"""

import hashlib
import re
from collections.abc import Set
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from pydantic import AwareDatetime

from eksid_core.model.causes import Cause
from eksid_core.model.principals import Identity, Principal
from eksid_core.model.tags import NAMES, PREFIX, our_tags
from eksid_core.planning.grants import STALE_FOR
from eksid_core.planning.principals import Reading
from eksid_core.planning.trust import statements as trust

_KEPT_EVENTS = 10  # outdated ones, so that a repeat is recognised
_WRITE_TAKES = timedelta(seconds=30)  # at most, with the SDK's retries
_LONG_AGO = datetime.min.replace(tzinfo=UTC)

# A fact's name is one of these, the key of one of our tags, or the key of a group.
ID, TRUST = "id", "trust"
Facts = dict[str, str | None]  # None: it is not there


@dataclass(frozen=True)
class Evidence:
    """What one event, or one read of IAM, said about a principal."""

    facts: Facts
    time: AwareDatetime  # when it was so, in whole seconds like CloudTrail's times
    received: AwareDatetime
    event: Cause | None = None  # None: it comes from a read


Log = tuple[Evidence, ...]  # in order of arrival


@dataclass(frozen=True)
class Doubt:
    """A read that contradicts the evidence, and how many reads in a row have said the same."""

    about: str  # a digest
    looks: int


@dataclass(frozen=True)
class TrustWrite:
    """eksid's last write of a role's trust policy."""

    time: AwareDatetime
    others: str  # see `others_in`


def others_in(document: str, installation: str) -> str:
    """Returns a fingerprint of the statements that are not eksid's.

    IAM turns an account id into an ARN, so the two count as equal.
    """
    theirs = trust.without_ours(document, installation)
    return trust.fingerprint(re.sub(r"arn:[a-z-]+:iam::(\d{12}):root", r"\1", theirs))


def newest(log: Log, fact: str) -> Evidence | None:
    """Returns the latest evidence about a fact. Within one second, that is the last to arrive."""
    about = [entry for entry in reversed(log) if fact in entry.facts]
    return max(about, key=lambda entry: entry.time, default=None)


def with_event(log: Log, facts: Facts, event: Cause, now: datetime) -> Log:
    """Adds an event's facts to the log, unless the event is there already."""
    if not (facts and event.time and event.time.tzinfo) or any(e.event == event for e in log):
        return log
    return (*log, Evidence(facts, event.time, now, event))


def with_read(log: Log, changed: Facts, installation: str, now: datetime) -> Log:
    """Adds the changes that a read showed, and that no event has announced."""
    news = {fact: value for fact, value in changed.items() if not _says(log, fact, value)}
    if document := news.pop(TRUST, None):
        last = newest(log, TRUST)
        expected = (last.facts[TRUST] if last else None) or ""
        if others_in(expected, installation) != others_in(document, installation):
            # The read may be older than an edit whose event is yet to come, so cannot outrank it.
            log = (*log, Evidence({TRUST: document}, last.time if last else _LONG_AGO, now))
    times = [last.time for fact in news if (last := newest(log, fact))]
    return (*log, Evidence(news, max([now.replace(microsecond=0), *times]), now)) if news else log


def pruned(log: Log, now: datetime) -> Log:
    """Returns the log without old evidence.

    The last trust policy stays, so that a very late event is not taken for a lost edit.
    """
    return tuple(
        entry
        for entry in log
        if (entry.facts.get(TRUST) and entry is newest(log, TRUST))
        or (
            now - entry.received < STALE_FOR
            and (entry in log[-_KEPT_EVENTS:] or any(entry is newest(log, f) for f in entry.facts))
        )
    )


def facts_of(state: Principal | Reading | None) -> Facts:
    """Returns a principal's facts, except its trust policy, which eksid changes too."""
    if state is None or state.identity is None:
        return {}
    tags = our_tags(state.tags) if ":role/" in state.identity.arn else {}
    return {ID: state.identity.id, **tags, **dict.fromkeys(state.member_of, "")}


def changes(old: Principal | None, reading: Reading | None, installation: str) -> Facts:
    """Returns the facts in which the reading differs from the stored principal."""
    was, now = facts_of(old), facts_of(reading)
    found = {fact: now.get(fact) for fact in sorted({*was, *now}) if was.get(fact) != now.get(fact)}
    if old and reading and ID not in found:
        before, after = (others_in(state.trust, installation) for state in (old, reading))
        found |= {TRUST: reading.trust} if before != after else {}
    return found


def contradicts_trust(log: Log, document: str, installation: str, now: datetime) -> bool:
    """Whether others' statements in the document differ from recent evidence."""
    last = _recent(log, TRUST, now)
    expected = last.facts[TRUST] if last else None
    return others_in(expected or document, installation) != others_in(document, installation)


def doubts(
    log: Log, old: Principal | None, reading: Reading | None, installation: str, now: datetime
) -> Facts:
    """Returns what the reading says against recent evidence. A plain loss is never doubted."""
    if reading is None:
        return {}
    was, read = facts_of(old), facts_of(reading)
    found: Facts = {}
    if contradicts_trust(log, reading.trust, installation, now):
        found[TRUST] = reading.trust
    if was.get(ID, read[ID]) != read[ID]:
        return found  # creation dates say which of two namesakes is the newer
    return found | {
        fact: read.get(fact)
        for fact in sorted({*was, *read})
        if was.get(fact) != read.get(fact)
        and _recent(log, fact, now)
        and not _says(log, fact, read.get(fact))
        and not _narrows(fact, was.get(fact), read.get(fact))
    }


def is_deleted(log: Log, identity: Identity | None) -> bool:
    """Whether an event since the principal's creation says that its name has another id, or none.

    IAM never uses an id again, so no number of reads outweighs that.
    """
    last = newest(log, ID)
    if not (identity and last and last.event):
        return False
    return last.facts[ID] != identity.id and identity.created < last.time


def doubt_after(earlier: Doubt | None, log: Log, doubted: Facts) -> Doubt | None:
    """Counts the looks in a row that said the same against the same evidence."""
    if not doubted:
        return None
    against = [last.received for fact in doubted if (last := newest(log, fact))]
    about = hashlib.sha256(repr((doubted, max(against).timestamp())).encode()).hexdigest()[:16]
    return Doubt(about, earlier.looks + 1 if earlier and earlier.about == about else 1)


def believed(old: Principal | None, reading: Reading, doubted: Set[str]) -> Reading | None:
    """Returns the reading without the facts that are doubted.

    One doubted tag holds back every gain, since an old selector with a new ask is nobody's request.
    """
    if ID in doubted:
        return None
    if TRUST in doubted and old and old.identity == reading.identity:
        reading = replace(reading, trust=old.trust)
    if doubted <= {TRUST}:
        return reading
    read = our_tags(reading.tags)
    tags = {k: v for k, v in (old.tags if old else {}).items() if k in read or not _asks(k)}
    # A misspelt key keeps what its tag had, so it must not be hidden.
    typos = {k: v for k, v in read.items() if _name(k) not in NAMES and k not in doubted}
    groups = tuple(group for group in reading.member_of if group not in doubted)
    return replace(reading, tags=typos | tags, member_of=groups)


def cause_of(log: Log, changed: Facts, now: datetime) -> Cause | None:
    """Returns the last event in the log that announced one of these changes."""
    announced = [last for fact in changed if (last := _recent(log, fact, now)) and last.event]
    return (
        max(announced, key=lambda entry: (entry.time, entry.received)).event if announced else None
    )


def lost_edit(
    log: Log, write: TrustWrite | None, settled: str, installation: str
) -> Evidence | None:
    """Returns the edit that eksid's write undid, given the policy that IAM has settled on."""
    edit = newest(log, TRUST)
    if not (edit and edit.event and write) or edit.time > write.time + _WRITE_TAKES:
        return None
    return edit if write.others == others_in(settled, installation) else None


def _recent(log: Log, fact: str, now: datetime) -> Evidence | None:
    last = newest(log, fact)
    return last if last and now - last.received < STALE_FOR else None


def _says(log: Log, fact: str, value: str | None) -> bool:
    last = newest(log, fact)
    return last is not None and last.facts[fact] == value


def _name(tag: str) -> str:
    return tag.removeprefix(PREFIX).partition("/")[0]


def _asks(tag: str) -> bool:
    return _name(tag) in NAMES and _name(tag) not in ("clusters", "expires")


def _narrows(fact: str, was: str | None, now: str | None) -> bool:
    if not our_tags({fact: ""}):
        return now is None
    return _asks(fact) and {*(now or "").split()} <= {*(was or "").split()}
