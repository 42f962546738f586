"""The fix that a grant's reason prints works."""

import pytest

from tests.support.fleet import POLICY, arn, mapping


@pytest.fixture(autouse=True)
def prod(fleet):
    fleet.cluster("prod")
    fleet.role("app")
    fleet.settle()


def test_each_printed_adopt_command_ends_its_conflict(fleet):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    for role in ("wider", "bare", "node"):
        fleet.eks().create_access_entry(clusterName="prod", principalArn=fleet.role(role))
    fleet.eks().associate_access_policy(
        clusterName="prod",
        principalArn=arn("wider"),
        policyArn=POLICY.format("Admin"),
        accessScope={"type": "cluster"},
    )
    fleet.eks().create_pod_identity_association(
        clusterName="prod", namespace="shop", serviceAccount="api", roleArn=fleet.role("other")
    )
    fleet.iam.create_open_id_connect_provider(Url=fleet.issuer("prod"), ClientIDList=["other"])
    fleet.role("web")
    fleet.store(
        mappings=[
            mapping("wider", access="view"),
            mapping("bare", access="view"),
            mapping("node", type="EC2_LINUX"),
            mapping("app", podIdentity="shop/api"),
            mapping("web", irsa="shop/api"),
        ]
    )
    # The provider is last, since its command is for the whole cluster.
    conflicts = sorted(fleet.rows(state="conflict"), key=lambda row: not row["principal"])
    conflicts = [row for row in conflicts if row["kind"] != "irsa"]  # it shares the provider's
    assert len(conflicts) == 5
    for left, row in zip((5, 4, 3, 2, 0), conflicts, strict=True):
        assert fleet.run_printed(row["reason"], "--yes").code == 0
        assert len(fleet.rows(state="conflict")) == left
    assert {row["state"] for row in fleet.rows()} == {"active"}


def test_someone_elses_association_needs_no_right_to_pass_its_role(fleet):
    fleet.sandbox.update_stack({"PassableRoles": arn("apps/*")})
    fleet.eks().create_pod_identity_association(
        clusterName="prod", namespace="shop", serviceAccount="api", roleArn=arn("app")
    )
    asks = {"podIdentity": ["shop/api", "shop/web"]}
    fleet.store(mappings=[{"name": "app", "role": "app", "clusters": "all", **asks}])
    states = {row["subject"]: row["state"] for row in fleet.rows()}
    assert states == {"shop/api": "external", "shop/web": "blocked"}
