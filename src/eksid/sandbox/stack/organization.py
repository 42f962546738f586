"""The accounts around the stack: who is in the organization, and the spokes deployed in them."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

from werkzeug import Response

from eksid.sandbox.aws import AwsError, Call, FakeAws, reply
from eksid.sandbox.aws.callers import in_iam
from eksid.sandbox.stack import resources
from eksid.sandbox.stack.deployment import Records
from eksid.sandbox.stack.functions import Function
from eksid.sandbox.stack.patterns import check_patterns, matches
from eksid.sandbox.stack.policies import Need, Role, admits, roles_of
from eksid.sandbox.stack.queues import send
from eksid.sandbox.stack.rules import register_rules, targets_now
from eksid.sandbox.stack.template import INLINE_FUNCTION, ROLE, RULE, Place, StackError, Template

ORGANIZATION = "o-sandbox0001"
# Organizations makes this role in every account that it opens.
ACCESS_ROLE = "OrganizationAccountAccessRole"

_PAGE = 20


class Organization:
    """The member accounts and their spokes."""

    def __init__(self, aws: FakeAws, records: Records, management_account: str) -> None:
        self.members = {management_account: "ACTIVE"}  # each account's state, by id
        self.spokes: dict[tuple[str, str], Template] = {}  # by account and region
        # By ARN. A deleted role stays, since its sessions outlive it and must be refused.
        self.roles: dict[str, Role] = {}
        self.functions: dict[str, Function] = {}  # the spokes', by ARN
        self._management_account = management_account
        self._aws = aws
        self._records = records

    def install(self, account: str, region: str, template: Template | None) -> None:
        """Creates or updates a spoke, or without a template, deletes it."""
        if template:
            check_patterns(template)
        previous = self.spokes.get((account, region))
        with self._aws.lock:
            roles = template.of_type(ROLE) if template else []
            own = {role.arn for role in previous.of_type(ROLE)} if previous else set()
            for role in roles:
                if role.arn not in own and in_iam(role.arn):
                    raise StackError(f"The role {role.name} already exists in {account}.")
            resources.converge(previous, template)
            register_rules(previous, template)
            for role in roles:
                if stored := in_iam(role.arn):
                    trust = role.properties["AssumeRolePolicyDocument"]
                    stored.assume_role_policy_document = json.dumps(trust)
            for function in previous.of_type(INLINE_FUNCTION) if previous else ():
                del self.functions[function.arn]
            if template:
                self.spokes[account, region] = template
                self.roles |= roles_of(template, self._records.audit, prefix="Spoke")
                for each in template.of_type(INLINE_FUNCTION):
                    runs_as, records = self.roles[each.properties["Role"]], self._records
                    self.functions[each.arn] = Function(
                        each, template, runs_as, self._aws, records.logs, records.failures
                    )
            else:
                del self.spokes[account, region]

    def forward(self, event: dict[str, Any], hub: Template) -> int:
        """Returns how many copies of an event reach the hub. Refused ones become dead letters.

        A rule that aims at any other bus is a dead end, since an event makes one hop only.
        """
        spoke = self.spokes.get((event["account"], event["region"]))
        arrived = 0
        for rule, target in self._targets(spoke, event) if spoke else ():
            role, need = self.roles.get(target["RoleArn"]), Need("events:PutEvents", target["Arn"])
            if role and role.use(need) and self.may_put(role.arn, target["Arn"], event, hub):
                arrived += 1
            elif "DeadLetterConfig" in target:
                reason = {"ERROR_CODE": "NO_PERMISSIONS", "RULE_ARN": rule}
                send(self._aws, target["DeadLetterConfig"]["Arn"], json.dumps(event), reason)
        return arrived

    def may_put(self, caller: str, bus: str, event: Mapping[str, Any], hub: Template) -> bool:
        if bus != default_bus(hub.place):
            return False
        context = self._context(caller) | {
            "events:source": [event.get("source", "")],
            "events:detail-type": [event.get("detail-type", "")],
        }
        policy = [it.properties["Statement"] for it in hub.of_type("AWS::Events::EventBusPolicy")]
        is_local = caller.split(":")[4] == hub.place.account
        return is_local or admits(policy, caller, Need("events:PutEvents", bus, context))

    def in_context(self, needs: list[Need]) -> list[Need]:
        """Adds the condition keys that say whose each resource is."""

        def owned(need: Need) -> Need:
            account = need.resource.split(":")[4] if need.resource.count(":") >= 5 else ""
            owner = {
                "aws:ResourceAccount": [account] if account else [],
                "aws:ResourceOrgID": [ORGANIZATION] if account in self.members else [],
            }
            return Need(need.action, need.resource, {**need.context, **owner})

        return [owned(need) for need in needs]

    def check_session(self, call: Call) -> None:
        with self._aws.lock:
            if call.caller in self.roles and not in_iam(call.caller):
                code = "AccessDeniedException" if call.service == "eks" else "AccessDenied"
                raise AwsError(code, f"The role {call.caller} has been deleted.", 403)

    def check_trust(self, call: Call) -> None:
        """Refuses a role in another account that is missing, or does not trust the caller."""
        arn = call.params.get("RoleArn", "")
        if arn.count(":") != 5 or arn.split(":")[4] == call.account:
            return
        if arn.endswith(f":role/{ACCESS_ROLE}") and call.account == self._management_account:
            return
        with self._aws.lock:
            role = in_iam(arn)
            trust = json.loads(role.assume_role_policy_document).get("Statement") if role else []
        if not admits(trust, call.caller, Need(call.action, arn, self._context(call.caller))):
            message = f"User: {call.caller} is not authorized to perform: {call.action}"
            raise AwsError("AccessDenied", f"{message} on resource: {arn}", 403)

    def list_accounts(self, call: Call) -> Response:
        if call.account != self._management_account:
            message = "You don't have permissions to access this resource."
            raise AwsError("AccessDeniedException", message)
        size = min(call.params.get("MaxResults") or _PAGE, _PAGE)
        left = sorted(id for id in self.members if id > (call.params.get("NextToken") or ""))
        owner = f"arn:{call.partition}:organizations::{call.account}:account/{ORGANIZATION}"
        accounts = [
            {"Id": id, "Arn": f"{owner}/{id}", "Name": id}
            | dict.fromkeys(("State", "Status"), self.members[id])
            for id in left[:size]
        ]
        more = {"NextToken": left[size - 1]} if left[size:] else {}
        return reply(call, {"Accounts": accounts, **more})

    def _context(self, caller: str) -> dict[str, list[str]]:
        account = caller.split(":")[4]
        return {
            "aws:PrincipalArn": [caller],
            "aws:PrincipalAccount": [account],
            "aws:PrincipalOrgID": [ORGANIZATION] if account in self.members else [],
        }

    def _targets(self, spoke: Template, event: dict[str, Any]) -> Iterator[tuple[str, Any]]:
        """Yields each matching rule's ARN, with each of its targets."""
        for rule in spoke.of_type(RULE):
            if matches(rule.properties["EventPattern"], event):
                targets = targets_now(self._aws, spoke.place, rule)
                yield from ((rule.arn, target) for target in targets)


def default_bus(place: Place) -> str:
    """Returns the ARN of the default event bus in a stack's account and region."""
    return place.arn("events", "event-bus/default")
