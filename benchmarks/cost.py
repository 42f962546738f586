"""A monthly bill, from what one account of five clusters and fifty roles is measured to use.

The account is measured as the stack's own, and as a member of its organization.
"""

import inspect
import json
import time
from collections import Counter
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

from benchmarks.fleet import running, say_table
from eksid.sandbox import ACCOUNT, ORGANIZATION
from eksid.sandbox.stack.functions import Function
from eksid.sandbox.stack.organization import Organization
from eksid.sandbox.stack.template import Place, default_template, resolve
from eksid_core.controller import sweep
from tests.support.fleet import OPEN_GUARDRAIL, Fleet

CLUSTERS, ROLES, LATENCY_MS, GIGABYTES = 5, 50, 100, 0.5
MEMBER, MEMBERS, ACCOUNTS_A_PAGE = "222222222222", 1000, 20
MODES = ("full", "alarms")
DAYS, SWEEPS, CHANGES = 30, 96, 2  # each change reaches all of the account's clusters
# How often an account does each kind of work in a day. A sweep reads a cluster's records after a
# change, and after a deep check. In a large fleet that check replaces a routine one, and the daily
# schedule adds a routine one, so the sums are the same.
A_DAY = {
    "Routine sweep": SWEEPS - CHANGES - 1,
    "Deep sweep": 1,
    "Sweep after that": 1,
    "One change": CHANGES,
    "Sweep after a change": CHANGES,
}
TICK, TICKS = "Expiry tick", 1440  # for the whole stack

# Dollars in us-east-1, with no free tier.
PRICES = {
    "Lambda requests": 0.20e-6,
    "Lambda seconds": 0.0000166667 * GIGABYTES,
    "SQS requests": 0.50e-6,  # with the surcharge for fair queues
    "DynamoDB read units": 0.125e-6,
    "DynamoDB write units": 0.625e-6,
    "Log bytes": 0.50e-9,
    "Events published": 1e-6,
    "Events forwarded": 1e-6,  # which the member pays for
}
METRIC, ALARM, DASHBOARD = 0.30, 0.10, 3.00  # a month; a metric only for the hours that it has data
IDLE_POLLS = 2 * 5 * 3 * 60 * 24  # a day of five long polls of 20 seconds, on each of two queues
CALLS, ASSUMED, BUSY = "EKS and IAM calls", "AssumeRole calls", "Seconds of Reconcile"


@contextmanager
def watching():
    """Yields each invocation's function and seconds, and the events that spokes forward."""
    runs, forwarded = [], []
    invoke, forward = Function.invoke, Organization.forward

    def timed(function, event):
        # A worker keeps a few accounts' sessions, and among a thousand seldom has the one it needs.
        runtime = inspect.unwrap(function.initialise()).__globals__["runtime"]
        runtime.stack.members._assumed.clear()
        started = time.perf_counter()
        try:
            return invoke(function, event)
        finally:
            runs.append((function.logical_id, time.perf_counter() - started))

    def counted(*arguments):
        forwarded.append(copies := forward(*arguments))
        return copies

    with patch.object(Function, "invoke", timed), patch.object(Organization, "forward", counted):
        yield runs, forwarded


def used(fleet, act):
    """The amounts that `act` uses, and the metrics that it gives data to."""
    logged = len(fleet.sandbox.logs)
    with watching() as (runs, forwarded):
        usage = fleet.measure(act)
    lines = list(fleet.sandbox.logs)[logged:]
    jobs = [seconds for name, seconds in runs if name == "Reconcile"]
    amounts = {
        "Lambda requests": len(runs),
        "Lambda seconds": sum(seconds for _, seconds in runs),
        "SQS requests": usage.of("sqs") + 2 * len(jobs),  # a receive and a delete
        "DynamoDB read units": usage.read_units,
        "DynamoDB write units": usage.write_units,
        "Log bytes": sum(len(json.dumps(line)) for line in lines) + 300 * len(runs),
        "Events published": usage.of("events"),
        "Events forwarded": sum(forwarded),
        CALLS: usage.of("eks", "iam"),
        ASSUMED: usage.of("sts"),
        BUSY: sum(jobs),
    }
    groups = [
        group for line in lines for group in line.get("_aws", {}).get("CloudWatchMetrics", ())
    ]
    return amounts, {metric["Name"] for group in groups for metric in group["Metrics"]}


def fill(fleet, account):
    for index in range(ROLES):
        account.role(f"r{index}", clusters="all", pod_identity=f"apps/r{index}", access="view")
    fleet.settle()
    for index in range(CLUSTERS):
        account.cluster(f"c{index}")
    fleet.settle()


def each_work(fleet, change):
    sandbox = fleet.sandbox
    fleet.sweep(deep=True)
    fleet.sweep()
    sandbox.aws.latency_ms = LATENCY_MS
    routine = partial(sandbox.fire, "RoutineSweep")
    acts = {
        "Routine sweep": routine,
        "Deep sweep": lambda: sandbox.invoke("Sweep", {"sweep": "deep"}),
        "Sweep after that": routine,
        "One change": change,
        "Sweep after a change": routine,
        TICK: lambda: sandbox.fire("ExpirySweep"),
    }
    measured = {work: used(fleet, act) for work, act in acts.items()}
    sandbox.aws.latency_ms = 0
    # The sums take it that one sweep is enough to get back to the routine.
    calls = fleet.measure(routine).of("eks", "iam")
    assert calls == measured["Routine sweep"][0][CALLS], (calls, measured)
    return measured


def in_each_mode(fleet, account):
    """The amounts by mode and work, and the metrics likewise."""
    amounts, metrics = {}, {}
    for index, mode in enumerate(MODES):
        fleet.sandbox.update_stack({"Monitoring": mode})
        role = f"r{index}"
        more = f"apps/{role} apps/{mode}"
        measured = each_work(fleet, lambda r=role, m=more: account.tag(r, pod_identity=m))
        metrics[mode] = {work: names for work, (_, names) in measured.items()}
        # The mode changes only the logs. Otherwise noise in the seconds would pass for a saving.
        first = amounts.get(MODES[0], {})
        amounts[mode] = {
            work: first.get(work, now) | {"Log bytes": now["Log bytes"]}
            for work, (now, _) in measured.items()
        }
    return amounts, metrics


def measure_own():
    with running(background=False) as fleet:
        fill(fleet, fleet)
        return in_each_mode(fleet, fleet)


def measure_member():
    """What an empty hub uses by itself, then what one member adds to that, and the metrics."""
    # Sweeps look for turns, as in a large fleet. A day's turns are counted as one deep sweep.
    large = patch.multiple(sweep, MOST_AT_ONCE=-1, turn_has_come=lambda *_: False)
    with large, running(background=False, parameters={"OrganizationId": ORGANIZATION}) as fleet:
        sandbox = fleet.sandbox
        fleet.store("guardrails", accounts="all", guardrails=[OPEN_GUARDRAIL])
        hub = {work: amounts for work, (amounts, _) in each_work(fleet, lambda: None).items()}
        sandbox.members[MEMBER] = "ACTIVE"
        for region in fleet.stack.settings.regions:
            sandbox.deploy_spoke(MEMBER, region)
        fleet.sweep()
        member = Fleet(sandbox, None, None, MEMBER)
        fill(fleet, member)
        both, metrics = in_each_mode(fleet, member)
        assert member.associations("c0").keys() >= {f"apps/{mode}" for mode in MODES}
    added = {
        mode: {
            work: {what: max(n - hub[work][what], 0) for what, n in amounts.items()}
            for work, amounts in both[mode].items()
        }
        for mode in MODES
    }
    return hub, added, metrics


def a_day(amounts, accounts):
    total = Counter()
    for work, times in A_DAY.items():
        total.update({what: n * times * accounts for what, n in amounts[work].items()})
    return total


def template(mode):
    parameters = {"PassableRoles": "arn:aws:iam::*:role/*", "Monitoring": mode}
    return resolve(default_template(), Place("eksid", ACCOUNT, "us-east-1", ""), parameters)


def metric_months(metrics, accounts):
    """At most: each change is taken to fall in an hour of its own."""
    hours = Counter()
    for work, names in metrics.items():
        times = TICKS if work == TICK else A_DAY[work] * (accounts if work == "One change" else 1)
        hours.update(dict.fromkeys(names, times))
    return sum(min(each, 24) for each in hours.values()) / 24


def bill(mode, day, tick, metrics):
    day = day + Counter({what: n * TICKS for what, n in tick.items()})
    day["SQS requests"] += IDLE_POLLS
    stack = template(mode)
    alarms = stack.of_type("AWS::CloudWatch::Alarm")
    assert all("MetricName" in alarm.properties for alarm in alarms)  # each reads one metric
    dollars = {what: day[what] * DAYS * price for what, price in PRICES.items()} | {
        "Metrics": metrics * METRIC,
        "Alarms": len(alarms) * ALARM,
        "Dashboard": len(stack.of_type("AWS::CloudWatch::Dashboard")) * DASHBOARD,
    }
    return dollars | {"A month": sum(dollars.values())}


def say_amounts(title, amounts):
    columns = [amounts[work] for work in A_DAY]
    say_table(
        (title, *A_DAY),
        [
            (what, *(f"{column[what]:,.1f}".removesuffix(".0") for column in columns))
            for what in columns[0]
        ],
    )


def say_events(own, hub, member, small):
    """CloudTrail records an `AssumeRole` across accounts in both of them."""
    large = a_day(member, MEMBERS) + a_day(hub, 1)
    pages = (SWEEPS + 1) * MEMBERS // ACCOUNTS_A_PAGE
    rows = {
        f"{small * CLUSTERS} clusters": a_day(own, small)[CALLS],
        f"{MEMBERS * CLUSTERS:,} clusters, EKS and IAM calls alone": large[CALLS],
        "With `AssumeRole` and listing the accounts": large[CALLS] + 2 * large[ASSUMED] + pages,
    }
    say_table(("Fleet", "CloudTrail events a month"), [(k, n * DAYS) for k, n in rows.items()])


def say_workers(member):
    scaling = template("full").resources["Jobs"].properties["ScalingConfig"]
    workers = int(scaling["MaximumConcurrency"])
    busy = a_day(member, MEMBERS)[BUSY] / workers / 86400
    at_once = member["Deep sweep"][BUSY] * MEMBERS / workers / 60
    say_table(
        (f"{workers} workers, {MEMBERS:,} accounts", ""),
        [("Busy, over a day", f"{busy:.0%}"), ("`eksid sync --deep`", f"{at_once:.0f} minutes")],
    )


def main():
    own, own_metrics = measure_own()
    hub, member, member_metrics = measure_member()
    small, bills = 20 // CLUSTERS, {}
    for mode in MODES:
        day, metrics = a_day(own[mode], small), metric_months(own_metrics[mode], small)
        bills[f"{small * CLUSTERS} clusters, `{mode}`"] = bill(mode, day, own[mode][TICK], metrics)
    for mode in MODES:
        day = a_day(member[mode], MEMBERS) + a_day(hub, 1)
        metrics = metric_months(member_metrics[mode], MEMBERS)
        bills[f"{MEMBERS:,} accounts, `{mode}`"] = bill(mode, day, hub[TICK], metrics)
    say_amounts("The stack's own account", own["full"])
    say_amounts("A member account", member["full"])
    items = next(iter(bills.values()))
    say_table(("", *bills), [(k, *(f"${b[k]:,.2f}" for b in bills.values())) for k in items])
    say_events(own["full"], hub, member["full"], small)
    say_workers(member["full"])


if __name__ == "__main__":
    main()
