"""What `eksid plan` predicts is what the stack does after `eksid apply`."""

import json
import os
import re
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from random import Random

import pytest
import time_machine
from hypothesis import HealthCheck, Phase, example, given, note, seed, settings
from hypothesis import strategies as st
from moto.moto_api._internal import mock_random

from eksid_core.planning.evidence import STALE_FOR
from tests.simulation import inputs
from tests.simulation.asked import File, Request
from tests.simulation.bench import ids
from tests.simulation.faults import Faults
from tests.simulation.inputs import EVERYTHING, OPEN, REGIONS, ROLES, START, USER
from tests.simulation.outsiders import meddle
from tests.support.fleet import Fleet, trusting

TRUST = {"pods": trusting(), "ec2": trusting("ec2.amazonaws.com", ["sts:AssumeRole"])}
POLICIES = {"View": "view", "Edit": "edit", "ClusterAdmin": "cluster-admin"}
# The kind of resource and the plan's action, for each write but those to a trust policy.
STEPS = {
    "CreateAccessEntry": ("entry", "create"),
    "UpdateAccessEntry": ("entry", "update"),
    "DeleteAccessEntry": ("entry", "delete"),
    "AssociateAccessPolicy": ("entry", "set-policy"),
    "DisassociateAccessPolicy": ("entry", "remove-policy"),
    "CreatePodIdentityAssociation": ("association", "create"),
    "UpdatePodIdentityAssociation": ("association", "update"),
    "DeletePodIdentityAssociation": ("association", "delete"),
    "CreateOpenIDConnectProvider": ("provider", "create"),
    "AddClientIDToOpenIDConnectProvider": ("provider", "update"),
    "DeleteOpenIDConnectProvider": ("provider", "delete"),
    "UpdateClusterConfig": ("authentication", "create"),
    "CreateAddon": ("agent", "create"),
}


@dataclass(frozen=True)
class Round:
    """What happens in the account, and the file that is then planned and applied."""

    file: File
    switches: tuple[tuple[str, str], ...] = ()  # cluster settings, each with its selector
    meddling: tuple[tuple[str, str, str, str | None], ...] = ()
    frozen: str | None = None
    unheard_tags: tuple[str, Request] | None = None  # a role's new tags, whose event is lost
    next_day: bool = False  # some grants have expired, and no sweep has run since


@dataclass(frozen=True)
class Scenario:
    modes: tuple[str, str]  # of each cluster
    roles: tuple[tuple[str, Request | None], ...]  # each one's trust policy and tags
    rounds: tuple[Round, ...]
    manage_trust: bool = True
    their_provider: str | None = None  # the audience of someone else's provider for blue


def asking(*asks, clusters="all", last_day=None):
    return Request(clusters, frozenset(asks), last_day)


def tuples_of(*parts):
    return st.lists(st.tuples(*parts), max_size=2).map(tuple)


draws = st.integers().map(lambda number: inputs.Generator(Random(number)))
meddling = map(st.sampled_from, (inputs.ACTS, list(REGIONS), ROLES, inputs.SERVICE_ACCOUNTS))
selectors = draws.map(inputs.Generator.selector)
modes = st.sampled_from(("API", "CONFIG_MAP", "API_AND_CONFIG_MAP"))
tags = draws.map(inputs.Generator.request) | st.just(EVERYTHING) | st.none()
roles = st.tuples(st.sampled_from(list(TRUST)), tags)
rounds = st.builds(
    Round,
    draws.map(inputs.Generator.file),
    tuples_of(st.sampled_from(("enableAccessEntries", "podIdentityAgent")), selectors),
    tuples_of(*meddling),
    st.sampled_from((None, None, None, *REGIONS)),
    st.sampled_from((None, None, None, ("api", asking("access edit@pay", "pod-identity ops/job")))),
    st.booleans(),
)
scenarios = st.builds(
    Scenario,
    st.tuples(modes, modes),
    st.tuples(roles, roles),
    st.tuples(rounds, rounds),
    st.sampled_from((True, True, False)),
    st.sampled_from((None, None, "sts.amazonaws.com", "theirs")),
)


# Each write waits for another: an entry for the mode, and an association for a trust statement.
CHAINS = Scenario(
    ("CONFIG_MAP", "API"),
    (("ec2", EVERYTHING), ("ec2", None)),
    (
        Round(
            File(((USER, asking("access cluster-admin")),), OPEN),
            switches=(("enableAccessEntries", "all"), ("podIdentityAgent", "blue")),
        ),
        Round(File((("job", asking("pod-identity pay/api", "access edit@pay")),))),
    ),
)
OBSTACLES = Scenario(
    ("API", "API_AND_CONFIG_MAP"),
    (("pods", asking("pod-identity pay/api", "access view", "irsa pay/old")), ("ec2", None)),
    (
        Round(
            File((("job", asking("pod-identity ops/job", "access view", last_day=0)),), OPEN),
            meddling=(("make", "blue", "job", "pay/api"), ("make", "green", "api", None)),
        ),
        Round(
            File(
                (("job", asking("access view", last_day=0)), ("group", asking("groups deployer"))),
                guardrails=(("api", asking("access edit@pay", "irsa pay/old")),),
            ),
            frozen="green",
            next_day=True,
        ),
    ),
    manage_trust=False,
    their_provider="sts.amazonaws.com",
)
# Removing the provider takes a second pass, which must see that the first has changed the mode.
TWO_PASSES = Scenario(
    ("CONFIG_MAP", "API"),
    (("ec2", None), ("ec2", None)),
    (
        Round(File((("job", asking("irsa pay/old", clusters="blue")),))),
        Round(File(), switches=(("enableAccessEntries", "blue"),)),
    ),
)
# An association goes to one role and then to another, whose trust statement is later removed.
API = asking("pod-identity pay/api", clusters="blue")
HANDED_ON = Scenario(
    ("API", "API"),
    (("ec2", API), ("pods", API)),
    (Round(File((("api", API),), (("job", API),))), Round(File(guardrails=(("api", API),)))),
)
LOST_EVENT = Scenario(
    ("API", "API"),
    (("pods", asking("access cluster-admin", clusters="blue")), ("pods", None)),
    (Round(File(guardrails=OPEN), unheard_tags=("api", asking("access view"))),),
)


def planned_write(change):
    kind, _, name = change["resource"].partition("#")
    if kind == "trust":  # a write replaces the role's whole policy, and names no cluster
        return ("", kind, name.partition("#")[0], "update", "")
    policy = re.match(r"(?:give|remove) (\S+)", change["text"])
    policy = policy[1] if change["action"] == "set-policy" else policy and policy[1].split("@")[0]
    name = name.rpartition("/")[2] if kind == "entry" else name if kind == "association" else ""
    return (change["cluster"], kind, name, change["action"], policy or "")


def seen_write(call, response):
    params = call.params
    if call.operation == "UpdateAssumeRolePolicy":
        return ("", "trust", f"role/{params['RoleName']}", "update", "")
    kind, action = STEPS[call.operation]
    cluster, name, policy = params.get("clusterName") or params.get("name"), "", ""
    if kind == "provider":
        host = params.get("Url") or params["OpenIDConnectProviderArn"]
        (cluster,) = (each for each, region in REGIONS.items() if region in host)
    elif kind == "association":
        name = "{namespace}/{serviceAccount}".format(**json.loads(response.data)["association"])
    elif kind == "entry":
        name = params["principalArn"].rpartition("/")[2]
    if "policyArn" in params:
        policy = POLICIES[params["policyArn"].rpartition("/AmazonEKS")[2].removesuffix("Policy")]
        namespaces = params.get("accessScope", {}).get("namespaces")
        policy += f"@{','.join(namespaces)}" if namespaces else ""
    return (cluster, kind, name, action, policy)


def verdicts(report):
    fields = ("cluster", "kind", "principal", "subject", "source", "state", "code")
    return [tuple(row[name] for name in fields) for row in report["grants"]]


def assert_same(predicted, actual):
    predicted, actual = Counter(predicted), Counter(actual)
    assert predicted == actual, (
        f"Only planned: {predicted - actual}\nOnly real: {actual - predicted}"
    )


class Account:
    """Plays a scenario. The stack runs without faults, on the simulation's clock."""

    def __init__(self, fleet, clock, patches):
        self.fleet, self.clock, self.writes = fleet, clock, []
        self.stack = Faults(fleet.sandbox, clock, patches, Counter())
        self.stack.around_write = self._note_write

    def _note_write(self, call, proceed):
        response = proceed()
        accepted = response.status_code == 200
        self.writes.append(
            seen_write(call, response) if accepted else ("refused", call.action, response.data)
        )
        return response

    def build(self, scenario):
        fleet = self.fleet
        fleet.iam.create_group(GroupName="devs")
        fleet.iam.create_user(UserName=USER)
        fleet.iam.add_user_to_group(GroupName="devs", UserName=USER)
        for name, (trust, request) in zip(ROLES, scenario.roles, strict=True):
            fleet.role(name, TRUST[trust], **inputs.as_tags(request) if request else {})
        self.clock.shift(1)  # IAM's creation dates are whole seconds
        for name, mode, env in zip(REGIONS, scenario.modes, ("prod", "dev"), strict=True):
            fleet.cluster(name, REGIONS[name], mode, env=env)
        if scenario.their_provider:
            fleet.iam.create_open_id_connect_provider(
                Url=fleet.issuer("blue"), ClientIDList=[scenario.their_provider]
            )
        fleet.sandbox.fire("RoutineSweep")

    def prepare(self, round):
        """Returns the file."""
        fleet = self.fleet
        for each in round.meddling:
            meddle(fleet, *each)
        for name in REGIONS:
            fleet.retag(name, **{"eksid/ignore": str(name == round.frozen).lower()})
        self.stack.settle()
        # Within STALE_FOR of an event, the stack doubts a read that contradicts the event.
        self.clock.shift(timedelta(days=1) if round.next_day else 2 * STALE_FOR)
        if round.unheard_tags:
            role, request = round.unheard_tags
            fleet.tag(role, **inputs.as_tags(request))
            fleet.sandbox.events.clear()
        document = inputs.as_document("platform", round.file)
        switches = [{"clusters": where, switch: True} for switch, where in round.switches]
        document["clusterSettings"] += switches
        return fleet.file(**document)


@contextmanager
def account_for(scenario, sandbox, folder, capsys):
    with time_machine.travel(START, tick=False) as clock, pytest.MonkeyPatch.context() as patches:
        ids.seed(0)
        mock_random.seed(0)
        sandbox.reset({"ManageTrustPolicies": str(scenario.manage_trust).lower()})
        account = Account(Fleet(sandbox, folder, capsys), clock, patches)
        account.build(scenario)
        yield account
        assert (sandbox.failures, sandbox.denied, sandbox.dead_letters()) == ([], [], [])


@seed(int(os.environ.get("SIMULATION_SEED", "0")))
@settings(
    max_examples=int(os.environ.get("SIMULATION_PLANS", "2")),
    deadline=None,
    database=None,
    derandomize=False,  # the seed decides
    report_multiple_bugs=False,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.explicit, Phase.generate],
)
@example(TWO_PASSES)
@example(CHAINS)
@example(HANDED_ON)
@example(OBSTACLES)
@example(LOST_EVENT)
@given(scenarios)
def test_the_stack_does_what_the_plan_predicts(bench, tmp_path, capsys, scenario):
    with account_for(scenario, bench, tmp_path, capsys) as account:
        run = account.fleet.run
        for round in scenario.rounds:
            file = account.prepare(round)
            plan = run("plan", file, "--json").json
            note(f"Planned: {[(each['cluster'], each['text']) for each in plan['changes']]}")
            assert plan["failures"] == []

            account.writes.clear()
            assert run("apply", file, "--yes").code == 0
            account.stack.settle()
            assert_same(map(planned_write, plan["changes"]), account.writes)
            assert_same(verdicts(plan), verdicts(run("status", "--json").json))
            assert run("plan", "--json").json["changes"] == []
