"""A release's recorded installation, rebuilt in the sandbox under today's code."""

import json
import threading
import uuid
import zlib
from base64 import b64decode, b64encode
from contextlib import chdir, contextmanager
from dataclasses import dataclass
from pathlib import Path
from random import Random
from unittest.mock import patch

import time_machine
from moto.dynamodb.models import dynamodb_backends
from moto.moto_api._internal import mock_random

from eksid.sandbox import ACCOUNT, REGION
from tests.releases import internals, kubernetes
from tests.support.fleet import READS, Fleet

HERE = Path(__file__).parent
MEMBER = "222222222222"


@dataclass(frozen=True)
class Release:
    folder: Path

    def read(self, name):
        text = (self.folder / name).read_text()
        if name.endswith(".jsonl"):
            return [json.loads(line) for line in text.splitlines()]
        return json.loads(text)

    def items(self, name="table.jsonl"):
        return [with_binary(item, b64decode) for item in self.read(name)]

    def output(self, command):
        """What the release printed for this command, or None if it was not recorded."""
        arguments = [*command.split(), "--json"]
        ran = (each for each in self.read("commands.jsonl") if each["arguments"] == arguments)
        return next((each["output"] for each in ran), None)

    def write(self, name, value):
        def dump(value, indent=None):
            return json.dumps(value, indent=indent, default=lambda b: b64encode(b).decode()) + "\n"

        text = "".join(map(dump, value)) if name.endswith(".jsonl") else dump(value, 1)
        (self.folder / name).write_text(text)


def with_binary(item, convert):
    return {name: {"B": convert(v["B"])} if "B" in v else v for name, v in item.items()}


def body_of(item):
    body = item["body"]
    return json.loads(body["S"] if "S" in body else zlib.decompress(body["B"]))


def type_of(item):
    match item["pk"]["S"].split("#"):
        case ["input", "files", *_] if item["sk"]["S"] == "#head":
            return "head"
        case ["input", "requests", *_] if item["sk"]["S"] == "#changes":
            return "request changes"
        case ["revisions", *_, "index"]:
            return "revision date"
        case ["shares", _, _, "writes"]:
            return "trust write"
        case ["input", what, *_]:
            return what.removesuffix("s")
        case ["shares", *_, what]:
            return "trust share" if what == "trust" else "policy share"
        case ["history", *_, "versions"]:
            return "version"
        case ["sweeps", *_, last]:
            types = {"cursors": "cursor", "turns": "turn", "global": "account report"}
            return types.get(last, "sweep report")
        case [what, *_]:
            return "expiry" if what == "expiries" else what.removesuffix("s")


def digests_in(items):
    """The digests that count, each as if it were an item's body."""
    return [
        item | {"body": item["digest"]}
        for item in items
        if item.get("digest", {}).get("S") and item["digest_by"] == item["holder"]
    ]


def is_write(action):
    service, _, operation = action.partition(":")
    return service in ("eks", "iam", "s3") and not operation.startswith((*READS, "Head"))


def scan(sandbox):
    pages = sandbox.client("dynamodb").get_paginator("scan")
    found = pages.paginate(TableName=sandbox.outputs["TableName"]).build_full_result()["Items"]
    return sorted(found, key=lambda item: (item["pk"]["S"], item["sk"]["S"]))


def put(sandbox, items):
    for start in range(0, len(items), 25):
        batch = [{"PutRequest": {"Item": item}} for item in items[start : start + 25]]
        sandbox.client("dynamodb").batch_write_item(
            RequestItems={sandbox.outputs["TableName"]: batch}
        )


@contextmanager
def intercepting(sandbox, middleware):
    sandbox.aws.middleware.append(middleware)
    try:
        yield
    finally:
        sandbox.aws.middleware.remove(middleware)


@contextmanager
def seeded(sandbox, seed):
    """The ids that the sandbox makes up on this thread depend on the seed alone."""
    thread, dice, real = threading.current_thread(), Random(seed), uuid.uuid4
    fixed = uuid.UUID(int=dice.getrandbits(128), version=4)

    def uuid4():
        return fixed if threading.current_thread() is thread else real()

    with sandbox.aws.lock, patch("uuid.uuid4", uuid4):
        mock_random.seed(seed)
        try:
            yield
        finally:
            mock_random.seed()


def deploy(fleet, release, parameters):
    """Deploys today's hub with the release's spoke, and returns the member account."""
    sandbox = fleet.sandbox
    sandbox.update_stack(parameters)
    sandbox.members[MEMBER] = "ACTIVE"
    people = {"AdministratorPrincipals": fleet.arn("sandbox-admin", "user")}
    with internals.spokes_from(release.folder):
        sandbox.deploy_spoke(MEMBER, REGION, people)
    return Fleet(sandbox, fleet.folder, fleet.capsys, MEMBER)


@dataclass
class Installation:
    release: Release
    hub: Fleet
    member: Fleet
    clock: object
    kubernetes: dict

    def run(self, arguments):
        """Runs a command in the release's folder of files, and then the work that it caused."""
        sandbox = self.hub.sandbox

        def work_meanwhile(call, proceed):  # `eksid wait` returns only once the stack has worked
            response = proceed()
            if call.action.startswith("sqs:SendMessage") and ":user/" in call.caller:
                sandbox.run_ready()
            return response

        with chdir(self.release.folder / "files"), intercepting(sandbox, work_meanwhile):
            ran = self.hub.run(*arguments)
        sandbox.settle()
        return ran


def replay(sandbox, clock, calls):
    """Repeats the recorded writes to EKS, IAM and S3, each with its own time and seed."""
    for seed, each in enumerate(calls):
        clock.move_to(each["time"])
        client = sandbox.client(each["service"], each["region"], each["account"])
        names = {api: name for name, api in client.meta.method_to_api_mapping.items()}

        def with_same_ids(call, proceed, seed=seed):
            with seeded(sandbox, seed):
                return proceed()

        with intercepting(sandbox, with_same_ids):
            getattr(client, names[each["operation"]])(**each["params"])


@contextmanager
def restored(fleet, release):
    """The moment after an update: the table and AWS are as the release left them."""
    sandbox, about = fleet.sandbox, release.read("installation.json")
    objects = about["kubernetes"]
    with (
        time_machine.travel(about["time"], tick=False) as clock,
        kubernetes.serving(objects, fleet.folder) as endpoint,
    ):
        member = deploy(fleet, release, about["parameters"])
        with fleet.events_lost():
            replay(sandbox, clock, release.read("aws.jsonl"))
        clock.move_to(about["time"] + 1)
        sandbox.aws.set_endpoint(ACCOUNT, REGION, "prod", *endpoint)
        put(sandbox, release.items())
        # The release has consumed the stream's records of these items.
        table = dynamodb_backends[ACCOUNT][REGION].tables[sandbox.outputs["TableName"]]
        table.stream_shard.items.clear()
        sandbox.calls()
        yield Installation(release, fleet, member, clock, objects)
