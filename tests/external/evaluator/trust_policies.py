"""Generates trust policies, and the requests to try on them. Imports nothing from eksid."""

import random
from dataclasses import dataclass

ACCOUNT = "123456789012"
ROLE = f"arn:aws:iam::{ACCOUNT}:role/api"
CLUSTER = f"arn:aws:eks:us-east-1:{ACCOUNT}:cluster/prod"
PODS = "pods.eks.amazonaws.com"
ISSUER = "oidc.eks.us-east-1.amazonaws.com/id/AB12"
PROVIDER = f"arn:aws:iam::{ACCOUNT}:oidc-provider/{ISSUER}"
NAMESPACE, UNSET = "aws:RequestTag/kubernetes-namespace", "aws:RequestTag/team"


@dataclass(frozen=True)
class Caller:
    """`known` is in every request of its own. `varying` are ways in which the rest may turn out."""

    kind: str
    principal: str
    actions: tuple[str, ...]
    known: dict
    varying: tuple[dict, ...]


def _callers():
    outside = (
        {"aws:SourceIp": "192.0.2.7", "aws:CurrentTime": "2027-01-01T00:00:00Z"},
        {"aws:SourceVpc": "vpc-1", "aws:CurrentTime": "2031-01-01T00:00:00Z"},
    )
    eks = {
        "aws:SourceAccount": ACCOUNT,
        "aws:SourceArn": CLUSTER,
        "aws:PrincipalServiceName": PODS,
        "aws:PrincipalIsAWSService": "true",
    }
    tags = {
        "eks-cluster-arn": CLUSTER,
        "eks-cluster-name": "prod",
        "kubernetes-namespace": "pay",
        "kubernetes-service-account": "api",
    }
    names = [*tags, "kubernetes-pod-name", "kubernetes-pod-uid"]
    tagged = eks | {f"aws:RequestTag/{name}": value for name, value in tags.items()}
    tagged |= {"aws:TagKeys": names, "sts:TransitiveTagKeys": names}
    organizations = (outside[0] | {"aws:SourceOrgID": "o-1"}, outside[1])
    pods = tuple(
        each | {"aws:RequestTag/kubernetes-pod-name": pod}
        for each, pod in zip(organizations, ("api-1", "job-2"), strict=True)
    )
    token = {f"{ISSUER}:sub": "system:serviceaccount:pay:api", f"{ISSUER}:aud": "sts.amazonaws.com"}
    token |= {"aws:PrincipalAccount": ACCOUNT, "aws:PrincipalType": "User", "aws:userid": PROVIDER}
    return {
        "pod": Caller("Service", PODS, ("sts:AssumeRole", "sts:TagSession"), tagged, pods),
        "untagged pod": Caller("Service", PODS, ("sts:AssumeRole",), eks, organizations),
        "irsa": Caller("Federated", PROVIDER, ("sts:AssumeRoleWithWebIdentity",), token, outside),
    }


CALLERS = _callers()

_STRING = ["Equals", "EqualsIgnoreCase", "Like"]
_STRING = [f"String{negation}{name}" for name in _STRING for negation in ("", "Not")]
_ARN = ["ArnEquals", "ArnLike", "ArnNotEquals", "ArnNotLike"]
_NUMERIC = ["Equals", "NotEquals", "LessThan", "LessThanEquals", "GreaterThan", "GreaterThanEquals"]
_OPERATORS = {
    "aws:SourceArn": _ARN * 2 + _STRING,
    "aws:RequestTag/eks-cluster-arn": _ARN * 2 + _STRING,
    "aws:SourceAccount": _STRING + [f"Numeric{name}" for name in _NUMERIC],
    "aws:RequestTag/eks-cluster-name": _ARN[1:3] + _STRING * 2,
    "aws:PrincipalIsAWSService": ["Bool"],
    "aws:SourceIp": ["IpAddress", "NotIpAddress"],
    "aws:CurrentTime": ["DateLessThan", "DateGreaterThan"],
}
_VALUES = {
    "Bool": ["true", "false", True, False, "${aws:PrincipalIsAWSService}"],
    "Null": ["true", "false", True, False],
    "Numeric": [ACCOUNT, "123456789011", "123456789013", 5, "${aws:SourceAccount}"],
    "Date": ["2030-01-01T00:00:00Z"],
    "Ip": ["192.0.2.0/24"],
    "NotIp": ["192.0.2.0/24"],
}
# A value for each key that a policy may test, whether or not its caller sends that key.
_TYPICAL = {UNSET: "pay", "aws:PrincipalOrgID": "o-1", "oidc.example.com/id/CD34:sub": "pay"}
for _caller in CALLERS.values():
    _TYPICAL |= _caller.known | _caller.varying[0] | _caller.varying[1]


def policies(caller, count, seed):
    dice = random.Random(seed)
    return [_policy(dice, caller) for _ in range(count)]


def _policy(dice, caller):
    """Most have one statement that decides, so that a wrong condition changes the answer."""
    plain = {"Effect": "Allow", "Principal": {caller.kind: caller.principal}, "Action": "sts:*"}
    allow, deny = (_statement(dice, caller, effect) for effect in ("Allow", "Deny"))
    more = [_statement(dice, caller, "Allow"), allow, deny]
    statements = dice.choice([allow, [allow], [plain, deny], [deny, plain], more])
    version = dice.choices(["2012-10-17", "2008-10-17", None], [38, 1, 1])[0]
    return ({"Version": version} if version else {}) | {"Statement": statements}


def _statement(dice, caller, effect):
    own = {caller.kind: caller.principal}
    others = [
        "*",
        {"AWS": "*"},
        {"AWS": f"arn:aws:iam::{ACCOUNT}:root"},
        {"AWS": ROLE} | own,
        {"Service": ["ec2.amazonaws.com", PODS]},
        {"Service": "eks.amazonaws.com"},
        {"Federated": PROVIDER.replace("AB12", "CD34")},
    ]
    actions = ["*", "STS:*", "sts:Assume*", "sts:assumerole", "sts:Tag?ession", "sts:*Identity"]
    negated = "Not" if effect == "Deny" and dice.random() < 0.1 else ""
    statement = {
        "Effect": effect,
        f"{negated}Principal": own if dice.random() < 0.75 else dice.choice(others),
        "NotAction" if dice.random() < 0.1 else "Action": (
            list(caller.actions)
            if dice.random() < 0.6
            else dice.sample(actions, dice.randint(1, 2))
        ),
    }
    for _ in range(dice.choice([0, 1, 1, 1, 1, 1, 2, 3])):
        operator, key, values = _condition(dice, caller)
        tests = statement.setdefault("Condition", {}).setdefault(operator, {})
        if key.lower() not in map(str.lower, tests):
            tests[key] = values
    return statement


def _condition(dice, caller):
    key = dice.choice([*(caller.known if dice.random() < 0.6 else _TYPICAL)])
    spelling = dice.choice([key, key, key.lower(), key.upper()])
    if dice.random() < 0.08:
        return "Null", spelling, dice.choice(_VALUES["Null"])
    name = dice.choice(_OPERATORS.get(key, _STRING))
    typical = _TYPICAL[key] if isinstance(_TYPICAL[key], list) else [_TYPICAL[key]]
    alone = 1 if typical[1:] else 8
    quantifier = dice.choices(["", "ForAllValues:", "ForAnyValue:"], [alone, 2, 2])[0]
    fixed = next((values for start, values in _VALUES.items() if name.startswith(start)), None)
    values = [
        dice.choice(fixed) if fixed else _text(dice, key, dice.choice(typical))
        for _ in range(dice.choice([1, 1, 2, len(typical)]))
    ]
    operator = quantifier + name + dice.choice(["", "", "", "IfExists"])
    return operator, spelling, values if values[1:] or dice.random() < 0.5 else values[0]


def _text(dice, key, value):
    at = dice.randrange(len(value))
    start, letter, end = value[:at], value[at], value[at + 1 :]
    return dice.choice(
        [
            *[value] * 4,
            value.upper(),
            "other",
            "*",
            f"{start}*",
            f"*{end}",
            f"{start}?{end}",
            f"{start}.{end}",
            f"{start}[{letter}]{end}",
            f"{start}${{*}}",
            f"${{{key}}}",
            f"${{{UNSET}}}",
            f"${{{UNSET}, '{value}'}}",
            value.replace("pay", f"${{{NAMESPACE.upper()}}}").replace("us-east-1", "*"),
            value.replace(ACCOUNT, "${aws:SourceAccount}").replace("prod", "p*"),
            value.replace("prod", "${aws:RequestTag/eks-cluster-name}"),
        ]
    )
