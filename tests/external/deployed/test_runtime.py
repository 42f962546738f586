"""The built functions under Lambda's runtime emulator, on the samples, against the sandbox.

The sandbox is never settled here, so its own copies of the functions do none of the work.
"""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.external.deployed import story
from tests.external.deployed.runtime import built_functions, emulated
from tests.external.deployed.story import CLUSTER, GRANTED, REVOKED, ROLE_ARN
from tests.external.deployed.support import FUNCTIONS, SAMPLES, function_for, sample


@pytest.fixture
def invoke(sandbox, tmp_path):
    with ExitStack() as running:
        functions = {
            name: running.enter_context(emulated(name, function, tmp_path))
            for name, function in built_functions(sandbox.url).items()
        }
        assert set(functions) == set(FUNCTIONS.values())

        def invoke(*names):
            for name in names:
                reply = functions[function_for(name)](sample(name))
                assert not (reply or {}).get("batchItemFailures"), name
            return reply

        yield invoke
    assert sandbox.calls() == {}


def test_each_built_function_does_its_part_of_a_grant(sandbox, invoke):
    iam, eks = sandbox.client("iam"), sandbox.client("eks")
    story.apply_file(sandbox)
    story.create_cluster(iam, eks)
    invoke("on_cluster_event/CreateCluster", "reconcile/queue")
    assert story.identities(iam, eks) == REVOKED

    story.create_role(iam)
    story.tag_role(iam)
    invoke("on_iam_event/TagRole", "on_mapping_change/stream", "reconcile/queue")
    assert story.identities(iam, eks) == GRANTED

    eks.delete_access_entry(clusterName=CLUSTER, principalArn=ROLE_ARN)
    invoke("sweep/routine", "reconcile/queue")
    assert story.identities(iam, eks) == GRANTED


def test_every_sample_runs_and_leaves_the_cluster_right(sandbox, invoke):
    iam, eks = sandbox.client("iam"), sandbox.client("eks")
    story.set_up(sandbox)
    invoke(*(name for name in SAMPLES if name != "ready/report"))
    with ThreadPoolExecutor(1) as pool:
        gate = pool.submit(invoke, "ready/report")
        while not gate.done():  # it waits for a pass that it asks for
            invoke("reconcile/queue")
    assert gate.result()["outcome"] == "ready"
    assert story.identities(iam, eks) == GRANTED


def test_every_line_that_threads_write_at_once_arrives_whole(sandbox, tmp_path):
    """Each job has a thread, and a malformed one writes a log line and a metric straight away."""
    [record] = sample("reconcile/queue")["Records"]
    batch = {"Records": [record | {"messageId": str(n), "body": "{}"} for n in range(10)]}
    with emulated("Reconcile", built_functions(sandbox.url)["Reconcile"], tmp_path) as invoke:
        for _ in range(50):
            invoke(batch, malformed=True)
    output = (tmp_path / "Reconcile.log").read_text().splitlines()
    lines = [json.loads(line) for line in output if line.startswith("{")]
    assert sum(sum(line.get("MalformedEvents", ())) for line in lines) == 500
    assert sum(line.get("message") == "Dropped a malformed job" for line in lines) == 500
