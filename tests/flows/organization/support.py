"""An organization in the sandbox, wired from the real spoke template."""

from eksid.sandbox import ACCOUNT, ORGANIZATION
from tests.support.fleet import OPEN_GUARDRAIL, Fleet

PAY, WEB, NEW = "222222222222", "333333333333", "444444444444"
VIEW = {"api": {"View"}}


class Organization:
    def __init__(self, fleet, monkeypatch, region="us-east-1", **parameters):
        self.sandbox = fleet.sandbox
        self.monkeypatch = monkeypatch
        self.sandbox.reset(parameters or {"OrganizationId": ORGANIZATION}, region)
        self.become(self.sandbox.environment())
        self.hub = Fleet(self.sandbox, fleet.folder, fleet.capsys)
        stacks = self.sandbox.client("cloudformation").describe_stacks()["Stacks"]
        given = {each["ParameterKey"]: each["ParameterValue"] for each in stacks[0]["Parameters"]}
        self.regions = given["Regions"].split(",")
        self.deploy(ACCOUNT)
        self.pay, self.web = self.join(PAY), self.join(WEB)
        self.hub.sweep()
        self.hub.store("guardrails", accounts="all", guardrails=[OPEN_GUARDRAIL])

    def account(self, id):
        return Fleet(self.sandbox, self.hub.folder, self.hub.capsys, id)

    def join(self, id):
        self.sandbox.members[id] = "ACTIVE"
        self.deploy(id)
        return self.account(id)

    def deploy(self, id, **parameters):
        people = {"AdministratorPrincipals": self.hub.arn("sandbox-admin", "user")}
        for region in self.regions:
            self.sandbox.deploy_spoke(id, region, people | parameters)

    def become(self, variables):
        for name, value in variables.items():
            self.monkeypatch.setenv(name, value)

    def populate(self, *accounts):
        """Gives each a cluster, prod, and a role that asks to view it, api. Settles."""
        for each in accounts:
            each.cluster("prod", self.regions[1])
            each.role("api", clusters="all", access="view")
        self.hub.settle()

    def complaints(self, account):
        findings = self.hub.run("doctor", "--json").json["findings"]
        found = [f for f in findings if f["account"] == account and f["status"] != "ok"]
        assert all(each["fix"] for each in found)
        return [(each["check"], each["status"]) for each in found]
