"""A large fleet's deep checks are spread over the day."""

from collections import Counter

import pytest


@pytest.fixture
def checked(org, monkeypatch):
    """Returns a function that counts each account's deep checks since it was last called."""
    monkeypatch.setattr("eksid_core.controller.sweep.MOST_AT_ONCE", 2)
    org.populate(org.hub, org.pay, org.web)
    accounts = []

    def see(call, proceed):
        if call.operation == "DescribeAccessEntry" and ":role/" in call.caller:
            accounts.append(call.account)
        return proceed()

    def since_last():
        counted = Counter(accounts)
        accounts.clear()
        return counted

    org.sandbox.aws.middleware.append(see)
    return since_last


def test_each_cluster_is_checked_once_a_day_and_all_at_once_on_request(org, checked, minutes_pass):
    once_each = {each.account: 1 for each in (org.hub, org.pay, org.web)}
    org.hub.sweep(deep=True)
    assert checked() == once_each  # none has had a turn yet

    turns = []
    for hours, deep in ((6, False), (6, False), (6, False), (6, True)):
        minutes_pass(60 * hours)
        org.hub.sweep(deep=deep)
        turns.append(checked())
    assert sum(turns, Counter()) == once_each
    assert once_each not in turns

    assert org.hub.run("sync", "--deep").code == 0
    org.hub.settle()
    assert checked() == once_each
