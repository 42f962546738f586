"""What eksid gave in an account stays in view when the account leaves."""

import pytest

from tests.flows.organization.support import PAY, VIEW
from tests.support.fleet import in_minutes


def leave(org):
    del org.sandbox.members[PAY]


def exclude(org):
    org.sandbox.update_stack({"ExcludedAccounts": PAY})


def alarms(org):
    org.sandbox.logs.clear()
    org.hub.sweep()
    return any(org.hub.metric("NotRevoked"))


@pytest.mark.parametrize("go", [leave, exclude])
@pytest.mark.parametrize("loss", ["expiry", "apply", "revoke"])
def test_access_in_an_account_that_has_left_is_overdue_until_released(org, minutes_pass, go, loss):
    org.populate(org.pay)
    if loss == "expiry":
        org.pay.tag("api", expires=in_minutes(40))
        org.hub.settle()
    go(org)
    org.hub.sweep()
    minutes_pass(30)
    assert not alarms(org)
    row = org.hub.row(account=PAY)
    assert (row["state"], row["overdue"], org.hub.run("status").code) == ("active", False, 3)
    assert PAY in org.hub.run("who", "--json").json["failures"][0]
    assert "granted" in org.hub.run("history").out

    if loss == "apply":
        org.hub.store("guardrails")
    elif loss == "revoke":
        assert org.hub.run("revoke", "api", "--reason", "x", "--yes").code == 1
    minutes_pass(30)
    assert (alarms(org), org.hub.row(account=PAY)["overdue"]) == (True, True)
    assert org.complaints(PAY) == [("overdue", "problem")]
    assert "overdue" in {each["code"] for each in org.hub.run("review", "--json").json["findings"]}

    assert org.hub.run("release", "--cluster", f"{PAY}/{org.regions[1]}/prod", "--yes").code == 0
    assert (alarms(org), org.hub.rows(account=PAY), org.pay.entries("prod")) == (False, [], VIEW)
    assert org.hub.run("who").code == 0
