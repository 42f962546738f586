"""`eksid pods` on a cluster with 10,000 pods, in a process of its own."""

import json
import os
import tempfile
from pathlib import Path

from benchmarks import process
from benchmarks.fleet import running, say_table
from tests.support import pods as kube
from tests.support.fleet import mapping

WORKLOADS, REPLICAS, NODES = 500, 20, 200


def main():
    subjects = [f"team{index // 10}/app{index}" for index in range(WORKLOADS)]
    with (
        running(background=False) as fleet,
        kube.api_server(page=500) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        fleet.cluster("prod")
        fleet.role("app")
        fleet.store("apps", mappings=[mapping("app", podIdentity=subjects)])
        fleet.settle()
        fleet.sandbox.aws.set_endpoint(fleet.account, fleet.sandbox.region, "prod", server.url, "")
        pods = [_pod(index, subjects[index // REPLICAS]) for index in range(WORKLOADS * REPLICAS)]
        server.objects["pods"] = pods + [kube.agent(f"n{index}") for index in range(NODES)]
        server.objects["serviceaccounts"] = [kube.service_account(each) for each in subjects]
        os.environ["KUBECONFIG"] = kube.write_kubeconfig(Path(folder, "kube"), {"c": server.url})
        rows = [_measure(server, command) for command in ("pods", "pods --json")]
    print(f"{len(pods):,} pods of {len(json.dumps(pods[1])) / 1000:.0f} KB each.\n")
    say_table(("Command", "Kubernetes calls", "CPU seconds", "Memory"), rows)


def _pod(index, subject):
    """Returns a pod with three containers and the API server's notes. One in 100 is unwired."""
    env = {f"SETTING_{number}": "x" * 30 for number in range(20)}
    env |= kube.POD_IDENTITY if index % 100 else {}
    mounts = [{"name": f"volume-{number}", "mountPath": f"/etc/{number}"} for number in range(4)]
    first, *others = (kube.container(env, name, volumeMounts=mounts) for name in ("i", "a", "b"))
    fields = {f'k:{{"name":"{name}"}}': {".": {}, "f:name": {}, "f:value": {}} for name in env}
    return kube.pod(
        f"pod-{index}",
        subject=subject,
        metadata={"managedFields": [{"fieldsV1": {"f:env": fields}}] * 4},
        initContainers=[first],
        containers=others,
        nodeName=f"n{index % NODES}",
    )


def _measure(server, command):
    server.requests.clear()
    ran = process.command(command.split())
    assert ran.code == 3, ran.err
    totals = b"9900 ok, 100 not-injected" in ran.out
    assert totals or ran.out.count(b'"not-injected"') == 100, ran.out[-600:]
    return f"`{command}`", len(server.requests), f"{ran.cpu:.1f}", f"{ran.megabytes} MB"


if __name__ == "__main__":
    main()
