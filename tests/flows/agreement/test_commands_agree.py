"""On generated fleets, no command contradicts another, or AWS."""

import pytest

from tests.support.agreement import Generated, check_commands_agree
from tests.support.waiting import while_waiting

MORE = [pytest.param(seed, marks=pytest.mark.simulation) for seed in range(1, 20) if seed != 3]


@pytest.mark.parametrize("seed", [0, 3, *MORE])
def test_commands_agree(fleet, monkeypatch, minutes_pass, seed):
    while_waiting(monkeypatch, fleet.sandbox)
    check_commands_agree(Generated(fleet, seed, minutes_pass))
