"""The fleet reader chooses clusters, maps over them, and keeps what it could not read."""

from threading import Barrier

import pytest

from eksid.api.errors import Failed
from eksid.api.fleet import FleetReader
from eksid_core.adapters.aws import Refused
from eksid_core.model.clusters import ClusterId
from eksid_core.model.text import Invalid

DEV, PROD = (ClusterId("111111111111", "eu-west-1", name) for name in ("dev", "prod"))


def test_a_mistyped_cluster_is_refused_with_the_nearest_name():
    assert FleetReader().choose("pr*", [DEV, PROD]) == [PROD]
    with pytest.raises(Invalid, match=r"no cluster prdo in eu-west-1\. Did you mean prod\?"):
        FleetReader().choose("prdo", [DEV, PROD], ["eu-west-1"])


def test_a_cluster_that_a_gap_may_hide_is_not_called_mistyped():
    with pytest.raises(Failed, match="Could not read EKS in us-east-1: denied"):
        FleetReader(["EKS in us-east-1: denied"]).choose("prod", [DEV])


def test_a_cluster_that_cannot_be_read_is_a_gap_and_hides_no_other():
    def read(id):
        if id == DEV:
            raise Refused("denied")
        return id.name

    fleet = FleetReader()
    assert fleet.map(read, [DEV, PROD]) == {PROD: "prod"}
    assert fleet.failures == [f"{DEV}: denied"]


def test_each_account_and_region_has_pools_of_its_own():
    ids = [ClusterId(DEV.account, region, f"c{n}") for n in range(8) for region in ("a", "b")]
    fleet, together = FleetReader(), Barrier(len(ids), timeout=30)

    def read(id):
        together.wait()
        return fleet.calls(id)

    pools = fleet.map(read, ids)
    assert list(pools) == ids
    assert len({(id.region, pool) for id, pool in pools.items()}) == len({*pools.values()}) == 2


def test_more_places_than_run_at_once_are_all_read():
    ids = [ClusterId(f"{n:012}", "eu-west-1", "prod") for n in range(20)]
    assert FleetReader().map(str, ids) == {id: str(id) for id in ids}


def test_accounts_are_read_side_by_side_and_their_gaps_stay_in_order():
    accounts, fleet = ["a", "b", "c"], FleetReader()
    together = Barrier(len(accounts), timeout=30)

    def read(account, own):
        together.wait()
        with own.noting(account):
            raise Refused("denied")
        return account.upper()

    assert fleet.in_accounts(read, accounts) == ["A", "B", "C"]
    assert fleet.failures == ["a: denied", "b: denied", "c: denied"]
