"""What the tests do to a stack in MiniStack, and what they wait for."""

import json

from tests.external.deployed import story
from tests.external.deployed.support import eventually, sample


def identities(stack):
    return story.identities(stack.client("iam"), stack.client("eks"))


def becomes(stack, expected):
    def check():
        assert identities(stack) == expected, stack.function_logs()

    eventually(check)


def is_idle(stack):
    items = stack.client("dynamodb").scan(TableName=stack.resource("Table"))["Items"]
    assert not [item for item in items if item["pk"]["S"].startswith("work#")]
    assert {item["ends"]["N"] for item in items if item["sk"]["S"] == "lease"} == {"0"}


def apply_file(stack, **cli):
    path = stack.log.with_name("eksid.yaml")
    path.write_text(story.FILE)
    stack.eksid("apply", path, "--yes", **cli)


def ask_for_everything(stack, **cli):
    iam, eks = stack.client("iam"), stack.client("eks")
    apply_file(stack, **cli)
    story.create_role(iam)
    story.tag_role(iam)
    stack.deliver(sample("on_iam_event/TagRole"))
    story.create_cluster(iam, eks)
    stack.deliver(sample("on_cluster_event/CreateCluster"))


def grants(stack):
    return json.loads(stack.eksid("status", "--json", codes=(0, 3)))["grants"]
