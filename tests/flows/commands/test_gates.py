"""What `wait` and `plan` make of expired grants, and of a cluster with no Pod Identity agent."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import time_machine

from eksid_core.adapters.eks import Eks
from eksid_core.readiness.rows import Row
from eksid_core.readiness.verdict import is_ready
from tests.support.fleet import in_minutes

ACTIVE = Row("1", "us-east-1", "prod", "access", None, "view", "tags", "active", "")
ENDED = replace(ACTIVE, state="invalid", expires=datetime(2020, 1, 1, tzinfo=UTC))


@pytest.fixture
def prod(fleet):
    fleet.cluster("prod")
    fleet.allow_everything()
    return fleet


@pytest.mark.parametrize(
    ("rows", "for_principal", "ready"),
    [
        ([], False, True),
        ([], True, False),
        ([ACTIVE, ENDED], False, True),
        ([ACTIVE, ENDED], True, True),
        ([ENDED], False, False),
        ([ENDED], True, False),
        ([ACTIVE, replace(ENDED, ending_since=ENDED.expires)], False, False),
        ([replace(ENDED, state="active", ending_since=ENDED.expires)], False, False),
        ([ACTIVE, replace(ENDED, expires=None, reason="Expired at noon.")], False, False),
        ([ACTIVE, replace(ENDED, expires=datetime(2999, 1, 1, tzinfo=UTC))], False, False),
    ],
)
def test_a_gate_passes_over_only_what_ended_as_intended(rows, for_principal, ready):
    assert is_ready(rows, for_principal=for_principal) is ready


def test_an_expired_grant_fails_a_gate_and_a_plan_only_until_it_is_revoked(prod):
    prod.role("api", clusters="all", access="view")
    prod.role("tagged", clusters="all", access="view", expires=in_minutes(5))
    prod.role("filed")
    mapping = {"name": "m", "role": "filed", "clusters": "all", "access": ["view"]}
    prod.apply(mappings=[mapping | {"expires": in_minutes(5)}])
    with time_machine.travel(datetime.now(UTC) + timedelta(minutes=21)):
        late = prod.run("status", "--attention")
        assert (late.code, late.out.count("has not been revoked")) == (3, 1)
        assert "For these 2: " in late.out
        with prod.failing("eks:DeleteAccessEntry"):
            assert prod.run("wait", "--cluster", "prod").code == 3
            assert len(prod.rows(state="invalid", overdue=True)) == 2

        assert prod.run("wait", "--cluster", "prod").out.endswith("Ready: 1 grant.\n")
        assert prod.entries("prod") == {"api": {"View"}}
        assert len(prod.rows(state="invalid", overdue=False)) == 2
        assert prod.run("plan").code == 0
        alone = prod.run("wait", "--role", "filed")
        assert (alone.code, "every grant for that has expired" in alone.out) == (3, True)


def test_wait_warns_of_a_missing_agent_and_still_succeeds(prod):
    prod.role("api", clusters="all", pod_identity="pay/api")
    prod.role("person", clusters="all", access="view")
    ran = prod.run("wait", "--cluster", "prod")
    assert (ran.code, "lacks the add-on eks-pod-identity-agent" in ran.out) == (0, True)
    ran = prod.run("wait", "--role", "api", "--json")
    assert (ran.code, ran.json["ready"], len(ran.json["warnings"])) == (0, True, 1)
    assert prod.run("wait", "--role", "person", "--json").json["warnings"] == []

    prod.eks().create_addon(clusterName="prod", addonName="eks-pod-identity-agent")
    assert prod.run("wait", "--cluster", "prod", "--json").json["warnings"] == []


def test_a_wait_reads_the_agent_once(prod, monkeypatch):
    prod.store("agent", clusterSettings=[{"clusters": "all", "podIdentityAgent": True}])
    reads, addon = [], Eks.addon
    monkeypatch.setattr(Eks, "addon", lambda *names: reads.append(names[1:]) or addon(*names))
    assert prod.run("wait", "--cluster", "prod").code == 0
    assert reads == [("prod", "eks-pod-identity-agent")]


def test_auto_mode_needs_no_agent(prod):
    auto_mode = {
        "computeConfig": {"enabled": True},
        "kubernetesNetworkConfig": {"elasticLoadBalancing": {"enabled": True}},
        "storageConfig": {"blockStorage": {"enabled": True}},
    }
    prod.cluster("auto", more=auto_mode)
    prod.role("api", clusters="auto", pod_identity="pay/api")
    ran = prod.run("wait", "--cluster", "auto", "--json").json
    assert (ran["ready"], len(ran["grants"]), ran["warnings"]) == (True, 1, [])


def test_a_tag_left_over_from_a_numbered_set_stops_no_other_sets_gate(prod):
    sets = {f"access/pr-{number}": f"edit@pr-{number}" for number in (124, 126)}
    prod.role("previews", clusters="all", **sets, **{"expires/pr-125": "2099-01-01T00:00Z"})
    prod.settle()
    assert prod.entries("prod")["previews"] == {"Edit@pr-124", "Edit@pr-126"}
    assert prod.run("wait", "--cluster", "prod", "--namespace", "pr-126").code == 0
    assert "Did you mean" not in prod.run("explain", "previews").out
