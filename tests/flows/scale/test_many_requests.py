"""A caller with many requests."""

from dataclasses import replace

from eksid.api.connection import connect
from eksid_core.model.selectors import parse_selector
from tests.flows.requests.support import Teams, message


def test_the_500th_request_costs_one_create_and_the_501st_is_refused_at_once(fleet, monkeypatch):
    teams = Teams(fleet, monkeypatch)
    teams.ask()
    stack = connect("eksid").stack
    store = stack.store.files.requests(teams.home.account)
    (first,) = store.current().requests.values()
    elsewhere = parse_selector("a-later-cluster")
    more = [replace(first, id=str(number), selector=elsewhere) for number in range(498)]
    stack.store.table.write([store.items.item(each.source, each) for each in more])
    teams.sandbox.update_stack({})  # the functions start afresh, and read them all
    teams.sandbox.calls()

    assert teams.ask("payments-pr-500/api").code == 0
    assert teams.hub.writes() == {"eks:CreatePodIdentityAssociation": 1}
    assert teams.refused("payments-pr-501/api")["code"] == "too-many-requests"
    assert teams.ask().code == 0  # a renewal takes no more room
    assert teams.hub.writes() == {}
    assert teams.ask("payments-pr-2/api", caller="ci/payments/other").code == 0
    assert teams.access()["dev"].keys() == {f"payments-pr-{n}/api" for n in (1, 2, 500)}


def test_a_wait_for_one_request_describes_none_of_the_roles_others(fleet, monkeypatch):
    teams = Teams(fleet, monkeypatch)
    for number in range(3):
        teams.send(teams.signed(message(f"payments-pr-{number}/api")))
    teams.hub.settle()
    teams.sandbox.calls()
    assert teams.ask("payments-pr-1/api", "--wait").code == 0
    assert teams.sandbox.calls()["eks:DescribePodIdentityAssociation"] == 1
