"""Records the release that is checked out. README.md says when and how to run it."""

import json
import shutil
import subprocess
import time
from datetime import UTC, datetime, timedelta

import time_machine
import yaml

from eksid.sandbox import ACCOUNT, ORGANIZATION, REGION
from eksid_core import __version__
from tests.releases import interfaces, internals, kubernetes
from tests.releases.comparing import leaves
from tests.releases.installation import (
    HERE,
    MEMBER,
    Installation,
    Release,
    body_of,
    deploy,
    digests_in,
    intercepting,
    is_write,
    restored,
    scan,
    seeded,
    type_of,
)
from tests.support.fleet import OPEN_GUARDRAIL, arn, trusting
from tests.support.keys import key, public

# time-machine rounds any finer fraction of a second, and a replayed role would then seem older.
START = datetime(2026, 1, 4, 8, 0, 0, 500_000, UTC)
PARAMETERS = {
    "Regions": REGION,
    "OrganizationId": ORGANIZATION,
    "ManageTrustPolicies": "true",
    "ManageNodePolicies": "true",
    "AttachablePolicies": "arn:aws:iam::*:policy/nodes/*",
    "SelfManagedClusters": "true",
    "ManageRbac": "true",
    "RemoveForeignAccess": "true",
}
SOURCE = (
    *("README.md", "pyproject.toml", "uv.lock", "template.yaml"),
    *("functions", "layers", "scripts", "src", "stacks"),
)
EC2 = trusting("ec2.amazonaws.com", ["sts:AssumeRole"])
READ_S3 = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}],
}

GUARDRAIL = OPEN_GUARDRAIL | {"namespaces": ["pay*"], "irsa": True, "editTrust": True}
FILES = {
    "guardrails": {"accounts": "all", "guardrails": [GUARDRAIL]},
    "members": {
        "accounts": [MEMBER],
        "mappings": [{"name": "late", "role": "late", "clusters": "all", "access": ["view"]}],
    },
    "retired": {"guardrails": [GUARDRAIL | {"roles": ["retired/*"]}]},
    "extra": {
        "mappings": [
            {"name": "extra", "role": "reports", "clusters": "dev", "access": ["view"]},
            {"name": "rival", "role": "ci", "clusters": "prod", "podIdentity": ["pay/api"]},
        ]
    },
    # These three are the set `teams`.
    "data": yaml.safe_load("""
        guardrails:
          - {name: brief, roles: ["brief/*"], clusters: dev, clusterAccess: [view], maxDuration: 8h}
        mappings:
          - {name: analyst, role: analyst, clusters: dev, access: [view]}
          - {name: phoenix, role: phoenix, clusters: dev, access: [view]}
          - {name: leaked, role: leaked, clusters: dev, access: [edit@pay]}
    """),
    "strict": yaml.safe_load("""
        clusterSettings:
          - {clusters: strict, foreignAccess: remove, allowForeign: [role/break-glass]}
    """),
    "edge": yaml.safe_load("""
        clusterSettings: [{clusters: edge, oidcProvider: true}]
        mappings: [{name: nodes, role: edge-nodes, clusters: edge, type: EC2_LINUX}]
    """),
    "platform": yaml.safe_load(f"""
        accessPolicies:
          mesh:
            rules: [{{apiGroups: [istio.io], resources: ["*"], verbs: [get]}}]
          reader: {{clusterRole: view}}
        selfManagedClusters:
          - {{name: lab, tags: {{env: lab}}, publicKeys: [{json.dumps(public(key("P-256")))}]}}
        clusterSettings:
          - clusters: env=prod
            oidcProvider: true
            podIdentityAgent: true
            nodePolicies:
              - {{policy: "arn:aws:iam::{{account}}:policy/nodes/dns", nodeGroups: ["main*"]}}
              - {{policy: "arn:aws:iam::{{account}}:policy/nodes/dns", nodeRoles: [karpenter]}}
          - {{clusters: dev, enableAccessEntries: true}}
        mappings:
          - name: ci
            role: ci
            clusters: env=prod region:{REGION} account:{ACCOUNT}
            access: [edit@pay, mesh@pay]
            groups: [deployer]
            username: "ci:{{{{SessionName}}}}"
          - name: reports
            role: {arn("reports")}
            clusters: prod
            podIdentity:
              - namespace: bi
                serviceAccount: reports
                targetRoleArn: {arn("warehouse", account="444455556666")}
                disableSessionTags: true
                policy: {json.dumps(READ_S3)}
          - {{name: backups, role: backups, clusters: env=lab env=prod, irsa: [velero/velero]}}
          - {{name: nodes, role: karpenter, clusters: prod, type: EC2_LINUX}}
          - {{name: devs, iamGroup: devs, clusters: dev, access: [view], username: "dev:{{user}}"}}
          - {{name: oncall, permissionSet: OnCall, clusters: dev, access: [view]}}
          - {{name: audit, role: "{arn("auditor", account="444455556666")}", clusters: dev,
             access: [view]}}
          - {{name: visit, user: visitor, clusters: dev, access: [view],
             expires: "2026-01-05T12:00Z"}}
          - {{name: reborn, role: reborn, clusters: dev, access: [view]}}
          - {{name: manual, role: manual, clusters: dev, groups: [readers]}}
    """),
}

# Each gets --json. Those that change something come last.
COMMANDS = [
    "status",
    "history --limit 1000",
    "who",
    "who --at {yesterday}",
    "review",
    "diff prod dev",
    "grant --list",
    "revoke --list",
    "files",
    "files history",
    "files history edge",
    "files show platform",
    "rbac",
    "issuer lab --service-account velero/velero",
    "explain api",
    "explain backups",
    "explain --cluster prod --service-account pay/api",
    "explain analyst",
    "explain leaked",
    "explain typo",
    "doctor",
    "validate platform.yaml guardrails.yaml members.yaml",
    "validate --tag eksid/clusters=all --tag eksid/access=veiw",
    "role --list",
    "import --live --cluster dev",
    "plan extra.yaml",
    "plan data.yaml --set teams --prune",
    "plan --role newcomer --tag eksid/clusters=dev --tag eksid/access=view",
    "grant --role ci --clusters dev --access view --for 1h --reason Drill --dry-run",
    "apply extra.yaml --yes",
    "files delete extra --yes",
    "rollback --yes",
    "files delete extra --yes",
    "grant --end {grant} --yes",
    "revoke role/analyst --reason Drill --yes",
    "reinstate role/analyst --yes",
    "approve {hold}",
    "adopt --principal manual --yes",
    "release --principal manual --yes",
    "wait --cluster prod --role api",
    "sync",
]


class Recorder:
    """Sandbox middleware that keeps the writes to AWS, and what passes through table and queue."""

    def __init__(self, sandbox):
        self.sandbox = sandbox
        self.calls, self.items, self.messages, self.leases = [], [], [], {}

    def __call__(self, call, proceed):
        if is_write(call.action):
            return self.write(call, proceed)
        response = proceed()
        if call.action == "sqs:SendMessageBatch":
            self.messages += [each["MessageBody"] for each in call.params["Entries"]]
        elif call.action == "dynamodb:PutItem":
            self.items.append(call.params["Item"])
        elif call.action == "dynamodb:BatchWriteItem":
            (requests,) = call.params["RequestItems"].values()
            self.items += [each["PutRequest"]["Item"] for each in requests if "PutRequest" in each]
        elif call.action == "dynamodb:UpdateItem":
            lease = json.loads(response.data).get("Attributes")
            if lease and lease["ends"]["N"] != "0":
                self.leases[lease["pk"]["S"]] = lease
        return response

    def write(self, call, proceed):
        with self.sandbox.aws.lock, seeded(self.sandbox, len(self.calls)):
            response = proceed()
            if response.status_code < 300:
                params = {k: v for k, v in call.params.items() if k != "clientRequestToken"}
                if "Body" in params:
                    params["Body"] = params["Body"].decode()
                about = ("account", "region", "service", "operation")
                about = {name: getattr(call, name) for name in about}
                self.calls.append({"time": time.time(), **about, "params": params})
        return response


def varied(candidates, parts, known=()):
    """Those that are the first to fill some field, or to give it a new kind of value."""
    named = ("kind", "state", "status", "action", "look", "job", "type")

    def traits(each):
        group, body = parts(each)
        return {
            (group, path, value if path.rpartition(".")[2] in named else bool(value))
            for path, value in leaves(body)
        }

    seen = {trait for each in known for trait in traits(each)}
    for each in candidates:
        if traits(each) - seen:
            seen |= traits(each)
            yield each


def by_hand(hub, cluster, principal):
    hub.eks().create_access_entry(clusterName=cluster, principalArn=principal)


def open_holds(hub, run, later):
    """Opens a hold of each kind but the last administrator's. Its files are a set."""
    hub.cluster("bulk", env="bulk")
    hub.cluster("edge")
    hub.cluster("strict")
    accounts = " ".join(f"pay/job-{number}" for number in range(11))
    hub.role("jobs", clusters="env=bulk", pod_identity=accounts)
    for name in ("teams/data/analyst", "phoenix", "edge-nodes", "leaked"):
        hub.role(name, EC2)
    for name in ("outsider", "break-glass"):
        by_hand(hub, "strict", hub.role(name, EC2))
    later()
    run("apply", "data.yaml", "edge.yaml", "strict.yaml", "--set", "teams", "--yes")
    by_hand(hub, "strict", hub.role("intruder", EC2))  # newer than the setting, so it is removed

    provider = arn(hub.issuer("edge").removeprefix("https://"), "oidc-provider")
    statement = {
        "Effect": "Allow",
        "Principal": {"Federated": provider},
        "Action": "sts:AssumeRoleWithWebIdentity",
    }
    hub.role("legacy", json.dumps({"Version": "2012-10-17", "Statement": [statement]}))
    hub.node_group("edge", "main", "edge-nodes")
    hub.retag("bulk", env="moved")
    hub.iam.delete_role(RoleName="phoenix")
    later()
    hub.role("phoenix", EC2)
    later()
    run("apply", "data.yaml", "strict.yaml", "--set", "teams", "--prune", "--yes")


def freeze_revoke_and_grant(hub, run, later):
    hub.cluster("iced")
    hub.role("skater", clusters="iced", access="view")
    hub.role("cleared", clusters="dev", access="view")
    hub.tag("leaked", clusters="dev iced", access="view", pod_identity="pay/leaked")
    hub.role("responder", EC2)
    by_hand(hub, "dev", hub.iam.create_user(UserName="leaver")["User"]["Arn"])
    later()
    hub.retag("iced", **{"eksid/ignore": "true"})
    later()
    hub.untag("skater", "access", "clusters")  # the freeze keeps its entry
    later()

    run("revoke", "leaked", "--reason", "Leaked", "--yes")
    run("revoke", "user/leaver", "--foreign", "--reason", "Left", "--yes")
    run("revoke", "cleared", "--reason", "Suspected", "--yes")
    run("reinstate", "cleared", "--yes")

    common = ("--clusters", "dev", "--for", "8h", "--reason", "Outage", "--yes", "--json")
    ended = run("grant", "--user", "visitor", "--access", "edit@pay", *common).json["id"]
    run("grant", "--end", ended, "--yes")
    run("grant", "--role", "responder", "--access", "view", "edit@pay", *common)
    run("grant", "--permission-set", "OnCall", "--access", "edit@pay", *common)


def use_every_feature(installation, endpoint):
    """Leaves every type of item in the table, and every kind of resource in AWS."""
    hub, member, clock = installation.hub, installation.member, installation.clock

    def later():
        hub.settle()
        clock.shift(61)

    def run(*arguments):
        ran = installation.run(arguments)
        assert ran.code == 0, ran
        later()
        return ran

    hub.sweep()
    hub.cluster("prod", env="prod")
    hub.sandbox.aws.set_endpoint(ACCOUNT, REGION, "prod", *endpoint)
    # So many tags make the cluster's item large enough to be compressed.
    padding = {f"note-{number}".ljust(120, "-"): "x" * 250 for number in range(44)}
    hub.cluster("dev", mode="CONFIG_MAP", env="dev")
    hub.cluster("ops", env="ops")
    hub.cluster("old", env="old")
    hub.retag("ops", **padding)
    hub.cluster("frozen", **{"eksid/ignore": "true"})
    member.cluster("shop", env="shop")
    hub.iam.create_policy(PolicyName="dns", Path="/nodes/", PolicyDocument=json.dumps(READ_S3))
    for name in ("ci", "reports", "backups", "karpenter", "workers", "reborn", "manual"):
        hub.role(name, EC2)
    hub.role("aws-reserved/sso.amazonaws.com/AWSReservedSSO_OnCall_0123456789abcdef", EC2)
    hub.eks().create_nodegroup(
        clusterName="prod", nodegroupName="main", nodeRole=arn("workers"), subnets=["subnet-1"]
    )
    hub.iam.create_group(GroupName="devs")
    for name in ("developer", "visitor"):
        hub.iam.create_user(UserName=name)
    hub.iam.add_user_to_group(GroupName="devs", UserName="developer")
    later()
    for name in ("guardrails", "retired", "members", "platform"):
        run("apply", f"{name}.yaml", "--yes")
    run("files", "delete", "retired", "--yes")
    run("rollback", "--yes")
    run("files", "delete", "retired", "--yes")

    hub.role("apps/api", EC2, clusters="env=prod", pod_identity="pay/api", access="edit@pay")
    hub.tag("api", clusters__dev="dev", access__dev="view edit@shop", expires="2027-01-01T00:00Z")
    hub.role("typo", clusters="dev", access="view")
    hub.role("admin", clusters="ops", access="cluster-admin")
    hub.role("brief", clusters="dev", access="view")
    member.role("web", clusters="all", pod_identity="pay/web", access="view")
    later()

    # Someone else's entry, which eksid once owned.
    run("release", "--principal", "manual", "--yes")
    run("adopt", "--principal", "manual", "--yes")
    run("release", "--principal", "manual", "--yes")
    hub.tag("typo", access="veiw")
    hub.untag("admin", "access", "clusters")  # held, as the cluster's last administrator
    hub.iam.delete_role(RoleName="reborn")
    hub.iam.delete_role(RoleName="brief")
    later()
    hub.role("reborn", EC2)
    later()
    run("approve", hub.row(principal=arn("reborn"), state="held")["hold"])

    # From here on, invalid tags alone have kept typo's entry for more than a day.
    clock.shift(25 * 3600)
    with internals.large_fleet():
        hub.sweep(deep=True)
    open_holds(hub, run, later)
    freeze_revoke_and_grant(hub, run, later)

    # Passing trouble: a refusal, a cluster that cannot be read, an account that cannot be listed.
    with hub.failing("eks:CreateAccessEntry", "InvalidParameterException", 400):
        hub.role("refused", clusters="dev", access="view")
        later()
    with hub.failing("eks:DescribeCluster"), hub.failing("eks:ListClusters"):
        hub.sweep()
    hub.retag("ops", env="operations")
    hub.tag("refused", expires=datetime.fromtimestamp(time.time() + 50, UTC).isoformat()[:19] + "Z")
    hub.settle()
    hub.sandbox.fire("ExpirySweep")
    later()
    hub.sandbox.fire("ExpirySweep")
    later()
    hub.sweep(deep=True)
    hub.sweep()  # leaves digests

    # A deleted cluster's tombstone stays until the job has finished.
    def deletes_a_cluster(call):
        (requests,) = call.params["RequestItems"].values()
        keys = [each["DeleteRequest"]["Key"] for each in requests if "DeleteRequest" in each]
        return "cluster" in map(type_of, keys)

    with hub.failing("dynamodb:BatchWriteItem", when=deletes_a_cluster):
        hub.eks().delete_cluster(name="old")
        for _ in range(2):  # the first look only finds it missing
            hub.sandbox.run_ready()
            clock.shift(61)
            hub.sandbox.skip(61)

    # A sweep that runs out of time leaves a cursor, and its notes of work are still to be done.
    def short_pages(call, proceed):
        if call.action == "iam:GetAccountAuthorizationDetails":
            call.params["MaxItems"] = 3
        return proceed()

    with internals.out_of_time(), intercepting(hub.sandbox, short_pages):
        hub.sandbox.invoke("Sweep", {"sweep": "routine"})


def record_installation(fleet, release):
    sandbox, objects, recorder = fleet.sandbox, {}, Recorder(fleet.sandbox)
    with (
        time_machine.travel(START, tick=False) as clock,
        kubernetes.serving(objects, fleet.folder) as endpoint,
        internals.small_chunks(),
    ):
        member = deploy(fleet, release, PARAMETERS)
        with intercepting(sandbox, recorder):
            use_every_feature(Installation(release, fleet, member, clock, objects), endpoint)
        about = {"time": time.time(), "parameters": PARAMETERS, "kubernetes": objects}
    assert (sandbox.failures, sandbox.denied, sandbox.dead_letters()) == ([], [], [])

    def readable(items):
        return [each for each in items if "S" in each.get("body", ())]

    table = scan(sandbox)
    passing = varied(
        readable(recorder.items), lambda item: (type_of(item), body_of(item)), readable(table)
    )
    release.write("installation.json", about)
    release.write("aws.jsonl", recorder.calls)
    release.write("table.jsonl", table)
    release.write("passing.jsonl", [*passing, recorder.leases[f"leases#{ACCOUNT}#{REGION}#prod"]])

    # The first of each type is one whose effect the tests can see.
    messages = [json.loads(body) for body in recorder.messages]
    (members,) = (
        each["cause"]["event_id"]
        for each in messages
        if (each["job"], each.get("account")) == ("apply", MEMBER)
        and "members" in each["cause"]["what"]
    )
    firsts = [
        next(each for each in reversed(messages) if wanted.items() <= each.items())
        for wanted in (
            {"job": "cluster", "cluster": {"account": ACCOUNT, "region": REGION, "name": "prod"}},
            {"job": "principal", "principal": "role/typo"},
            {"job": "expire"},
            {"job": "apply", "account": MEMBER, "apply": members},
            {"job": "sweep", "region": None},
        )
    ]
    release.write("queue.jsonl", varied(firsts + messages, lambda each: (each["job"], each)))


def record_commands(fleet, release):
    fleet.sandbox.reset()
    with restored(fleet, release) as installation:
        names = {
            "hold": fleet.row(principal=arn("admin"), state="held")["hold"],
            "grant": fleet.rows(principal=arn("responder"))[0]["source"].removeprefix("grant/"),
            "yesterday": f"{START + timedelta(hours=12):%Y-%m-%dT%H:%MZ}",
        }
        results = []
        for command in COMMANDS:
            arguments = [*command.format(**names).split(), "--json"]
            ran = installation.run(arguments)
            assert ran.out, (command, ran)
            results.append({"arguments": arguments, "code": ran.code, "output": ran.json})
    release.write("commands.jsonl", results)
    release.write("events.jsonl", fleet.sandbox.published)


def test_record(fleet):
    root = interfaces.ROOT
    release = Release(HERE / __version__)
    release.folder.mkdir()  # refuses to record a release twice
    for folder in ("files", "stacks"):
        (release.folder / folder).mkdir()
    shutil.copy(root / "stacks/spoke.yaml", release.folder / "stacks")
    shutil.copy(root / "docs/eksid.schema.json", release.folder)
    source = subprocess.check_output(["git", "ls-files", *SOURCE], cwd=root, text=True).splitlines()
    subprocess.run(["tar", "-cJf", release.folder / "source.tar.xz", *source], cwd=root, check=True)
    for name, fields in FILES.items():
        shutil.copy(fleet.file(name, **fields), release.folder / "files")
    release.write("interfaces.json", interfaces.describe(fleet.sandbox))
    record_installation(fleet, release)
    record_commands(fleet, release)
    table = release.items()
    # Only 0.1.0 stored pointers. An apply is part of a revision, and a digest of a lease.
    assert {*map(type_of, table)} == {*internals.SHAPES, "lease"} - {"file", "apply", "digest"}
    assert digests_in(table)
    held = [row for row in release.output("status")["grants"] if row["state"] == "held"]
    assert len({row["hold"] for row in held}) == 6
    assert "GONE" in [body_of(each)["status"] for each in table if type_of(each) == "cluster"]
