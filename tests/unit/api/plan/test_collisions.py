"""`plan --terraform` names what both Terraform and eksid would make."""

import json

import pytest

from eksid.api import Installation
from eksid.api.plan.references import References
from eksid.api.terraform import TerraformPlan
from tests.support.fleet import arn, mapping

ADMIN = {"principal_arn": arn("admin")}
API = {"namespace": "pay", "service_account": "api"}
BOOTSTRAP = {"authentication_mode": "API", "bootstrap_cluster_creator_admin_permissions": True}
COLLIDING = {
    "aws_eks_access_entry.a": ADMIN,
    "awscc_eks_access_entry.a": ADMIN,
    "aws_eks_access_policy_association.a": ADMIN,
    "aws_eks_capability.a": {"role_arn": arn("admin")},
    "aws_eks_node_group.a": {"node_role_arn": arn("nodes")},
    "aws_eks_fargate_profile.a": {"pod_execution_role_arn": arn("nodes")},
    "aws_eks_pod_identity_association.a": API,
    "aws_eks_addon.agent": {"addon_name": "eks-pod-identity-agent"},
    "aws_eks_addon.a": {
        "addon_name": "x",
        "pod_identity_association": [{"service_account": "api"}],
    },
}
HARMLESS = {
    "aws_eks_access_entry.b": {"principal_arn": arn("other")},
    "aws_eks_access_entry.c": {"principal_arn": arn("admin", account="444455556666")},
    "aws_eks_pod_identity_association.b": API | {"namespace": "web"},
    "aws_eks_addon.b": COLLIDING["aws_eks_addon.a"] | {"namespace_config": [{"namespace": "x"}]},
}


def change(address, after, actions="create", before=None, **unknown):
    values = {"actions": actions.split(), "before": before, "after": after}
    type = address.split(".")[-2]
    return {"address": address, "type": type, "change": values | {"after_unknown": unknown}}


def cluster(name, env="prod", **more):
    values = {"name": name, "region": "us-east-1", "tags_all": {"env": env}}
    access = {"access_config": [{"authentication_mode": "API"}]}
    return change(f"aws_eks_cluster.{name}", values | access | more)


def block(address, **references):
    expressions = {name: {"references": used} for name, used in references.items()}
    return {"address": address, "expressions": expressions, "provider_config_key": "aws"}


@pytest.fixture
def judge(fleet):
    for name in ("admin", "api", "nodes"):
        fleet.role(name)
    fleet.store(
        clusterSettings=[{"clusters": "env=prod", "podIdentityAgent": True, "oidcProvider": True}],
        mappings=[
            mapping("admin", clusters="env=prod", access=["cluster-admin"]),
            mapping("api", clusters="env=prod", podIdentity=["pay/api"]),
            mapping("nodes", clusters="env=prod", type="EC2_LINUX"),
            mapping("later", clusters="env=prod", access=["view"]),
        ],
    )

    def judge(*changes, blocks=(), provider=()):
        configuration = {
            "provider_config": {"aws": {"expressions": dict(provider)}},
            "root_module": {"resources": blocks},
        }
        file = fleet.folder / "plan.json"
        file.write_text(json.dumps({"resource_changes": changes, "configuration": configuration}))
        lines = Installation().plan(terraform=file).collisions
        return dict(line.split(": ", 1) for line in lines)

    return judge


def test_each_kind_is_named_on_a_new_cluster_and_needs_attention(fleet, judge):
    oidc = {"aws_iam_openid_connect_provider.a": {}}
    changes = [change(*each) for each in (COLLIDING | HARMLESS | oidc).items()]
    assert judge(cluster("new", env="dev"), *changes) == {}
    named = judge(cluster("new"), *changes)
    assert named.keys() == COLLIDING.keys() | oidc.keys()
    assert named["aws_eks_pod_identity_association.a"] == (
        "Terraform and eksid would both make the association pay/api on new. "
        "Take it out of Terraform, or out of file/platform/api."
    )
    for form in ((), ("--markdown",)):
        options = ("--fail-on", "new-attention", "--terraform", fleet.folder / "plan.json", *form)
        ran = fleet.run("plan", *options)
        assert (ran.code, "would both make the OIDC provider" in ran.out) == (3, True)


def test_what_eksid_has_made_is_named_on_its_cluster_only(fleet, judge):
    fleet.cluster("prod", env="prod")
    fleet.cluster("dev", env="dev")
    fleet.settle()
    for name, named in (
        ("prod", {*COLLIDING, "aws_iam_openid_connect_provider.a"}),
        ("dev", set()),
    ):
        changes = [change(at, v | {"cluster_name": name}) for at, v in COLLIDING.items()]
        oidc = change("aws_iam_openid_connect_provider.a", {"url": fleet.issuer(name)})
        assert judge(*changes, oidc).keys() == named
    elsewhere = ADMIN | {"cluster_name": "prod", "region": "eu-west-1"}
    assert judge(change("aws_eks_access_entry.a", elsewhere)) == {}


def test_terraforms_own_entry_collides_only_when_it_is_made_again(fleet, judge):
    with fleet.events_lost():
        fleet.cluster("prod", env="prod")
        fleet.eks().create_access_entry(clusterName="prod", principalArn=arn("admin"))
    entry = ADMIN | {"cluster_name": "prod"}
    policy = change("aws_eks_access_policy_association.a", entry)
    assert judge(change("aws_eks_access_entry.a", entry, "no-op", entry), policy) == {}
    assert judge(change("aws_eks_access_entry.a", None, "delete", entry)) == {}
    assert len(judge(change("aws_eks_access_entry.a", entry, "delete create", entry))) == 1


@pytest.mark.parametrize(("creator", "said"), [("admin", "would"), ("ci", ""), (None, "may")])
def test_the_creators_entry_is_named_unless_the_creator_is_someone_else(judge, creator, said):
    role = {"assume_role": [{"role_arn": {"constant_value": arn(creator)}}]} if creator else {}
    new = cluster("new", access_config=[BOOTSTRAP])
    named = judge(new, blocks=[block(new["address"])], provider=role)
    assert [line.split()[3] for line in named.values()] == said.split()


def test_unknown_clusters_and_roles_are_found_through_their_references(judge):
    auto = cluster("auto", compute_config=[{"enabled": True, "node_role_arn": arn("nodes")}])
    places = {"a": ("auto", "later"), "b": ("dev", "later"), "c": ("auto", "unmapped")}
    named = judge(
        auto,
        cluster("dev", env="dev"),
        *(change(f"aws_iam_role.{n}", {"name": n, "tags_all": {}}) for n in ("later", "unmapped")),
        *(change(f"aws_eks_access_entry.{name}", {}) for name in places),
        blocks=[
            block(
                f"aws_eks_access_entry.{name}",
                cluster_name=[f"aws_eks_cluster.{on}.id", f"aws_eks_cluster.{on}"],
                principal_arn=[f"aws_iam_role.{role}.arn", f"aws_iam_role.{role}"],
            )
            for name, (on, role) in places.items()
        ],
    )
    assert named.keys() == {"aws_eks_access_entry.a", "aws_eks_cluster.auto"}


@pytest.mark.parametrize(
    ("given", "found"),
    [
        (['module.eks["b"].id', 'module.eks["b"]'], "b"),
        (["module.eks", "each.key"], "a"),
        (["local.name"], "ab"),
    ],
)
def test_references_are_followed_through_modules(given, found):
    eks = {
        "resources": [block("aws_eks_cluster.this")],
        "outputs": {"id": {"expression": {"references": ["aws_eks_cluster.this.id"]}}},
    }
    team = {"resources": [block("aws_eks_addon.this", cluster_name=["var.cluster"])]}
    calls = {"eks": {"module": eks}, "team": block("", cluster=given) | {"module": team}}
    changes = [change(f'module.eks["{key}"].aws_eks_cluster.this', {}) for key in "ab"]
    plan = TerraformPlan.read(
        {
            "resource_changes": [change('module.team["a"].aws_eks_addon.this', {}), *changes],
            "configuration": {"root_module": {"module_calls": calls}},
        }
    )
    sources = References(plan).sources(
        plan.resource_changes[0], "cluster_name", ["aws_eks_cluster"]
    )
    assert sorted(source.module for source in sources) == [f'module.eks["{k}"].' for k in found]
