"""eksid's trust evaluator and the sandbox's conditions, against iam-simulate."""

import json
import re
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, datetime

import pytest

from eksid.sandbox import StackError
from eksid.sandbox.stack.policies import Need, admits
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.planning.trust import conditions, verdicts
from eksid_core.planning.trust.statements import listed
from tests.external.evaluator.library import Question, decisions
from tests.external.evaluator.trust_policies import (
    ACCOUNT,
    CALLERS,
    CLUSTER,
    ISSUER,
    NAMESPACE,
    PROVIDER,
    ROLE,
    UNSET,
    policies,
)

EACH, SEED = 1000, 0
THE_ACCOUNT, EVERYBODY = {"AWS": f"arn:aws:iam::{ACCOUNT}:root"}, ("*", {"AWS": "*"})
PROD = Cluster(ClusterId(ACCOUNT, "us-east-1", "prod"), CLUSTER, datetime.now(UTC))
REQUESTS = {
    "pod": verdicts.pod_request(PROD, "pay/api"),
    "untagged pod": verdicts.pod_request(PROD, "pay/api", session_tags=False),
    "irsa": verdicts.irsa_request(PROVIDER, "pay/api"),
}


@dataclass(frozen=True)
class Case:
    caller: str
    policy: dict
    theirs: tuple[bool, ...]  # for each way in which the request may turn out

    @property
    def ours(self):
        return verdicts.evaluate(json.dumps(self.policy), REQUESTS[self.caller]).answer

    @property
    def differs(self):
        """A definite answer must hold however the unknown keys turn out."""
        ours = self.ours
        return ours != "cannot tell" and set(self.theirs) != {ours != "refuses"}


def judged(pairs):
    def renamed(value):
        """The library knows no issuer with a path, so it is given one from the reference."""
        return re.sub(f"(?i){re.escape(ISSUER)}:", "accounts.google.com:", json.dumps(value))

    answers = decisions(
        Question(caller.principal, action, ROLE, ACCOUNT, context, resource_policy=renamed(policy))
        for name, policy in pairs
        for caller in [CALLERS[name]]
        for context in [json.loads(renamed(caller.known | rest)) for rest in caller.varying]
        for action in caller.actions
    )
    assert [each for each in answers if each.error or each.ignored] == []
    left = (each.allowed for each in answers)

    def take(caller):
        return tuple(False not in [next(left) for _ in caller.actions] for _ in caller.varying)

    return [Case(name, policy, take(CALLERS[name])) for name, policy in pairs]


@pytest.fixture(scope="module")
def cases():
    return judged(
        [(name, each) for name, caller in CALLERS.items() for each in policies(caller, EACH, SEED)]
    )


def limits_met(case):
    """The library's limits that may bear on this case. `LIMITS` has an example of each."""
    caller = CALLERS[case.caller]
    sent = {key.lower() for key in caller.known} | {"*"}
    for statement in listed(case.policy["Statement"]):
        named = statement.get("Principal") or statement["NotPrincipal"]
        if case.caller == "irsa" and named == THE_ACCOUNT:
            yield "account"
        if case.caller == "irsa" and statement["Effect"] == "Allow" and named in EVERYBODY:
            yield "everybody"
        for condition in conditions.conditions_of(statement):
            for value in condition.values:
                variables = re.findall(r"\$\{([^,}]*)\}", value)
                if "${" in value and case.policy.get("Version") != "2012-10-17":
                    yield "version"
                if "Not" in condition.operator and not sent.issuperset(map(str.lower, variables)):
                    yield "unset variable"
                if "Arn" in condition.operator and not re.match(r"arn:([^$:]*:){4}", value):
                    yield "start of an ARN"


def disagreements(cases):
    return (case for case in cases if case.differs and not any(limits_met(case)))


def test_every_definite_answer_is_the_librarys_too(cases, capsys):
    assert list(disagreements(cases))[:3] == []
    answers = Counter(case.ours for case in cases)
    excused = sum(case.differs for case in cases)
    with capsys.disabled():
        print(f"\n{len(cases)} trust policies: {dict(answers)}; {excused} meet a library limit")
    # Neither doubt nor the library's limits may hollow the comparison out.
    assert answers["cannot tell"] < 0.12 * len(cases)
    assert excused < 0.04 * len(cases)
    assert 0.3 < answers["refuses"] / len(cases) < 0.7


def test_the_sandbox_judges_conditions_as_the_library_does_or_refuses_to(cases):
    compared = 0
    for case in cases:
        caller, statements = CALLERS[case.caller], listed(case.policy["Statement"])
        own = all(each.get("Principal") == {caller.kind: caller.principal} for each in statements)
        if not own or any(limits_met(case)):
            continue
        for rest, theirs in zip(caller.varying, case.theirs, strict=True):
            context = {key: listed(value) for key, value in (caller.known | rest).items()}
            for_all = [each | {"Principal": "*"} for each in statements]
            try:
                ours = all(admits(for_all, ROLE, Need(it, ROLE, context)) for it in caller.actions)
            except StackError:
                continue
            assert ours == theirs, case
            compared += 1
    assert compared > len(cases) / 2


def allowing(caller, operator, key, value, version="2012-10-17"):
    principal = {CALLERS[caller].kind: CALLERS[caller].principal}
    statement = {"Effect": "Allow", "Principal": principal, "Action": "sts:*"}
    statement["Condition"] = {operator: {key: value}}
    return caller, {"Version": version, "Statement": [statement]}


def about_tokens(*statements):
    made = [{"Effect": effect, "Principal": who, "Action": "sts:*"} for effect, who in statements]
    return "irsa", {"Version": "2012-10-17", "Statement": made}


# Where the library departs from AWS: an example, and whether AWS admits it. The titles in quotes
# are pages of the IAM User Guide.
LIMITS = {
    # "Variables and tags": an inverted operator does match a variable that has no value.
    "unset variable": (allowing("pod", "StringNotEquals", NAMESPACE, f"${{{UNSET}}}"), True),
    # "Version": before 2012-10-17, a variable is plain text.
    "version": (
        allowing("pod", "StringEquals", NAMESPACE, f"${{{NAMESPACE}}}", "2008-10-17"),
        False,
    ),
    # "Condition operators": ARN operators take variables, and compare all six parts. The library
    # splits an ARN at the colon inside a variable, and never looks at the first part.
    "start of an ARN": (
        allowing("pod", "ArnLike", "aws:SourceArn", "arn:aws:eks:*:${aws:SourceAccount}:*"),
        True,
    ),
    # "Principal": an account stands for its IAM identities. A token's holder is not one of them.
    "account": (about_tokens(("Allow", {"Federated": PROVIDER}), ("Deny", THE_ACCOUNT)), True),
    # From a recording of STS: a token gets in only by a statement that names its provider.
    "everybody": (about_tokens(("Allow", {"AWS": "*"})), False),
}


def test_each_limit_of_the_library_is_still_there_and_eksid_follows_aws():
    examples = judged([example for example, _ in LIMITS.values()])
    for case, (name, (_, admitted)) in zip(examples, LIMITS.items(), strict=True):
        assert set(limits_met(case)) == {name}
        assert (case.differs, case.ours != "refuses") == (True, admitted), name


@pytest.mark.parametrize(
    ("module", "name", "flaw"),
    [
        (conditions, "_as_glob", lambda pattern: pattern),
        (conditions, "_WITH_WILDCARDS", ()),
        (conditions, "all_of", conditions.any_of),
        (conditions, "_VARIABLE", re.compile("(?!)")),
        (verdicts, "like", lambda pattern, action: pattern == action),
        (verdicts, "_ABSENT", re.compile(".*")),
    ],
    ids=["brackets", "stars", "ForAllValues", "variables", "actions", "unknown keys"],
)
def test_a_planted_flaw_is_caught(cases, monkeypatch, module, name, flaw):
    monkeypatch.setattr(module, name, flaw)
    assert any(disagreements(cases))
