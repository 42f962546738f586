"""The sandbox's IAM decisions on the calls that eksid really makes, against iam-simulate."""

import json
import re
import subprocess
import sys
from dataclasses import dataclass, replace

import pytest

from eksid.sandbox import ORGANIZATION
from eksid.sandbox.aws.call import listed
from eksid.sandbox.stack import policies
from eksid.sandbox.stack.policies import Audit, Need, Role, admits, like
from eksid.sandbox.stack.template import ROLE, Resource
from tests.external.evaluator.library import ROOT, Question, actions_of, decisions
from tests.flows.organization.support import PAY
from tests.flows.promises.test_parameters import KEY, hub, spoke, statements_of
from tests.support.fleet import arn

# Between them, these use every permission of both templates, and try the SCP and trust policies.
RUNS = {
    "flows/promises/test_the_stack.py": "every_action",
    "flows/promises/test_optional_permissions.py": "every_permission",
    "flows/commands/test_policies.py": "test_policies",
    "flows/organization/test_commands.py": "every_permission",
    "flows/organization/test_spoke.py": "test_spoke",
    "flows/requests/test_proofs.py": "recreated",
    "unit/readiness/test_pipelines.py": "neither_grant or pipeline_waits or hubs_pipeline",
    "flows/kinds/test_nodes.py": "entries_of_every_type or two_clusters_share",
    "external/evaluator/more_runs.py": "more_runs",
}
STRANGER = "999999999999"
EVERYTHING = [{"Effect": "Allow", "Action": "*", "Resource": "*"}]
HUB, SPOKE = hub(KmsKeyArn=KEY, SelfManagedClusters="true"), spoke(KmsKeyArn=KEY)
GRANTS = statements_of(HUB) | {f"Spoke{name}": it for name, it in statements_of(SPOKE).items()}


@dataclass(frozen=True)
class Request:
    kind: str  # whether the policy is the caller's ("identity") or the resource's
    holder: str
    principal: str
    statements: list
    action: str
    resource: str
    context: dict

    def ours(self):
        need = Need(self.action, self.resource, self.context)
        if self.kind == "resource":
            return admits(self.statements, self.principal, need)
        properties = {"Policies": [{"PolicyDocument": {"Statement": self.statements}}]}
        role = Resource(self.holder, ROLE, self.holder, self.principal, properties, False)
        return Role(role, HUB, Audit()).allows(need)

    def question(self):
        """Each policy is judged alone: the other side of the call is taken to agree."""
        # The sandbox writes a star for the id at the end of an ARN. The library wants a real one.
        resource = re.sub(r"/\*$", "/1", self.resource)
        policy = document(self.statements)
        if self.kind == "resource":
            owner, sides = "0" * 12, [document(EVERYTHING), policy]
        else:
            owner, sides = self.principal.split(":")[4], [policy]
            if self.action.startswith("kms:"):  # a key must leave the decision to its account
                sides.append(document([EVERYTHING[0] | {"Principal": {"AWS": owner}}]))
        return Question(self.principal, self.action, resource, owner, self.context, *sides)


def document(statements):
    return json.dumps({"Version": "2012-10-17", "Statement": statements})


def by_hand(holder, action, resource, context=None):
    context = {key: listed(value) for key, value in (context or {}).items()}
    caller = arn(holder, account=PAY)
    return Request("identity", holder, caller, GRANTS[holder], action, resource, context)


def by_services():
    """What AWS's services ask for in their caller's name, and the sandbox does not."""
    bucket = HUB.resources["IssuerDocuments"].arn
    yield by_hand("ReconcileRole", "s3:ListBucket", bucket)
    for holder, statements in GRANTS.items():
        for each in statements:
            if via := each.get("Condition", {}).get("StringLike", {}).get("kms:ViaService"):
                for action in listed(each["Action"]):
                    real = action.replace("ReEncrypt*", "ReEncryptTo").rstrip("*")
                    yield by_hand(holder, real, KEY, {"kms:ViaService": via.replace("*", "x")})


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    path = tmp_path_factory.mktemp("runs") / "decisions.jsonl"
    chosen = " or ".join(f"({file.split('/')[-1]} and ({words}))" for file, words in RUNS.items())
    recording = ["-p", "tests.external.evaluator.recorder", f"--decisions={path}", "-k", chosen]
    files = [f"tests/{file}" for file in RUNS]
    command = [sys.executable, "-m", "pytest", "-q", *recording, *files]
    ran = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return [*(Request(*json.loads(it)) for it in path.read_text().splitlines()), *by_services()]


def near_misses(request):
    """The request with one thing changed."""
    yield replace(request, principal=arn("stranger", account=STRANGER))
    if request.resource != "*":
        yield replace(request, resource=re.sub(r"\d{12}", STRANGER, request.resource))
        yield replace(request, resource=f"{request.resource}2".replace("/*2", "/2"))
    tested = json.dumps([each.get("Condition") for each in listed(request.statements)])
    for key, values in request.context.items():
        if key in tested:
            others = {name: it for name, it in request.context.items() if name != key}
            other = arn("stranger", account=STRANGER) if "arn" in key.lower() else "other"
            changes = [[other], [values[0].upper()]]
            changes += [[*values, other]] if key.endswith("Keys") else []
            yield replace(request, context=others)
            yield from (replace(request, context=others | {key: it}) for it in changes)


@pytest.fixture(scope="module")
def varied(real):
    """One real call of each shape: changed a little, and made with every other policy."""
    shapes = {(it.holder, it.action, *it.context, it.ours()): it for it in real}.values()
    identities = [each for each in real if each.kind == "identity"]
    calls = {each.action: each for each in identities}.values()
    holders = {each.holder: each for each in reversed(identities)}.values()
    return [miss for each in shapes for miss in near_misses(each)] + [
        replace(holder, action=call.action, resource=call.resource, context=call.context)
        for holder in holders
        for call in calls
    ]


@pytest.fixture(scope="module")
def judged(real, varied):
    requests = real + varied
    return list(zip(requests, decisions(each.question() for each in requests), strict=True))


def brief(request):
    return request.holder, request.action, request.resource, request.context


def disagreements(judged):
    return (brief(it) for it, answer in judged if not answer.error and it.ours() != answer.allowed)


def test_the_library_decides_every_request_as_the_sandbox_does(real, judged, capsys):
    assert list(disagreements(judged))[:5] == []
    answers = [answer.allowed for _, answer in judged if not answer.error]
    with capsys.disabled():
        print(f"\n{len(answers)} requests, {len(real)} of them real: {sum(answers)} allowed")
    assert 0.3 < sum(answers) / len(answers) < 0.7
    assert len(answers) > 0.97 * len(judged)


def test_aws_has_each_action_for_that_resource_and_with_those_keys(real, judged):
    wrong = {
        (request.action, answer.error, *answer.ignored)
        for request, answer in judged[: len(real)]
        if request.kind == "identity" and (answer.error or answer.ignored)
    }
    assert wrong == set()


def test_every_action_of_every_policy_is_among_the_calls_that_both_allow(real, judged):
    used = {}
    for request, answer in judged[: len(real)]:
        holder = request.holder.replace("eksid-spoke-", "Spoke").removeprefix("eksid-")
        if answer.allowed:
            used.setdefault(holder, set()).add(request.action)
            if holder == "ReconcileRole" and "EnterAccounts" in str(request.statements):
                used.setdefault("ReconcileAccountsPolicy", set()).add(request.action)
    used["AdministratorPolicy"] |= used["OperatorPolicy"]  # it has the very same statements
    unused = {
        (holder, pattern)
        for holder, statements in GRANTS.items()
        for each in statements
        for pattern in listed(each["Action"])
        if not any(like(action, pattern) for action in used.get(holder, ()))
    }
    assert unused == set()


def statements_in(node):
    if isinstance(node, dict) and "Effect" in node:
        yield node
    elif isinstance(node, dict | list):
        for each in node.values() if isinstance(node, dict) else node:
            yield from statements_in(each)


def test_every_action_exists_and_takes_the_condition_keys_that_are_put_on_it():
    properties = [it.properties for stack in (HUB, SPOKE) for it in stack.resources.values()]
    scp = json.loads((ROOT / "stacks/scp.json").read_text())
    written = [
        (it, each) for each in statements_in([properties, scp]) for it in listed(each["Action"])
    ]
    reference = actions_of({pattern.partition(":")[0] for pattern, _ in written})
    missing = set()
    for pattern, statement in written:
        actions = [action for action in reference if like(action, pattern)]
        assert actions, pattern
        keys = {key for tests in statement.get("Condition", {}).values() for key in tests}
        # Of the global keys, only this one depends on the action.
        own = {key for key in keys if key == "aws:TagKeys" or not key.startswith("aws:")}
        missing |= {(pattern, key) for key in own.difference(*map(reference.get, actions))}
    # These carry no tags, so the ForAllValues that they share with other actions lets them pass.
    assert missing == {
        ("iam:AddClientIDToOpenIDConnectProvider", "aws:TagKeys"),
        ("iam:DeleteOpenIDConnectProvider", "aws:TagKeys"),
    }


EKS = f"arn:aws:eks:us-east-1:{PAY}"
PROD, TABLE = f"{EKS}:cluster/prod", HUB.resources["Table"].arn
APP, ADMIN = arn("apps/api", account=PAY), arn("admin", account=PAY)
OUTSIDERS = {"aws:ResourceAccount": STRANGER, "aws:ResourceOrgID": f"{ORGANIZATION}2"}
NOT_FOR_WRITERS = [
    ("iam:PassRole", ADMIN, {"iam:PassedToService": "pods.eks.amazonaws.com"}),
    ("iam:PassRole", APP, {"iam:PassedToService": "ec2.amazonaws.com"}),
    ("iam:UpdateAssumeRolePolicy", ADMIN),
    ("iam:AttachRolePolicy", APP, {"iam:PolicyARN": "arn:aws:iam::aws:policy/AdministratorAccess"}),
    ("iam:TagRole", APP, {"aws:TagKeys": "eksid/access"}),
    ("iam:CreateOpenIDConnectProvider", arn("issuer.invalid", "oidc-provider", PAY)),
    ("eks:TagResource", PROD, {"aws:TagKeys": ["eksid/owner", "env"]}),
    ("eks:UpdateClusterConfig", PROD, {"eks:authenticationMode": "API"}),
    ("eks:UpdateClusterConfig", PROD),
    ("eks:DeleteCluster", PROD),
]
FORBIDDEN = [
    *(
        (holder, *call)
        for holder in ("ReconcileRole", "SpokeWriterRole")
        for call in NOT_FOR_WRITERS
    ),
    *(
        (holder, f"dynamodb:{action}", TABLE, {"dynamodb:LeadingKeys": ["work#1", "input#files#1"]})
        for holder in GRANTS.keys() - {"AdministratorPolicy"}
        for action in ("PutItem", "UpdateItem", "BatchWriteItem")
    ),
    *(
        (holder, "eks:CreateAccessEntry", PROD)
        for holder in GRANTS.keys() - {"ReconcileRole", "SpokeWriterRole"}
    ),
    *(
        (holder, "sts:AssumeRole", arn(f"eksid-{role}", account=STRANGER), OUTSIDERS)
        for holder in GRANTS
        for role in ("writer", "rbac", "operator", "administrator")
    ),
    (
        "ReconcileRole",
        "iam:AttachRolePolicy",
        HUB.resources["ReconcileRole"].arn,
        {"iam:PolicyARN": arn("nodes/dns", "policy", PAY)},
    ),
    ("ReconcileRole", "s3:PutObject", f"{HUB.resources['IssuerDocuments'].arn}/lab/index.html"),
    ("ReadyCallerRole", "lambda:InvokeFunction", HUB.resources["Ready"].arn),
    ("PipelinePolicy", "lambda:InvokeFunction", HUB.resources["Sweep"].arn),
    ("PipelinePolicy", "lambda:InvokeFunction", HUB.resources["Requests"].arn),
    ("RequestsRole", "dynamodb:PutItem", TABLE, {"dynamodb:LeadingKeys": ["input#overrides#1"]}),
    ("AdministratorPolicy", "eks:TagResource", PROD, {"aws:TagKeys": "eksid/owner"}),
]


def test_both_refuse_what_no_role_may_do():
    requests = [by_hand(*each) for each in FORBIDDEN]
    for request, answer in zip(requests, decisions(it.question() for it in requests), strict=True):
        assert (request.ours(), answer.allowed, answer.error) == (False, False, ""), brief(request)


APPLIES, HOLDS = policies._applies, policies._holds


@pytest.mark.parametrize(
    ("name", "flaw"),
    [
        ("_applies", lambda it, need: it["Effect"] == "Allow" and APPLIES(it, need)),
        ("_applies", lambda it, need: APPLIES(it | {"Resource": "*"}, need)),
        ("_holds", lambda operator, values, wanted: HOLDS(operator, values[:1], wanted)),
        ("_holds", lambda operator, values, wanted: not values or HOLDS(operator, values, wanted)),
    ],
    ids=["no Deny", "any resource", "first value only", "a missing key passes"],
)
def test_a_planted_flaw_is_caught(judged, monkeypatch, name, flaw):
    monkeypatch.setattr(policies, name, flaw)
    assert any(disagreements(judged))
