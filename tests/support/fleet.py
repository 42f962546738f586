"""An account in the sandbox, as a user works with it: through the AWS APIs and the CLI."""

import json
import re
import shlex
import uuid
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import yaml
from moto.utilities.utils import get_partition

from eksid.api.mappings.reader import read_mappings
from eksid.cli.main import main
from eksid.sandbox import ACCOUNT
from eksid.sandbox.aws import AwsError
from eksid_core.controller import jobs
from eksid_core.model.causes import Cause
from eksid_core.model.settings import Settings
from eksid_core.store.files import Content
from eksid_core.store.partitions import Store
from eksid_core.store.table import Table

POLICY = "arn:aws:eks::aws:cluster-access-policy/AmazonEKS{}Policy"
READS = ("Describe", "List", "Get")
# Once a job's patience has run out, each delivery repeats the one before.
FEW_TRIES = jobs.PATIENCE + 3

OPEN_GUARDRAIL = {
    "name": "open",
    "roles": ["*"],
    "clusters": "all",
    "namespaces": ["*"],
    "podIdentity": True,
    "access": ["view", "edit"],
    "clusterAccess": ["view", "cluster-admin"],
    "groups": ["*"],
}


def trusting(service="pods.eks.amazonaws.com", actions=("sts:AssumeRole", "sts:TagSession")):
    statement = {"Effect": "Allow", "Principal": {"Service": service}, "Action": list(actions)}
    return json.dumps({"Version": "2012-10-17", "Statement": [statement]})


def arn(name, kind="role", account=ACCOUNT):
    return f"arn:aws:iam::{account}:{kind}/{name}"


def in_minutes(minutes):
    return (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat(timespec="seconds")


def eksid_tags(tags):
    """pod_identity="x" is eksid/pod-identity; access__prod="x" is eksid/access/prod."""
    return [
        {"Key": "eksid/" + key.replace("__", "/").replace("_", "-"), "Value": value}
        for key, value in tags.items()
    ]


def write_file(folder, name, **fields):
    path = folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump({"version": 1, "name": name, **fields}))
    return path


def mapping(role, **fields):
    return {"name": role, "role": role, "clusters": "all", **fields}


@dataclass
class Ran:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Fleet:
    """Methods that change something do not settle, unless they say so."""

    def __init__(self, sandbox, folder, capsys, account=ACCOUNT):
        self.sandbox = sandbox
        self.folder = folder
        self.capsys = capsys
        self.account = account
        self.iam = sandbox.client("iam", account=account)
        self.regions = {}
        self.subscribe("fleet@example.com")  # or `doctor` would find a problem

    def eks(self, cluster=None):
        return self.sandbox.client("eks", self.regions.get(cluster), self.account)

    def arn(self, name, kind="role"):
        return f"arn:{get_partition(self.sandbox.region)}:iam::{self.account}:{kind}/{name}"

    # ---- What users do ----

    def run(self, *arguments):
        self.capsys.readouterr()
        try:
            main([str(each) for each in arguments])
        except SystemExit as stop:
            return Ran(int(stop.code or 0), *self.capsys.readouterr())
        raise AssertionError("The CLI always exits.")

    def subscribe(self, address):
        """Subscribes to the alarms, and confirms. Returns the subscription's ARN."""
        sns, topic = self.sandbox.client("sns"), self.sandbox.outputs["AlarmTopicArn"]
        sns.subscribe(TopicArn=topic, Protocol="email", Endpoint=address)
        return sns.confirm_subscription(TopicArn=topic, Token=address)["SubscriptionArn"]

    def file(self, name="platform", **fields):
        return write_file(self.folder, name, **fields)

    def apply(self, name="platform", **fields):
        """Applies a file, and settles."""
        ran = self.run("apply", self.file(name, **fields), "--yes")
        assert ran.code == 0, ran.err
        self.settle()
        return ran

    def store(self, name="platform", **fields):
        """Puts a file in force and settles. Unlike `apply`, it makes no plan, so it starts no work
        for what the stack has not heard of."""
        table = Table(self.sandbox.client("dynamodb"), self.sandbox.outputs["TableName"])
        settings = Settings(get_partition(self.sandbox.region), ACCOUNT, self.sandbox.region, ())
        text, caller = self.file(name, **fields).read_text(), arn("sandbox-admin", "user")
        store_file(Store(table, settings).files, name, text, caller)
        self.settle()

    def allow_everything(self):
        self.store("guardrails", guardrails=[OPEN_GUARDRAIL])

    def role(self, name, trust=None, **tags):
        path, _, name = f"/{name}".rpartition("/")
        return self.iam.create_role(
            RoleName=name,
            Path=f"{path}/",
            AssumeRolePolicyDocument=trust or trusting(),
            Tags=eksid_tags(tags),
        )["Role"]["Arn"]

    def tag(self, role, **tags):
        self.iam.tag_role(RoleName=role, Tags=eksid_tags(tags))

    def untag(self, role, *names):
        keys = [tag["Key"] for tag in eksid_tags(dict.fromkeys(names))]
        self.iam.untag_role(RoleName=role, TagKeys=keys)

    def cluster(self, name, region=None, mode="API", creator=False, more=None, **tags):
        self.regions[name] = region or self.sandbox.region
        return self.eks(name).create_cluster(
            name=name,
            roleArn=self.arn("cluster"),
            resourcesVpcConfig={"subnetIds": ["subnet-1", "subnet-2"]},
            accessConfig={
                "authenticationMode": mode,
                "bootstrapClusterCreatorAdminPermissions": creator or mode == "CONFIG_MAP",
            },
            **({"tags": tags} if tags else {}),
            **(more or {}),
        )["cluster"]["arn"]

    def retag(self, cluster, **tags):
        self.eks(cluster).tag_resource(resourceArn=self.describe(cluster)["arn"], tags=tags)

    def node_group(self, cluster, name, role="workers"):
        self.eks(cluster).create_nodegroup(
            clusterName=cluster, nodegroupName=name, nodeRole=self.arn(role), subnets=["subnet-1"]
        )

    def run_printed(self, text, *more):
        """Runs the eksid command that a reason or a finding prints, and settles."""
        (command,) = re.findall(r"(?:`|Run: |run: )eksid ([^`]+)", text)
        ran = self.run(*shlex.split(command), *more)
        self.settle()
        return ran

    def table(self):
        """Every item of the stack's table."""
        pages = self.sandbox.client("dynamodb").get_paginator("scan")
        return list(pages.paginate(TableName=self.sandbox.outputs["TableName"]).search("Items"))

    def restore(self, items):
        """Leaves the table with these items and no others."""
        dynamodb, name = self.sandbox.client("dynamodb"), self.sandbox.outputs["TableName"]
        for item in self.table():
            if item not in items:
                dynamodb.delete_item(TableName=name, Key={"pk": item["pk"], "sk": item["sk"]})
        for item in items:
            dynamodb.put_item(TableName=name, Item=item)

    def metric(self, name):
        return [value for line in self.sandbox.logs for value in line.get(name, ())]

    def settle(self):
        self.sandbox.settle()

    def sweep(self, deep=False):
        """Sweeps, and settles."""
        self.sandbox.fire("DeepSweep" if deep else "RoutineSweep")
        self.settle()

    @contextmanager
    def events_lost(self):
        self.sandbox.drop_events = 1.0
        yield
        self.settle()
        self.sandbox.drop_events = 0.0

    @contextmanager
    def failing(
        self,
        action,
        code="AccessDeniedException",
        status=403,
        when=lambda call: True,
        tries=FEW_TRIES,
    ):
        """Makes the stack's calls of one action fail. A job gives up after `tries` deliveries."""

        def fail(call, proceed):
            if call.action == action and ":role/" in call.caller and when(call):
                raise AwsError(code, "Injected by the test.", status)
            return proceed()

        self.sandbox.aws.middleware.append(fail)
        with patch.object(jobs, "LAST_DELIVERY", tries):
            yield
        self.sandbox.aws.middleware.remove(fail)

    def addons_are(self, status):
        """Has EKS describe every add-on with this status. Returns the middleware that does it."""

        def describe(call, proceed):
            response = proceed()
            if call.operation == "DescribeAddon":
                response.data = json.dumps({"addon": response.json["addon"] | {"status": status}})
            return response

        self.sandbox.aws.middleware.insert(0, describe)
        return describe

    # ---- What is there ----

    def describe(self, cluster):
        return self.eks(cluster).describe_cluster(name=cluster)["cluster"]

    def _list(self, cluster, operation, field, **more):
        pages = self.eks(cluster).get_paginator(operation).paginate(clusterName=cluster, **more)
        return [each for page in pages for each in page[field]]

    def association_details(self, cluster):
        return {
            f"{each['namespace']}/{each['serviceAccount']}": self.eks(
                cluster
            ).describe_pod_identity_association(
                clusterName=cluster, associationId=each["associationId"]
            )["association"]
            for each in self._list(cluster, "list_pod_identity_associations", "associations")
        }

    def associations(self, cluster):
        """Role names, with their paths, by service account."""
        details = self.association_details(cluster)
        return {name: each["roleArn"].partition("/")[2] for name, each in details.items()}

    def entry(self, cluster, principal):
        reply = self.eks(cluster).describe_access_entry(clusterName=cluster, principalArn=principal)
        return reply["accessEntry"]

    def entries(self, cluster):
        """Like {"api": {"Edit@payments", "View", "group:deployer"}}."""
        found = {}
        for principal in self._list(cluster, "list_access_entries", "accessEntries"):
            has = {f"group:{g}" for g in self.entry(cluster, principal)["kubernetesGroups"]}
            for each in self._list(
                cluster,
                "list_associated_access_policies",
                "associatedAccessPolicies",
                principalArn=principal,
            ):
                name = each["policyArn"].rpartition("/AmazonEKS")[2].removesuffix("Policy")
                namespaces = each["accessScope"].get("namespaces")
                has |= {f"{name}@{namespace}" for namespace in namespaces} if namespaces else {name}
            found[principal.partition("/")[2]] = has
        return found

    def entry_works(self, cluster, principal):
        return self.sandbox.aws.entry_works(self.account, self.regions[cluster], cluster, principal)

    def providers(self):
        listed = self.iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]
        return {"https://" + each["Arn"].partition("/")[2] for each in listed}

    def issuer(self, cluster):
        return self.describe(cluster)["identity"]["oidc"]["issuer"]

    def rows(self, **only):
        rows = self.run("status", "--json").json["grants"]
        return [row for row in rows if only.items() <= row.items()]

    def row(self, **only):
        (row,) = self.rows(**only)
        return row

    def calls(self, service="eks"):
        """The functions' calls to one service since this was last asked."""
        calls = self.sandbox.calls()
        return {action: n for action, n in calls.items() if action.startswith(f"{service}:")}

    def writes(self):
        """The functions' writes to EKS and IAM since calls were last asked for."""
        return {
            action: number
            for action, number in self.sandbox.calls().items()
            if action.startswith(("eks:", "iam:"))
            and not action.partition(":")[2].startswith(READS)
        }

    def errors(self):
        return [line for line in self.sandbox.logs if line.get("level") == "ERROR"]


def store_file(files, name, text, caller="admin"):
    """Applies one file, or with no text deletes it, without a plan."""
    content = Content(read_mappings(text.encode(), name), text) if text else None
    name = content.model.name if content else name
    what = f"{'apply' if text else 'delete'} {name}"
    cause = Cause(what, caller, uuid.uuid4().hex, datetime.now(UTC))
    assert files.commit(files.catalog(), {name: content}, cause)
