"""The built functions under Lambda's runtime emulator, on the samples, against the sandbox.

The `sandbox` fixture is never settled here, so its own copies of the functions do none of the work.
The documented steps run in a shell, against `eksid sandbox`.
"""

import json
import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from tests.external.deployed import readme, story
from tests.external.deployed.runtime import built_functions, emulated
from tests.external.deployed.story import CLUSTER, GRANTED, REVOKED, ROLE_ARN
from tests.external.deployed.support import (
    BIN,
    FUNCTIONS,
    ROOT,
    SAMPLES,
    TOOLS,
    environment,
    function_for,
    run,
    sample,
)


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
                story.check_reply(name, functions[function_for(name)](sample(name)))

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


def test_every_sample_gets_its_reply_and_leaves_the_cluster_right(sandbox, invoke):
    iam, eks = sandbox.client("iam"), sandbox.client("eks")
    story.set_up(sandbox)
    invoke(*(name for name in SAMPLES if name != "ready/report"))
    with ThreadPoolExecutor(1) as pool:
        gate = pool.submit(invoke, "ready/report")
        while not gate.done():  # it waits for a pass that it asks for
            invoke("reconcile/queue")
    gate.result()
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


def shell(script, cwd=ROOT, codes=(0,)):
    """Runs a script, which reaches no AWS unless it sets the endpoint itself."""
    path = os.pathsep.join(map(str, (BIN, TOOLS / "bin", os.environ["PATH"])))
    env = environment("http://127.0.0.1:9", PATH=path)
    return run("sh", "-ec", script, env=env, cwd=cwd, codes=codes)


@contextmanager
def served(text):
    """Runs the `eksid sandbox` in a text on a free port. Yields its URL and what it prints."""
    options = re.search(r"eksid sandbox (--[^`#\n]+)", text)[1].split()
    command = [BIN / "eksid", "sandbox", *options, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment()) as server:
        try:
            printed = ""
            while "AWS_EC2_METADATA_DISABLED" not in printed:
                printed += next(server.stdout)
            yield re.search(r"AWS_ENDPOINT_URL=(\S+)", printed)[1], printed
        finally:
            server.terminate()


def associations(output):
    listing = output.partition("\n")[2]  # the first line answers the request to settle
    return [f"{a['namespace']}/{a['serviceAccount']}" for a in json.loads(listing)["associations"]]


def test_the_readmes_invocation_causes_the_association_that_its_last_step_shows(tmp_path):
    start, prepare, cluster, apply, role, invocation, look = readme.local_steps()
    words = shlex.split(invocation.replace("\\\n", ""))
    name, options = words[3], dict(zip(words[4::2], words[5::2], strict=True))
    assert words[:3] == ["sam", "local", "invoke"]
    assert options["--env-vars"] == "events/env.json"  # which `built_functions` applies
    event = json.loads((ROOT / options["--event"]).read_text())

    with served(start) as (url, _):
        # SAM calls STS itself, so its shell must name the sandbox too.
        prepare = prepare.replace("http://127.0.0.1:4566", url)
        assert shell(prepare + "printenv AWS_ENDPOINT_URL").strip() == url
        shell(prepare + cluster + apply + role)
        assert associations(shell(prepare + look)) == []
        with emulated(name, built_functions(url)[name], tmp_path) as invoke:
            assert invoke(event) is None
        assert associations(shell(prepare + look)) == ["payments/api"]
        history = json.loads(shell(prepare + "eksid history --json"))["history"]
    causes = {(line["cause"], line["caller"]) for line in history if line["rule"]}
    assert causes == {("TagRole", event["detail"]["userIdentity"]["arn"])}


def test_the_deployment_can_be_rehearsed_from_report_to_enforce(tmp_path):
    page = (ROOT / "docs/sandbox.md").read_text().partition("## Rehearse the deployment")[2]
    _, _, cluster, _, role, _, look = readme.local_steps()
    prepare, deploy, apply, status, enforce, selftest = readme.steps()
    apply = apply.replace("eksid init", "eksid init && sed -i s/env=dev/env=prod/ eksid.yaml")
    for name in ("template.yaml", "functions", "layers"):
        (tmp_path / name).symlink_to(ROOT / name)

    with served(page) as (_, variables):
        variables += re.search(r"(?m)^bucket=\S+", prepare)[0] + "\n"

        def follow(script, code=0):
            script = re.sub(r"(?m)^eksid (apply|selftest) .*", r"\g<0> --yes", script)
            script = (variables + script).replace("--cluster dev", "--cluster prod")
            return shell(script, tmp_path, [code])

        follow(cluster + role + prepare[prepare.index("bucket=") :] + deploy + apply)
        assert associations(follow(look)) == []
        assert "2 grants: 2 blocked." in follow(status, code=3)
        follow(enforce)
        assert associations(follow(look)) == ["payments/api"]
        assert "2 grants: 2 active." in follow(status)
        assert "The selftest passed." in follow(selftest)
