"""eksid beside Terraform, on one sandbox with 100 ms added to each EKS and IAM call."""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.fleet import running, say_table
from tests.external.terraform.support import initialise, terraform
from tests.support.fleet import POLICY

CLUSTERS, ROLES, LATENCY_MS = 4, 50, 100

CONFIGURATION = """
variable "clusters" { type = number }
variable "extra" { type = bool }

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
  for_each        = toset(var.extra ? local.clusters : [])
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
""" % {"roles": ROLES, "policy": POLICY.format("View")}  # noqa: UP031 (HCL is full of braces)


def ours(fleet):
    sandbox, timed = fleet.sandbox, fleet.measure_events_of
    for index in range(CLUSTERS):
        fleet.cluster(f"ours-{index}", team="eksid")
    for index in range(ROLES):
        fleet.tag(f"r{index}", clusters="team=eksid", pod_identity=f"apps/r{index}", access="view")
    fleet.settle()
    sandbox.aws.latency_ms = LATENCY_MS
    first = fleet.measure(lambda: sandbox.fire("RoutineSweep"))
    routine = fleet.measure(lambda: sandbox.fire("RoutineSweep"))
    deep = fleet.measure(lambda: sandbox.fire("DeepSweep"))
    one_more = timed(lambda: fleet.tag("r0", pod_identity="apps/r0 apps/extra"))
    assert [fleet.count(f"ours-{index}") for index in range(CLUSTERS)] == [ROLES + 1] * CLUSTERS
    fleet.tag("r0", pod_identity="apps/r0")
    fleet.settle()
    fifth = timed(lambda: fleet.cluster(f"ours-{CLUSTERS}", team="eksid"))
    assert (fifth.writes, first.writes + routine.writes + deep.writes) == (3 * ROLES, 0)
    return one_more, fifth, routine, first, deep


def theirs(fleet, folder):
    sandbox = fleet.sandbox
    # eksid neither hears of Terraform's work nor takes processor time from it.
    sandbox.drop_events, sandbox.aws.latency_ms = 1.0, 0
    fleet.meter.counts = lambda call: ":user/" in call.caller
    for index in range(CLUSTERS + 1):
        fleet.cluster(f"tf-{index}")
    initialise(folder, CONFIGURATION)

    def apply(clusters=CLUSTERS, extra=False):
        usage = fleet.meter.restart()
        variables = (f"-var=clusters={clusters}", f"-var=extra={str(extra).lower()}")
        terraform(folder, "apply", "-auto-approve", *variables, endpoint=sandbox.url)
        if not usage.writes:
            usage.last_call = time.perf_counter()  # its answer is the end of the run
        fleet.meter.restart()
        return usage

    apply()
    sandbox.aws.latency_ms = LATENCY_MS
    unchanged, one_more = apply(), apply(extra=True)
    sandbox.aws.latency_ms = 0
    apply()
    sandbox.aws.latency_ms = LATENCY_MS
    fifth = apply(clusters=CLUSTERS + 1)
    assert (one_more.writes, fifth.writes) == (CLUSTERS, 3 * ROLES)
    return one_more, fifth, unchanged, unchanged, unchanged


def main():
    with running() as fleet, TemporaryDirectory() as folder:
        for index in range(ROLES):
            fleet.role(f"r{index}")
        results = zip(ours(fleet), theirs(fleet, Path(folder)), strict=True)
    names = (
        "One more association on each cluster",
        "A fifth cluster",
        "Routine sweep",
        "Routine sweep, the first after a change",
        "Deep sweep",
    )
    say_table(
        ("Work", "Terraform's EKS calls", "Seconds", "eksid's EKS calls", "Seconds", "Faster by"),
        [
            (
                name,
                *(other.of("eks"), f"{other.seconds:.1f}", own.of("eks"), f"{own.seconds:.1f}"),
                f"{other.seconds / own.seconds:.0f} times",
            )
            for name, (own, other) in zip(names, results, strict=True)
        ],
    )


if __name__ == "__main__":
    main()
