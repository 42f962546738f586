"""Asks iam-simulate, in a process of its own. It is under the AGPL, and no part of eksid."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
ROOT = HERE.parents[2]
TOOL = ROOT / ".tools" / "iam-simulate"


@dataclass(frozen=True)
class Question:
    principal: str
    action: str
    resource: str
    account: str  # the resource's
    context: dict
    identity_policy: str = ""  # each as JSON
    resource_policy: str = ""


@dataclass(frozen=True)
class Answer:
    allowed: bool
    error: str  # a policy is malformed, or AWS has no such action for such a resource
    ignored: list[str]  # the context keys that AWS does not send with this action


def decisions(questions):
    documents = {}  # each is sent once

    def number(policy):
        return documents.setdefault(policy, len(documents)) if policy else None

    requests = [
        {
            "principal": each.principal,
            "action": each.action,
            "resource": {"resource": each.resource, "accountId": each.account},
            "contextVariables": each.context,
            "identityPolicy": number(each.identity_policy),
            "resourcePolicy": number(each.resource_policy),
        }
        for each in questions
    ]
    asked = {"requests": requests, "documents": [json.loads(each) for each in documents]}
    return [Answer(**each) for each in _ask("decisions", asked)]


def actions_of(services):
    """From AWS's service reference: each action, with its own condition keys."""
    return _ask("actions", sorted(services))


def _ask(what, question):
    ran = subprocess.run(
        [TOOL / "bin" / "node", HERE / "ask.cjs", what],
        input=json.dumps(question),
        env={"NODE_PATH": str(TOOL / "node_modules")},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(ran.stdout)
