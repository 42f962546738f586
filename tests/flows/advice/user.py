"""Someone who reads what eksid prints, and does just that."""

import json
import re
import shlex
from collections import defaultdict
from contextlib import contextmanager

from botocore import xform_name

from eksid.sandbox.aws import AwsError
from tests.support.fixes import commands_in
from tests.support.fleet import Fleet, mapping

AGENT = "eks-pod-identity-agent"
CASES = defaultdict(list)  # by reason code


def case(code, brings=(), cluster=True):
    """Adds a generator to CASES. `brings` has the findings of `review` that are the fix's point.

    It causes a fault, yields a command, is sent what that prints for the code, and follows it.
    If the fix is another option, it yields the command with that.
    With `cluster`, it starts with the cluster prod.
    """

    def add(steps):
        CASES[code].append((steps, set(brings), cluster))
        return steps

    return add


def found(pattern, advice):
    """The part of the advice that a reader would copy. The case fails if it is not there."""
    match = re.search(pattern, advice)
    assert match, advice
    return match[match.lastindex or 0]


def pasted(advice):
    return json.JSONDecoder().raw_decode(advice, advice.index("{"))[0]


def policy(*statements):
    return json.dumps({"Version": "2012-10-17", "Statement": list(statements)})


def pods(subject="shop/api"):
    tags = ("aws:RequestTag/kubernetes-namespace", "aws:RequestTag/kubernetes-service-account")
    return {
        "Effect": "Allow",
        "Principal": {"Service": "pods.eks.amazonaws.com"},
        "Action": ["sts:AssumeRole", "sts:TagSession"],
        "Condition": {"StringEquals": dict(zip(tags, subject.split("/"), strict=True))},
    }


class User(Fleet):
    """An account's administrator."""

    def __init__(self, fleet, monkeypatch, minutes_pass):
        super().__init__(fleet.sandbox, fleet.folder, fleet.capsys)
        self.monkeypatch, self.minutes_pass = monkeypatch, minutes_pass

    def create_prod(self):
        self.cluster("prod", env="prod")
        self.settle()
        self.eks().create_addon(clusterName="prod", addonName=AGENT)

    def asks(self, role="api", trust=None, **fields):
        """Makes a role that trusts shop/api, and maps it."""
        self.role(role, trust or policy(pods()))
        self.maps(role.rpartition("/")[2], **fields)

    def maps(self, role="api", **fields):
        self.store(mappings=[mapping(role, **fields)])

    def sets(self, **fields):
        self.store("settings", clusterSettings=[{"clusters": "all", **fields}])

    def by_hand(self, role, *policies, **fields):
        ids = {"clusterName": "prod", "principalArn": self.arn(role)}
        self.eks().create_access_entry(**ids, **fields)
        for name in policies:
            arn = f"arn:aws:eks::aws:cluster-access-policy/AmazonEKS{name}Policy"
            self.eks().associate_access_policy(
                **ids, policyArn=arn, accessScope={"type": "cluster"}
            )

    def delete_entry(self, role):
        self.eks().delete_access_entry(clusterName="prod", principalArn=self.arn(role))

    def trusts(self, role, *statements):
        self.iam.update_assume_role_policy(RoleName=role, PolicyDocument=policy(*statements))

    def deploys(self, advice="", **parameters):
        """Updates the stack with each Parameter=value in the advice."""
        printed = re.findall(r"\b([A-Z]\w+)=(\S*[^\s.,])", advice)
        assert printed or parameters, advice
        self.sandbox.update_stack(dict(printed) | parameters)

    def eksid(self, advice, only=slice(None)):
        """Runs the advice's eksid commands. Returns what the last one did."""
        commands = commands_in(advice)[only]
        assert commands, advice
        for words in commands:
            ran = self.run(*words, *["--yes"] * (words[0] in ("adopt", "release", "reinstate")))
            assert ran.code in ((0, 3) if words[0] in ("doctor", "status") else (0,)), ran
            self.settle()
        return ran

    def aws(self, advice):
        """Runs the advice's commands for the AWS CLI. Returns the last reply."""
        commands = re.findall(r"\baws ([a-z]+ [a-z-]+ --[^`\n]+)", advice)
        assert commands, advice
        return [self._call(*shlex.split(command)) for command in commands][-1]

    def _call(self, service, operation, *words):
        options = {}
        for word in words:
            if word.startswith("--"):
                values = options[word[2:]] = []
            else:
                values.append(word)
        client = self.sandbox.client(service, *options.pop("region", ()))
        method, model = operation.replace("-", "_"), client.meta.service_model
        shapes = model.operation_model(
            client.meta.method_to_api_mapping[method]
        ).input_shape.members
        names = {xform_name(name, "-"): name for name in shapes}
        given = {names[key]: _value(shapes[names[key]], each) for key, each in options.items()}
        return getattr(client, method)(**given)

    @contextmanager
    def replies(self, operation, old, new):
        """Alters the text of AWS's replies to one operation, for states that the sandbox lacks."""

        def alter(call, proceed):
            response = proceed()
            if call.operation == operation:
                response.data = response.get_data(as_text=True).replace(old, new)
            return response

        with self._between(alter):
            yield

    @contextmanager
    def denied(self, operation, unless=lambda call: False):
        """Refuses one operation to everybody, as an SCP does."""

        def refuse(call, proceed):
            if call.operation == operation and not unless(call):
                raise AwsError("AccessDenied", "Injected by the test.", 403)
            return proceed()

        with self._between(refuse):
            yield

    @contextmanager
    def _between(self, middleware):
        self.sandbox.aws.middleware.insert(0, middleware)
        yield
        self.sandbox.aws.middleware.remove(middleware)


def _value(shape, words):
    """Reads an option's words as the AWS CLI does: as JSON, its shorthand, or plain text."""
    if shape.type_name == "boolean":
        return words != ["false"]
    if shape.type_name in ("list", "structure", "map") and words[0][0] in "[{":
        return json.loads(words[0])
    if shape.type_name == "list":
        return [_value(shape.member, [word]) for word in words]
    (word,) = words
    if shape.type_name == "structure":
        pairs = (pair.split("=", 1) for pair in word.split(","))
        return {key: _value(shape.members[key], [value]) for key, value in pairs}
    return int(word) if shape.type_name == "integer" else word
