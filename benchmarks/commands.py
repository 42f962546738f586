"""Times every command and its Python method, on two fleets of which one is ten times the other.

Each runs in a process of its own, so its CPU time and memory leave out the sandbox's.
"""

import argparse
import json
import os
import shlex
import sys
import time
from collections.abc import Callable
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import process
from benchmarks.fleet import running, say_table
from eksid.api import Installation
from tests.support import keys
from tests.support import pods as kube
from tests.support.fleet import arn, mapping, write_file

LATENCY_MS = 100
COLUMNS = ("EKS and IAM calls", "Read units", "Seconds", "CPU seconds", "MB")
IMPORTS = """
from eksid.api import Installation, importing, offline, presets
eksid = Installation()
"""


@dataclass(frozen=True)
class Case:
    command: str
    method: str | None  # a Python statement, if the API can do the same
    prepare: Callable = lambda fleet: None  # before each run
    exits: int = 0
    undo: Callable = lambda fleet: None


def _edit(fleet):
    """Writes one.yaml, with one mapping on one cluster, to differ from the applied one."""
    asks = [f"extra/app-{time.monotonic_ns()}"]
    mappings = [mapping("extra", clusters="name:c0", podIdentity=asks)]
    write_file(Path(), "one", mappings=mappings)
    return mappings


def _store(fleet):
    fleet.store("one", mappings=_edit(fleet))


def _revoke(fleet):
    Installation().revoke(Installation().plan_revocation("r1", reason="test"))


def _reinstate(fleet):
    Installation().reinstate(Installation().plan_reinstatement("r1"))


def _release(fleet):
    Installation().release(Installation().plan_release(cluster="c0", principal="r1"))


def _adopt(fleet):
    Installation().adopt(Installation().plan_adoption(cluster="c0", principal="r1"))


def _hold(fleet):
    """Takes away a cluster's last administrator, and puts the id of that hold in $HOLD."""
    for access in ("cluster-admin", "view"):
        fleet.store("admin", mappings=[mapping("extra", clusters="name:c1", access=[access])])
        fleet.settle()
    (os.environ["HOLD"],) = {row.hold for row in Installation().status().grants if row.hold}


def _grant(fleet):
    """Makes a temporary grant, and puts its id in $GRANT."""
    asked = {"role": "r1", "clusters": "name:c0", "access": "view", "duration": "1h"}
    Installation().grant(Installation().plan_grant(**asked, reason="to end"))
    in_force = Installation().temporary_grants().grants
    (os.environ["GRANT"],) = (each.id for each in in_force if each.reason == "to end")


def _save_plan(fleet):
    _edit(fleet)
    Installation().save_plan(Installation().plan("one.yaml"), "one.plan")


def _remove_starter(fleet):
    Path("eksid.yaml").unlink(missing_ok=True)


GRANT = "role='r1', clusters='name:c0', pod_identity='extra/hour', duration='1h', reason='test'"
CASES = (
    Case("demo", None),
    Case("sandbox --port 0", None),
    Case("init", "offline.init()", _remove_starter),
    Case("validate fleet.yaml", "offline.validate(['fleet.yaml'])"),
    Case("role ebs-csi --clusters all", "presets.role('ebs-csi', presets.Choices(clusters='all'))"),
    Case("files", "eksid.files()"),
    Case("files show fleet", "eksid.file('fleet')"),
    Case("files history", "eksid.file_history()"),
    Case("status", "eksid.status()"),
    Case("status --cluster c0", "eksid.status(cluster='c0')"),
    Case("explain r1", "eksid.explain('r1')"),
    Case("explain --cluster c0", "eksid.explain(cluster='c0')"),
    Case("pods --cluster c0", "eksid.pods(cluster='c0')"),
    Case("pods --cluster c0 --restart --yes", "eksid.restart(eksid.plan_restart(cluster='c0'))"),
    Case("who", "eksid.who()"),
    Case("who --principal r1", "eksid.who(principal='r1')"),
    Case("who --namespace t1", "eksid.who(namespace='t1')"),
    Case("who --cluster c0", "eksid.who(cluster='c0')"),
    Case("who --at 0m", "eksid.who_at('0m')"),
    Case("review", "eksid.review()"),
    Case("review --cluster c0 --html", None),
    Case("history", "eksid.history(limit=200)"),
    Case("diff c0 c1", "eksid.diff('c0', 'c1')"),
    Case("doctor", "eksid.doctor()"),
    Case("import --live", "importing.import_live()"),
    Case(
        "import auth.yaml --cluster c0", "importing.import_file('auth.yaml', cluster='c0')", exits=3
    ),
    Case(
        "import auth.yaml --check --cluster c0",
        "eksid.check_aws_auth('auth.yaml', cluster='c0')",
        exits=3,
    ),
    Case("rbac", "eksid.rbac()"),
    Case("issuer lab", "eksid.issuer('lab')"),
    Case("wait --cluster c0 --role r1", "eksid.wait(cluster='c0', principal='r1')"),
    Case("sync", "eksid.sync()"),
    Case("adopt --dry-run", "eksid.plan_adoption(dry_run=True)"),
    Case(
        "adopt --cluster c0 --principal r1 --yes",
        "eksid.adopt(eksid.plan_adoption(cluster='c0', principal='r1'))",
        _release,
    ),
    Case(
        "release --cluster c0 --principal r1 --yes",
        "eksid.release(eksid.plan_release(cluster='c0', principal='r1'))",
        undo=_adopt,
    ),
    Case("plan one.yaml", "eksid.plan('one.yaml')", _edit, exits=3),
    Case(
        "plan one.yaml --out one.plan",
        "eksid.save_plan(eksid.plan('one.yaml'), 'one.plan')",
        _edit,
        exits=3,
    ),
    Case("apply --plan one.plan --yes", "eksid.apply(eksid.load_plan('one.plan'))", _save_plan),
    Case("apply one.yaml --yes", "eksid.apply(eksid.plan('one.yaml'))", _edit),
    Case("rollback --yes", "eksid.apply(eksid.plan_rollback())", _store),
    Case("files delete one --yes", "eksid.delete(eksid.plan_delete('one'))", _store),
    Case(
        "grant --role r1 --clusters name:c0 --pod-identity extra/hour --for 1h --reason test --yes",
        f"eksid.grant(eksid.plan_grant({GRANT}))",
    ),
    Case("grant --list", "eksid.temporary_grants()"),
    Case("grant --end $GRANT --yes", "eksid.end_grant(eksid.temporary_grant('$GRANT').id)", _grant),
    Case("revoke --list", "eksid.revocations()"),
    Case(
        "revoke r1 --reason test --yes",
        "eksid.revoke(eksid.plan_revocation('r1', reason='test'))",
        undo=_reinstate,
    ),
    Case("reinstate r1 --yes", "eksid.reinstate(eksid.plan_reinstatement('r1'))", _revoke),
    Case("approve $HOLD", "eksid.approve('$HOLD')", _hold),
    Case("selftest --cluster c0 --yes", "eksid.selftest(eksid.plan_selftest('c0'))"),
)


@contextmanager
def _fleet(clusters, roles):
    """Yields a fleet in which each role has an association and an entry on every cluster."""
    with (
        running(parameters={"SelfManagedClusters": "true"}) as fleet,
        kube.api_server() as server,
        TemporaryDirectory() as folder,
        chdir(folder),
    ):
        asks = {f"r{index}": f"t{index // 10}" for index in range(roles)}
        mappings = [
            mapping(role, podIdentity=[f"{team}/{role}"], access=[f"edit@{team}"])
            for role, team in asks.items()
        ]
        settings = [{"clusters": "all", "podIdentityAgent": True}]
        write_file(Path(), "fleet", mappings=mappings, clusterSettings=settings)
        rows = [{"rolearn": arn(role), "groups": ["old"]} for role in asks]
        config_map = {"kind": "ConfigMap", "metadata": {"name": "aws-auth"}}
        Path("auth.yaml").write_text(
            json.dumps({**config_map, "data": {"mapRoles": json.dumps(rows)}})
        )
        with fleet.events_lost():
            for role in (*asks, "extra"):
                fleet.role(role)
        fleet.store("fleet", mappings=mappings, clusterSettings=settings)
        key = keys.public(keys.key())
        fleet.store("lab", selfManagedClusters=[{"name": "lab", "publicKeys": [key]}])
        fleet.settle()
        for index in range(clusters):
            fleet.cluster(f"c{index}")
        fleet.settle()
        fleet.sweep()
        assert fleet.count("c1") == roles

        subjects = [f"{team}/{role}" for role, team in asks.items()]
        pods = [kube.pod(f"pod-{n}", kube.POD_IDENTITY, each) for n, each in enumerate(subjects)]
        server.objects["pods"] = [*pods, kube.agent()]
        server.objects["serviceaccounts"] = [kube.service_account(each) for each in subjects]
        fleet.sandbox.aws.set_endpoint(fleet.account, fleet.sandbox.region, "c0", server.url, "")
        os.environ["KUBECONFIG"] = kube.write_kubeconfig(Path("kube").resolve(), {"c": server.url})
        fleet.meter.counts = lambda call: ":role/" not in call.caller
        yield fleet


def _measure(fleet, case, *, in_python):
    """Returns a figure for each of COLUMNS. The calls are the client's, and not the stack's."""
    case.prepare(fleet)
    fleet.settle()
    text = os.path.expandvars(case.method if in_python else case.command)
    fleet.sandbox.aws.latency_ms, usage = LATENCY_MS, fleet.meter.restart()
    if in_python:
        ran = process.statement(IMPORTS, text)
    else:
        ran = process.command(shlex.split(text), serves=text.startswith("sandbox"))
    fleet.sandbox.aws.latency_ms, _ = 0, fleet.meter.restart()
    assert ran.code == (0 if in_python else case.exits), (text, ran.out[-2000:], ran.err)
    case.undo(fleet)
    counts = f"{usage.of('eks', 'iam'):,}", f"{usage.read_units:,}"
    return *counts, f"{ran.seconds:.1f}", f"{ran.cpu:.1f}", str(ran.megabytes)


def commands(cases, sizes, *, methods=True):
    figures = {case: [] for case in cases}
    for size in sizes:
        with _fleet(*map(int, size.split("x"))) as fleet:
            for case in cases:
                found = _measure(fleet, case, in_python=False)
                if methods:
                    found += (
                        _measure(fleet, case, in_python=True)
                        if case.method
                        else ("",) * len(COLUMNS)
                    )
                print(size, case.command, *found, file=sys.stderr)
                figures[case].append(found)
    print(f"Each cell is for {', then '.join(sizes)} (clusters x roles).\n")
    header = ("Command", *COLUMNS, *(f"Method: {each}" for each in COLUMNS if methods))
    cells = {case: zip(*found, strict=True) for case, found in figures.items()}
    rows = [(f"`{c.command}`", *("/".join(filter(None, e)) for e in cells[c])) for c in cases]
    say_table(header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help="time only the lines that start with these")
    parser.add_argument("--sizes", default="4x50,20x100", help="each as CLUSTERSxROLES")
    parser.add_argument("--no-methods", action="store_true", help="leave out the Python API")
    asked = parser.parse_args()
    chosen = [case for case in CASES if case.command.startswith(tuple(asked.commands or [""]))]
    if not chosen:
        parser.error("No command starts with that.")
    commands(chosen, asked.sizes.split(","), methods=not asked.no_methods)
