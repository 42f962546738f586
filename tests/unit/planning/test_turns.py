"""Deep checks are spread evenly over the day."""

from collections import Counter
from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest

from eksid_core.model.clusters import ClusterId
from eksid_core.planning.turns import turn_has_come

FLEET = [
    ClusterId(f"{account:012}", "us-east-1", name) for account in range(100) for name in "abcde"
]
START = datetime(2026, 1, 5, 7, 3, tzinfo=UTC)


def turns_at(hours):
    times = [START + timedelta(hours=each) for each in hours]
    return [[id for id in FLEET if turn_has_come(id, *between)] for between in pairwise(times)]


@pytest.mark.parametrize("hours", [range(25), [0, 0.25, 9, 9.01, 24], [0, 24], [0, 100]])
def test_each_cluster_has_one_turn_whichever_sweeps_are_missed(hours):
    assert Counter(id for turn in turns_at(hours) for id in turn) == dict.fromkeys(FLEET, 1)


def test_no_hour_has_twice_its_share():
    assert max(map(len, turns_at(range(25)))) < 2 * len(FLEET) / 24
