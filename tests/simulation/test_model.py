"""The model refuses what the promises forbid, and allows what eksid could not yet have known."""

import subprocess
import sys
from dataclasses import replace

import pytest

from tests.simulation.asked import Cluster, File, Principal, Request
from tests.simulation.model import Model

ASKED = Request("all", frozenset(["pod-identity pay/api"]))
API = Principal("api", ASKED)
ON_BLUE, ON_GREEN = (((issuer, "association", "pay/api"), "api") for issuer in ("b", "g"))


@pytest.fixture
def model():
    model = Model(["blue", "green"], ["api"])
    model.files.add((("platform", File(guardrails=(("*", ASKED),))),))
    model.principals["api"].add(API)
    model.clusters["blue"].add(Cluster("blue", "b", "prod"))
    model.settled({ON_BLUE})
    return model


def test_a_withdrawn_guardrail_allows_nothing_once_eksid_has_caught_up(model):
    model.files.add(())
    assert model.may_grant(ON_BLUE)
    model.settled(set())
    assert not model.may_grant(ON_BLUE)


@pytest.mark.parametrize("typo_seen", [False, True])
def test_a_new_cluster_is_gained_only_until_eksid_has_seen_the_typo(model, typo_seen):
    model.principals["api"].add(replace(API, mistyped=True))
    if typo_seen:
        model.settled({ON_BLUE})
    model.clusters["green"].add(Cluster("green", "g", "prod"))
    assert model.may_grant(ON_BLUE)
    assert model.may_grant(ON_GREEN) != typo_seen
    problems = model.differences({ON_BLUE, ON_GREEN}, theirs=set())
    assert problems == ([f"has no reason: {ON_GREEN}"] if typo_seen else [])


def test_the_model_imports_nothing_from_eksid():
    names = ("model", "holds", "due_holds", "foreign", "outages", "statuses")
    modules = ", ".join(f"tests.simulation.{name}" for name in names)
    code = f"import sys, {modules}; sys.exit('eksid' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
