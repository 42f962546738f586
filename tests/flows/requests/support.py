"""Two teams that serve themselves, with the example's guardrail and only RequesterPolicyArn."""

import json
import os
import uuid
from urllib.parse import parse_qsl, urlsplit

import boto3
import pytest
import yaml
from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest

from eksid.sandbox import ACCOUNT, ORGANIZATION
from eksid_core.requests.messages import audience
from tests.support.fleet import Fleet
from tests.support.paths import ROOT
from tests.support.waiting import while_waiting

MEMBER = "222222222222"
EXAMPLE = ROOT / "examples/previews"
(PREVIEWS,) = yaml.safe_load((EXAMPLE / "guardrail.yaml").read_text())["guardrails"]
IN_A_MEMBER = pytest.mark.parametrize("teams", [MEMBER], ids=["member"], indirect=True)
PAY, WEB = "ci/payments/deploy", "ci/web/ship"
ROLE = "apps/payments/preview-api"
GIVEN = {"dev": {"payments-pr-1/api": ROLE}}


class Teams:
    """Each account has the clusters dev and prod. The teams work in `home`."""

    def __init__(self, fleet, monkeypatch, account=ACCOUNT):
        monkeypatch.setattr("eksid_core.adapters.pacing.Pacer.wait", lambda *_, **__: None)
        while_waiting(monkeypatch, fleet.sandbox)
        self.sandbox, self.monkeypatch = fleet.sandbox, monkeypatch
        self.sandbox.reset({"OrganizationId": ORGANIZATION})
        self.sandbox.members[MEMBER] = "ACTIVE"
        people = {"AdministratorPrincipals": fleet.arn("sandbox-admin", "user")}
        spoke = self.sandbox.deploy_spoke(MEMBER, self.sandbox.region, people)
        self.outputs = {ACCOUNT: self.sandbox.outputs, MEMBER: spoke}
        both = {id: Fleet(self.sandbox, fleet.folder, fleet.capsys, id) for id in self.outputs}
        self.hub, self.home = both[ACCOUNT], both.pop(account)
        (self.abroad,) = both.values()
        for each in (self.home, self.abroad):
            each.cluster("dev", env="dev")
        self.home.cluster("prod", env="prod")
        self.home.role(ROLE)
        self.home.role("apps/web/preview-shop")
        self.sandbox.fire("RoutineSweep")
        self.allow()

    def allow(self, **changes):
        self.hub.store("previews", accounts="all", guardrails=[PREVIEWS | changes])

    def keys(self, caller=PAY, where=None):
        policy = self.outputs[(where or self.home).account]["RequesterPolicyArn"]
        return self.sandbox.credentials(policy, caller)

    def run(self, keys, *arguments):
        """Runs the CLI with these keys, and settles."""
        with self.monkeypatch.context() as during:
            for name, value in keys.items():
                during.setenv(name, value)
            ran = self.home.run(*arguments)
        # The CLI tries its own rights first. No function may be refused anything.
        self.sandbox.denied[:] = [
            it for it in self.sandbox.denied if "RequesterPolicy" not in it.role
        ]
        self.sandbox.settle()
        return ran

    def ask(self, subject="payments-pr-1/api", *more, caller=PAY, keys=None, **options):
        options = {"role": "preview-api", "clusters": "env=dev", "for": "48h"} | options
        words = [word for name, value in options.items() for word in (f"--{name}", value)]
        words += ["--pod-identity", subject] if subject else []
        return self.run(
            keys or self.keys(caller), "grant", *words, "--reason", "A PR", "--yes", *more
        )

    def refused(self, *arguments, **options):
        """Asks, checks that the refusal is made as every one must be, and returns its history."""
        before = self.history()
        ran = self.ask(*arguments, **options)
        assert ran.code == 3, ran
        (line,) = [line for line in self.history() if line not in before]
        assert (line["action"], line["account"]) == ("refused", self.home.account)
        assert options.get("caller", PAY).rpartition("/")[2] in line["caller"]
        said = " ".join(ran.out.split())
        reason, fix = line["detail"].rsplit(". ", 1)
        assert (reason in said, fix in said) == (True, True), ran.out
        return line

    def listed(self, keys=None):
        return self.run(keys or self.keys(), "grant", "--list", "--json").json["grants"]

    def access(self):
        """All that any cluster gives, like {"dev": {"payments-pr-1/api": ROLE}}."""
        clusters = [(self.home, "dev", "dev"), (self.home, "prod", "prod")]
        clusters.append((self.abroad, "dev", "abroad"))
        found = {key: it.associations(name) | it.entries(name) for it, name, key in clusters}
        return {key: access for key, access in found.items() if access}

    def history(self):
        return self.hub.run("history", "--json").json["history"]

    # ---- Without the CLI ----

    def send(self, payload, keys=None):
        """Returns the answer of the account's own function."""
        function = self.outputs[self.home.account]["RequestFunctionArn"]
        client = boto3.Session(*(keys or self.keys()).values()).client("lambda")
        reply = client.invoke(FunctionName=function, Payload=json.dumps(payload))
        assert "FunctionError" not in reply
        return json.load(reply["Payload"])

    def signed(self, text, keys=None, function=None):
        purpose = audience(function or self.sandbox.outputs["RequestFunctionArn"], text)
        return {"message": text, "proof": proof(keys or self.keys(), purpose)}


def message(subject="payments-pr-1/api", **changes):
    asked = {"action": "ask", "role": "preview-api", "clusters": "env=dev", "duration": "48h"}
    asked |= {"pod_identity": [subject], "reason": "A PR", "nonce": uuid.uuid4().hex}
    return json.dumps(asked | changes)


def proof(keys, purpose):
    url = f"{os.environ['AWS_ENDPOINT_URL']}/?Action=GetCallerIdentity&Version=2011-06-15"
    request = AWSRequest("GET", url, {"x-eksid-hub": purpose})
    credentials = boto3.Session(*keys.values()).get_credentials()
    SigV4QueryAuth(credentials, "sts", os.environ["AWS_REGION"], expires=60).add_auth(request)
    return dict(parse_qsl(urlsplit(request.url).query))
