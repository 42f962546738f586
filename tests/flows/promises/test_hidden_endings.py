"""Access that lingers where no grant accounts for it, or behind a freeze, is not called fine."""

from datetime import datetime

import pytest

from eksid_core.planning.trust.statements import irsa_statement
from tests.flows.promises.test_endings import (
    FREEZE,
    SERVER_ERROR,
    alarm,
    expire,
    grant_admin,
    irsa_role,
    set_trust,
    stale,
)
from tests.flows.promises.test_surprises import ADMIN, admin
from tests.releases.installation import restored
from tests.releases.test_releases import SINCE_0_2
from tests.support.fleet import OPEN_GUARDRAIL, POLICY, arn, in_minutes, mapping

pytestmark = pytest.mark.usefixtures("prod")


def pods(**fields):
    return [mapping("api", podIdentity=[{"namespace": "pay", "serviceAccount": "api", **fields}])]


@pytest.mark.parametrize("error", [SERVER_ERROR, ()])
def test_a_target_role_that_aws_will_not_take_away_is_overdue(fleet, minutes_pass, error):
    fleet.role("api")
    target = arn("warehouse", account="999999999999")
    fleet.apply(mappings=pods(targetRoleArn=target))
    with fleet.failing("eks:UpdatePodIdentityAssociation", *error):
        fleet.store(mappings=pods())
        minutes_pass(60)
        alarmed = alarm(fleet)
        left = fleet.association_details("prod").get("pay/api", {}).get("targetRoleArn")
        assert alarmed or not left, (fleet.rows(), fleet.run("status").code)


@pytest.mark.parametrize("how", ["stuck", "frozen", "report"])
def test_an_admin_policy_added_to_our_entry_that_stays_is_not_fine(fleet, minutes_pass, how):
    role = fleet.role("api", clusters="all", access="view")
    fleet.settle()
    if how == "frozen":
        fleet.retag("prod", **FREEZE)
    if how == "report":
        fleet.sandbox.update_stack({"Mode": "report"})
    fleet.settle()
    with fleet.failing("eks:DisassociateAccessPolicy"):
        fleet.eks().associate_access_policy(
            clusterName="prod",
            principalArn=role,
            policyArn=POLICY.format("ClusterAdmin"),
            accessScope={"type": "cluster"},
        )
        fleet.settle()
        minutes_pass(60)
        fleet.sweep(deep=True)
        assert fleet.entries("prod") == {"api": {"View", *ADMIN}}
        assert fleet.run("status").code == 3, fleet.rows()


def test_renaming_a_mapping_on_a_frozen_cluster_raises_no_alarm(fleet, minutes_pass):
    fleet.role("api")
    fleet.apply(mappings=[mapping("api", access="view")])
    fleet.retag("prod", **FREEZE)
    fleet.settle()
    fleet.apply(mappings=[mapping("api", access="view") | {"name": "renamed"}])
    minutes_pass(16)
    assert not alarm(fleet), fleet.rows()


def test_irsa_is_not_active_once_its_trust_statement_has_ended(fleet, minutes_pass):

    end = in_minutes(60)
    provider = irsa_role(fleet, "api", expires=end)
    set_trust(
        fleet, "api", irsa_statement(provider, ["pay/api"], until=datetime.fromisoformat(end))
    )
    fleet.settle()
    fleet.untag("api", "expires")
    fleet.settle()
    minutes_pass(120)
    fleet.sweep(deep=True)
    assert (fleet.row(kind="irsa")["state"], fleet.run("wait", "--role", "api").code) == (
        "blocked",
        3,
    ), fleet.rows()


def test_the_fix_for_lingering_irsa_releases_nothing_else(fleet, minutes_pass):
    irsa_role(fleet, "other")
    irsa_role(fleet, "api")
    grant_admin(fleet, "api", "1h")
    fleet.untag("api", "clusters", "irsa")
    fleet.settle()
    minutes_pass(16)
    fleet.run_printed(fleet.row(overdue=True)["reason"], "--yes")
    minutes_pass(60)
    expire(fleet)
    assert fleet.entries("prod") == {}


def test_a_typo_beside_a_file_that_gives_the_same_is_not_overdue(fleet, minutes_pass):
    fleet.role("api", clusters="all", access="view")
    fleet.apply(mappings=[mapping("api", access="view")])
    fleet.tag("api", access="veiw")
    fleet.settle()
    minutes_pass(16)
    assert not alarm(fleet)


def test_a_stale_read_at_an_expiry_on_a_frozen_cluster_keeps_the_rest(fleet, minutes_pass):
    fleet.role("boss", clusters="all", access="view")
    fleet.settle()
    before = fleet.sandbox.aws.eks_replica()
    fleet.apply(mappings=admin("boss"))
    fleet.tag("boss", expires=in_minutes(2))
    fleet.retag("prod", **FREEZE)
    fleet.settle()
    minutes_pass(3)
    with stale(fleet, before, "ListAssociatedAccessPolicies"):
        expire(fleet)
    assert fleet.entries("prod") == {"boss": ADMIN}, fleet.rows()


def test_an_account_that_left_before_the_upgrade_is_shown(fleet):
    fleet.sandbox.reset()
    with restored(fleet, SINCE_0_2[0]) as up:
        hub, id = up.hub, up.member.account
        assert hub.rows(account=id)
        del hub.sandbox.members[id]
        hub.sweep()
        assert hub.rows(account=id)


def test_one_stale_read_on_a_frozen_cluster_leaves_no_temporary_admin(fleet, minutes_pass):
    fleet.role("api", clusters="all", access="view")
    fleet.settle()
    before = fleet.sandbox.aws.eks_replica()
    grant_admin(fleet, "api", "1h")
    fleet.retag("prod", **FREEZE)
    fleet.settle()
    minutes_pass(6)
    with stale(fleet, before, "ListAssociatedAccessPolicies"):
        fleet.sweep(deep=True)
    minutes_pass(60)
    expire(fleet)
    minutes_pass(16)
    assert alarm(fleet) or fleet.entries("prod") == {"api": {"View"}}


def test_irsa_is_not_ready_on_a_frozen_cluster_that_has_lost_its_provider(fleet, minutes_pass):
    provider = irsa_role(fleet, "api")
    fleet.retag("prod", **FREEZE)
    fleet.settle()
    minutes_pass(6)
    fleet.iam.delete_open_id_connect_provider(OpenIDConnectProviderArn=provider)
    fleet.sweep()
    assert fleet.run("wait", "--role", "api").code == 3
    assert fleet.row(kind="irsa")["state"] != "active"


def test_a_statement_that_only_invalid_tags_keep_is_not_written_again(fleet, minutes_pass):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    fleet.store("guardrails", guardrails=[OPEN_GUARDRAIL | {"irsa": True, "editTrust": True}])

    def statements():
        return fleet.iam.get_role(RoleName="api")["Role"]["AssumeRolePolicyDocument"]["Statement"]

    fleet.role("api", clusters="all", irsa="pay/api")
    own = statements()
    fleet.settle()
    assert statements() != own
    fleet.tag("api", access="veiw")
    fleet.settle()
    minutes_pass(6)
    set_trust(fleet, "api", *own)
    fleet.sweep(deep=True)
    assert statements() == own
