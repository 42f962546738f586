"""Deploys the release to a MiniStack of its own, with IAM enforced.

with deployed(tmp_path, Mode="report") as stack:
    stack.deliver(sample("on_iam_event/TagRole"))
"""

import json
from contextlib import contextmanager
from pathlib import Path

from tests.external.deployed import support
from tests.external.deployed.support import ACCOUNT, BIN, RELEASE, ROOT, TOOLS, environment, run

NAME = "eksid"


@contextmanager
def deployed(directory, **parameters):
    with started(directory) as stack:
        stack.deploy(**parameters)
        yield stack


@contextmanager
def started(directory):
    """A MiniStack with nothing in it but the bucket `artifacts`."""
    port = support.free_port()
    endpoint = f"http://127.0.0.1:{port}"
    # The template's empty AWS_ENDPOINT_URL displaces the one that MiniStack gives its functions.
    # They inherit this file instead, without which they would call the real AWS.
    config = directory / "aws-config"
    config.write_text(f"[default]\nendpoint_url = {endpoint}\n")
    env = environment(
        AUTH="true",
        AWS_CONFIG_FILE=str(config),
        BIND_HOST="127.0.0.1",
        MINISTACK_HOST="127.0.0.1",
        GATEWAY_PORT=str(port),
        MINISTACK_ACCOUNT_ID=ACCOUNT,
        SFTP_ENABLED="0",
        IOT_MTLS_ENABLED="0",
        TMPDIR=str(directory),
    )
    log = directory / "ministack.log"
    # -P, or `import ministack` would find this file.
    server = (TOOLS / "ministack/bin/python", "-P", Path(__file__).with_name("ministack_server.py"))
    with support.serving(*server, port=port, env=env, log=log, cwd=directory):
        yield Stack(endpoint, log)


class Stack:
    def __init__(self, endpoint, log):
        self.endpoint = endpoint
        self.log = log
        self.client("s3").create_bucket(Bucket="artifacts")

    def client(self, service):
        return support.client(service, self.endpoint)

    def deploy(self, template=RELEASE / "template.yaml", **parameters):
        """Creates the stack, or updates it."""
        parameters = {"PassableRoles": f"arn:aws:iam::{ACCOUNT}:role/*", **parameters}
        run(
            *(TOOLS / "sam/bin/sam", "deploy", "--template-file", template),
            *("--stack-name", NAME, "--s3-bucket", "artifacts", "--capabilities", "CAPABILITY_IAM"),
            *("--no-confirm-changeset", "--no-progressbar", "--parameter-overrides"),
            *(f"{key}={value}" for key, value in parameters.items()),
            env=environment(self.endpoint, SAM_CLI_POLL_DELAY="0.5"),
            cwd=self.log.parent,  # away from any samconfig.toml of the developer's
        )

    def delete(self):
        cloudformation = self.client("cloudformation")
        cloudformation.delete_stack(StackName=NAME)
        cloudformation.get_waiter("stack_delete_complete").wait(
            StackName=NAME, WaiterConfig={"Delay": 1}
        )

    def resource(self, logical_id):
        found = self.client("cloudformation").describe_stack_resource(
            StackName=NAME, LogicalResourceId=logical_id
        )
        return found["StackResourceDetail"]["PhysicalResourceId"]

    def eksid(self, *arguments, codes=(0,), checkout=ROOT):
        env = environment(self.endpoint, PYTHONPATH=f"{checkout}/layers/core:{checkout}/src")
        return run(BIN / "eksid", *arguments, env=env, codes=codes)

    def deliver(self, event):
        """Does EventBridge's part, since PutEvents refuses sources that begin with `aws.`."""
        events = self.client("events")
        rules = [
            rule["Name"]
            for rule in events.list_rules()["Rules"]
            if rule.get("EventPattern")
            and events.test_event_pattern(
                EventPattern=rule["EventPattern"], Event=json.dumps(event)
            )["Result"]
        ]
        assert rules, "no deployed rule accepts this event"
        for rule in rules:
            self._fire(rule, event)

    def schedule(self, logical_id):
        """Fires a scheduled rule now."""
        self._fire(self.resource(logical_id), {})

    def _fire(self, rule, event):
        events, functions = self.client("events"), self.client("lambda")
        rule_arn = events.describe_rule(Name=rule)["Arn"]
        targets = events.list_targets_by_rule(Rule=rule)["Targets"]
        assert targets, f"{rule} has no target"
        for target in targets:
            # We invoke as the administrator, so the rule's own right to do so is checked here.
            assert rule_arn in functions.get_policy(FunctionName=target["Arn"])["Policy"]
            reply = functions.invoke(
                FunctionName=target["Arn"], Payload=target.get("Input") or json.dumps(event)
            )
            assert "FunctionError" not in reply, reply["Payload"].read().decode()

    def denials(self):
        """The calls that IAM has refused, which a function may have caught and got over."""
        return [line for line in self.log.read_text().splitlines() if line.startswith("DENIED")]

    def function_logs(self):
        """The latest lines that the functions wrote."""
        found = self.client("logs").filter_log_events(logGroupName=self.resource("Logs"))
        lines = [event["message"] for event in found["events"] if '"level"' in event["message"]]
        return "\n".join(lines[-15:])
