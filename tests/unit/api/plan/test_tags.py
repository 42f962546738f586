"""`plan --role` and `plan --terraform`, on a fleet."""

import json

import pytest

from eksid.api import Installation, InvalidInput
from tests.support.fleet import OPEN_GUARDRAIL, trusting

GUARDRAIL = OPEN_GUARDRAIL | {"roles": ["apps/*"], "namespaces": ["pay"], "irsa": True}


def terraform_plan(folder, *changes):
    """Each change is a type, its actions, and its values before and after."""
    resources = [
        {
            "address": f"{type}.r{index}",
            "type": type,
            "change": {"actions": actions.split(), "before": before, "after": after},
        }
        for index, (type, actions, before, after) in enumerate(changes)
    ]
    (folder / "plan.json").write_text(json.dumps({"resource_changes": resources}))
    return folder / "plan.json"


def new_role(name, tags, trust=None, path="/apps/"):
    values = {"name": name, "path": path, "tags_all": tags, "assume_role_policy": trust}
    return "aws_iam_role", "create", None, values


def states(plan):
    return {(row.cluster, row.subject): row.state for row in plan.grants if row.subject}


def steps(plan):
    return {(step.cluster, step.action, step.resource.name) for step in plan.changes}


def test_tags_are_planned_for_a_new_role_and_for_one_that_exists(fleet):
    fleet.cluster("prod", env="prod")
    fleet.role("apps/old", clusters="all", pod_identity="pay/old")
    fleet.role("stranger", clusters="all", pod_identity="pay/stranger")
    fleet.apply(guardrails=[GUARDRAIL])
    table, eksid = fleet.table(), Installation()
    tags = ["eksid/clusters=all", "eksid/pod-identity=pay/api other/api"]
    expected = {("prod", "pay/api"): "active", ("prod", "other/api"): "denied"}

    new = eksid.plan(role="apps/new", tags=[*tags, "eksid/irsa=pay/irsa"])
    assert states(new) == expected | {("prod", "pay/irsa"): "active"}
    assert any("trust policy is not checked" in each for each in new.warnings)

    old = eksid.plan(role="old", tags=tags)
    assert states(old) == expected
    assert steps(old) == {("prod", "create", "pay/api"), ("prod", "delete", "pay/old")}

    wider = fleet.file(guardrails=[GUARDRAIL | {"namespaces": ["*"]}])
    together = eksid.plan(wider, role="apps/old", tags=tags)
    assert states(together)["prod", "other/api"] == "active"
    for use in (eksid.apply, lambda plan: eksid.save_plan(plan, fleet.folder / "saved")):
        with pytest.raises(InvalidInput, match="--role"):
            use(together)
    assert (fleet.table(), fleet.associations("prod")) == (table, {"pay/old": "apps/old"})


def test_clusters_come_go_and_change_their_tags(fleet):
    arns = {name: fleet.cluster(name, env=name) for name in ("prod", "dev")}
    fleet.role("apps/api", clusters="env=prod", pod_identity="pay/api")
    fleet.apply(guardrails=[GUARDRAIL])

    def cluster(name):
        access = [{"authentication_mode": "API"}]
        values = {"name": name, "arn": arns.get(name), "region": fleet.sandbox.region}
        return values | {"tags_all": {"env": "prod"}, "access_config": access}

    file = terraform_plan(
        fleet.folder,
        ("aws_eks_cluster", "delete", cluster("prod"), None),
        ("aws_eks_cluster", "update", cluster("dev"), cluster("dev")),
        ("aws_eks_cluster", "create", None, cluster("new")),
    )
    plan = Installation().plan(terraform=file)
    assert states(plan) == {("dev", "pay/api"): "active", ("new", "pay/api"): "active"}
    assert (plan.unknown, plan.failures) == ([], [])
    assert any("role/apps/api" in each and "prod" in each for each in plan.warnings)


def test_the_plans_trust_policy_counts_and_an_unknown_one_is_never_fine(fleet):
    fleet.cluster("prod")
    fleet.apply(guardrails=[GUARDRAIL])
    issuer = fleet.issuer("prod").removeprefix("https://")
    statement = {
        "Effect": "Allow",
        "Principal": {"Federated": fleet.arn(issuer, "oidc-provider")},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {"StringEquals": {f"{issuer}:sub": "system:serviceaccount:pay:c"}},
    }

    def role(name, kind, trust):
        return new_role(name, {"eksid/clusters": "all", f"eksid/{kind}": f"pay/{name}"}, trust)

    late = role("late", "pod-identity", None)
    file = terraform_plan(
        fleet.folder,
        role("a", "pod-identity", trusting()),
        role("b", "pod-identity", trusting("ec2.amazonaws.com")),
        role("c", "irsa", json.dumps({"Statement": [statement]})),
        role("d", "irsa", trusting()),
        late,
    )
    assert {
        subject: state
        for (_, subject), state in states(Installation().plan(terraform=file)).items()
    } == {
        "pay/a": "active",
        "pay/b": "blocked",
        "pay/c": "active",
        "pay/d": "blocked",
        "pay/late": "unknown",
    }


@pytest.mark.parametrize(
    "options",
    [
        {"tags": ["eksid/clusters=all"]},
        {"role": "api"},
        {"role": "api", "tags": ["team=pay"]},
        {"role": "api", "tags": ["eksid/access=view,edit"]},
        {"account": "111122223333"},
    ],
)
def test_wrong_options_are_refused_before_aws_is_called(options):
    with pytest.raises(InvalidInput):
        Installation().plan(**options)
