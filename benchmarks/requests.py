"""What one request costs on a cluster, as they add up to the 500 that a caller may have."""

import json
import time
from statistics import median

import boto3
import pytest

from benchmarks.fleet import running, say_table
from eksid.api import Installation
from eksid_core.model.requests import MOST_REQUESTS
from eksid_core.requests.messages import audience
from tests.flows.requests.support import PAY, PREVIEWS, ROLE, message, proof
from tests.support.waiting import age_associations, while_waiting

CREATE = "eks:CreatePodIdentityAssociation"
COLUMNS = ("Work", "In force", "Creates", "Other EKS calls", "IAM calls", "Read units")
COLUMNS += ("Write units", "CPU seconds")
BAND = 20  # requests in each median


def requests():
    with running(background=False) as fleet, pytest.MonkeyPatch.context() as patch:
        while_waiting(patch, fleet.sandbox)
        age_associations(patch)
        fleet.cluster("dev", env="dev")
        fleet.role(ROLE)
        fleet.store("previews", guardrails=[PREVIEWS])
        fleet.settle()
        outputs = fleet.sandbox.outputs
        keys = fleet.sandbox.credentials(outputs["RequesterPolicyArn"], PAY)
        session, function = boto3.Session(*keys.values()), outputs["RequestFunctionArn"]
        client = session.client("lambda")

        def measured(act, *arguments):
            usage, started = fleet.meter.restart(), time.process_time()
            act(*arguments)
            fleet.settle()
            creates, seconds = usage.calls[CREATE], time.process_time() - started
            assert usage.writes == creates, usage.calls
            calls = creates, usage.of("eks") - creates, usage.of("iam")
            return *calls, usage.read_units, usage.write_units, seconds

        def ask(number):
            text = message(f"payments-pr-{number}/api")
            payload = {"message": text, "proof": proof(keys, audience(function, text))}
            client.invoke(FunctionName=function, Payload=json.dumps(payload))

        def wait():
            assert Installation(session=session).wait(**one).ready

        one = {"principal": fleet.arn(ROLE), "namespace": "payments-pr-1"}
        costs, asks, waits = [], [], []
        for number in range(1, MOST_REQUESTS + 1):
            costs.append(measured(ask, number))
            assert costs[-1][0] == 1, (number, costs[-1])
            if number in (BAND, MOST_REQUESTS):
                asks.append(("A request", number, *map(median, zip(*costs[-BAND:], strict=True))))
                waits.append(("Waiting for one", number, *measured(wait)))
        assert fleet.count("dev") == MOST_REQUESTS
        # The API tries the caller's own rights first.
        denied = fleet.sandbox.denied
        denied[:] = [it for it in denied if "RequesterPolicy" not in it.role]
    rows = [(*row[:2], *map(round, row[2:-1]), f"{row[-1]:.2f}") for row in (*asks, *waits)]
    say_table(COLUMNS, rows)


if __name__ == "__main__":
    requests()
