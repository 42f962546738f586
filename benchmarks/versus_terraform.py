"""eksid beside Terraform, on one sandbox with 100 ms added to each EKS and IAM call."""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.fleet import running, say_table
from tests.external.terraform.support import initialise, terraform
from tests.support.fleet import POLICY

LATENCY_MS = 100
CHANGE, CLUSTER, CHECK = "One more association on each cluster", "A new cluster", "A full check"
PARALLEL, UNREFRESHED = "-parallelism=100", "-refresh=false"

CONFIGURATION = """
variable "clusters" { type = number }
variable "extras" { type = number }

locals {
  clusters = [for index in range(var.clusters) : "tf-${index}"]
  pairs = {
    for pair in setproduct(local.clusters, range(%(roles)d)) : "${pair[0]}/${pair[1]}" => {
      cluster = pair[0], name = "r${pair[1]}", arn = "arn:aws:iam::123456789012:role/r${pair[1]}"
    }
  }
}

resource "aws_eks_pod_identity_association" "each" {
  for_each        = local.pairs
  cluster_name    = each.value.cluster
  namespace       = "apps"
  service_account = each.value.name
  role_arn        = each.value.arn
}

resource "aws_eks_pod_identity_association" "extra" {
  for_each        = toset(slice(local.clusters, 0, var.extras))
  cluster_name    = each.key
  namespace       = "apps"
  service_account = "extra"
  role_arn        = "arn:aws:iam::123456789012:role/r0"
}

resource "aws_eks_access_entry" "each" {
  for_each      = local.pairs
  cluster_name  = each.value.cluster
  principal_arn = each.value.arn
}

resource "aws_eks_access_policy_association" "each" {
  for_each      = local.pairs
  cluster_name  = each.value.cluster
  principal_arn = aws_eks_access_entry.each[each.key].principal_arn
  policy_arn    = "%(policy)s"
  access_scope { type = "cluster" }
}
"""


def ours(fleet, clusters, roles, runs):
    """Yields the name and usage of each piece of eksid's work."""
    sandbox = fleet.sandbox
    names, new = [f"ours-{index}" for index in range(clusters)], f"ours-{clusters}"
    for name in names:
        fleet.cluster(name, team="eksid")
    for index in range(roles):
        fleet.tag(f"r{index}", clusters="team=eksid", pod_identity=f"apps/r{index}", access="view")
    fleet.settle()

    def sweep(rule):
        usage = fleet.meter.restart()
        sandbox.fire(rule)
        sandbox.run_ready()
        usage.last_call = time.perf_counter()  # its answer is there once it has been recorded
        fleet.meter.restart()
        assert not usage.writes + fleet.measure(lambda: None).writes
        return usage

    for _ in range(runs):
        sandbox.aws.latency_ms = LATENCY_MS
        yield CHECK, sweep("DeepSweep")
        yield "The next routine sweep", sweep("RoutineSweep")
        yield "Later routine sweeps", sweep("RoutineSweep")
        yield CHANGE, fleet.measure(lambda: fleet.tag("r0", pod_identity="apps/r0 apps/extra"))
        assert [fleet.count(name) for name in names] == [roles + 1] * clusters
        fleet.tag("r0", pod_identity="apps/r0")
        fleet.settle()
        usage = fleet.measure_events_of(lambda: fleet.cluster(new, team="eksid"))
        assert usage.writes == 3 * roles
        yield CLUSTER, usage
        sandbox.aws.latency_ms = 0
        fleet.eks(new).delete_cluster(name=new)
        fleet.settle()


def theirs(fleet, folder, clusters, roles, runs):
    """Yields the name and usage of each piece of Terraform's work, and whether it was tuned."""
    sandbox = fleet.sandbox
    # eksid neither hears of Terraform's work nor takes processor time from it.
    sandbox.drop_events = 1.0
    fleet.meter.counts = lambda call: ":user/" in call.caller
    for index in range(clusters + 1):
        fleet.cluster(f"tf-{index}")
    initialise(folder, CONFIGURATION % {"roles": roles, "policy": POLICY.format("View")})

    def run(*command, clusters=clusters, extras=0, writes=None):
        usage = fleet.meter.restart()
        variables = (f"-var=clusters={clusters}", f"-var=extras={extras}")
        terraform(folder, *command, *variables, endpoint=sandbox.url)
        usage.last_call = time.perf_counter()  # a plan's answer is there when it exits
        fleet.meter.restart()
        assert writes in (None, usage.writes)
        return usage

    for tuned in [True] * runs + [False]:
        sandbox.aws.latency_ms = 0
        run("apply", "-auto-approve", PARALLEL, UNREFRESHED)
        sandbox.aws.latency_ms = LATENCY_MS
        plan = ("plan", "-detailed-exitcode", *[PARALLEL] * tuned)
        apply = ("apply", "-auto-approve", *[PARALLEL, UNREFRESHED] * tuned)
        yield CHECK, tuned, run(*plan, writes=0)
        yield CHANGE, tuned, run(*apply, extras=clusters, writes=clusters)
        yield CLUSTER, tuned, run(*apply, extras=clusters, clusters=clusters + 1, writes=3 * roles)


def calls(usages):
    return round(median(usage.of("eks", "iam") for usage in usages))


def seconds(usages):
    return median(usage.seconds for usage in usages)


def spread(usages):
    times = [usage.seconds for usage in usages]
    return f"{min(times):.2f} to {max(times):.2f}"


def sandbox_cpu(usages):
    """Returns the CPU seconds that the sandbox spent on answering calls while the clock ran."""
    return median(usage.sandbox_cpu_at_last_write or usage.sandbox_cpu for usage in usages)


def report(own, tuned, default):
    def cell(usages, digits=1):
        return f"{seconds(usages):.{digits}f} s, {calls(usages):,} calls"

    say_table(
        (
            "Work",
            "Terraform",
            "Tuned Terraform",
            "eksid",
            "Faster than tuned by",
            "Sandbox's share",
        ),
        [
            (
                *(work, cell(default[work]), cell(tuned[work]), cell(own[work], 2)),
                f"{seconds(tuned[work]) / seconds(own[work]):.1f} times",
                f"{sandbox_cpu(own[work]) / seconds(own[work]):.0%}",
            )
            for work in (CHANGE, CLUSTER, CHECK)
        ],
    )
    say_table(
        ("Tool", "Work", "Calls", "Seconds", "The sandbox's CPU seconds"),
        [
            (tool, work, calls(usages), spread(usages), f"{sandbox_cpu(usages):.2f}")
            for tool, results in (("Tuned Terraform", tuned), ("eksid", own))
            for work, usages in results.items()
        ],
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in (("clusters", 4), ("roles", 50), ("runs", 3)):
        parser.add_argument(f"--{name}", type=int, default=default)
    size = vars(parser.parse_args())
    own, tuned, default = (defaultdict(list) for _ in range(3))
    with running() as fleet, TemporaryDirectory() as folder:
        for index in range(size["roles"]):
            fleet.role(f"r{index}")
        for work, usage in ours(fleet, **size):
            own[work].append(usage)
        for work, is_tuned, usage in theirs(fleet, Path(folder), **size):
            (tuned if is_tuned else default)[work].append(usage)
    report(own, tuned, default)


if __name__ == "__main__":
    main()
