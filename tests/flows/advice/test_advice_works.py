"""For each reason code with a fix: cause the fault, follow the printed fix, and see it cured."""

import ast
from contextlib import suppress

import pytest

from tests.flows.advice import (  # noqa: F401 (they fill CASES)
    doctor_cases,
    grant_cases,
    other_cases,
    request_cases,
)
from tests.flows.advice.user import CASES, User
from tests.support.waiting import while_waiting
from tests.unit.test_docs import codes_in_the_source

# Where a fix stands among the arguments of the calls that take one.
FIX_AT = {"Reason": 2, "DoctorFinding": 3}
WORDS = ("reason", "message", "text", "obstacle", "fix")


def advice_in(result, code):
    """Yields what a command's JSON says wherever it gives the code."""
    if isinstance(result, dict) and result.get("code") == code:
        yield " ".join(filter(None, map(result.get, WORDS)))
    elif isinstance(result, dict) and code == "account-left" and result.get("stale"):
        yield result["stale"]  # no row has this code
    elif isinstance(result, dict | list):
        for part in result.values() if isinstance(result, dict) else result:
            yield from advice_in(part, code)


def findings(user):
    listed = user.run("review", "--json").json["findings"]
    return {(each["code"], principal) for each in listed for principal in each["principals"]}


@pytest.mark.parametrize(
    ("code", "steps", "brings", "cluster"),
    [
        pytest.param(code, steps, *more, id=f"{code}:{steps.__name__}")
        for code in sorted(CASES)
        for steps, *more in CASES[code]
    ],
)
def test_the_fix_cures_the_fault(fleet, monkeypatch, minutes_pass, code, steps, brings, cluster):
    while_waiting(monkeypatch, fleet.sandbox)
    user = User(fleet, monkeypatch, minutes_pass)
    if cluster:
        user.create_prod()
    story = steps(user)
    command = next(story)
    ran = user.run(*command, "--json")
    advice = next(advice_in(ran.json, code), None)
    assert advice, ran.out
    before = findings(user)

    with suppress(StopIteration):
        command = story.send(advice)
    user.settle()

    ran = user.run(*command, "--json")
    assert list(advice_in(ran.json, code)) == []
    assert ran.code == 0 or command[0] == "doctor", ran.out
    assert {finding for finding, _ in findings(user) - before} <= brings
    next(story, None)


def test_every_code_with_a_fix_has_a_case():
    def has_a_fix(call):
        fix = call.args[FIX_AT.get(call.func.id, len(call.args)) :]
        fix += [keyword.value for keyword in call.keywords if keyword.arg == "fix"]
        return any(ast.unparse(each) != "''" for each in fix)

    # The scan cannot tell which `code` variable reaches a fix, and 0.1.0's reasons have none.
    # An unknown request's id is wrong input, for which no command prints a code.
    assert codes_in_the_source(has_a_fix) - CASES.keys() == {"unknown", "no-such-request"}
