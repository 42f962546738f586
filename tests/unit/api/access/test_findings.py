"""What a review makes of an inventory. Nothing here needs the sandbox."""

import json
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from eksid.api.access.inventory import Inventory, ListedCluster, Question
from eksid.api.access.irsa import irsa_access
from eksid.api.access.model import Access, Origin, Resource
from eksid.api.access.review import review
from eksid.api.access.review.survey import Survey
from eksid.api.access.verdicts import Judge
from eksid.sandbox import ACCOUNT, REGION
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AccessPolicy, Overrides
from eksid_core.model.principals import Identity
from eksid_core.model.settings import Settings
from eksid_core.model.text import Invalid, overlap
from eksid_core.planning.principals import Reading
from eksid_core.planning.resources import Live
from eksid_core.planning.trust.statements import POD_STATEMENT, irsa_statement
from tests.support.fleet import arn
from tests.support.paths import ROOT

NOW = datetime(2027, 6, 1, tzinfo=UTC)
SETTINGS = Settings("aws", ACCOUNT, REGION, (REGION,))
ASKED = (Origin("tags"),)
ISSUER = "oidc.example/id/prod"
PROVIDER = arn(ISSUER, "oidc-provider")


def way(role, kind, subject, namespace=None, cluster="prod", **more):
    more = {"owner": "eksid", "grants": ASKED} | more
    principal = role if role.startswith("arn:") else arn(role)
    return Access(ACCOUNT, REGION, cluster, principal, kind, subject, namespace, **more)


def access(role, subject, **more):
    return way(role, "access", subject, subject.partition("@")[2] or "*", **more)


def pods(role, subject, **more):
    return way(role, "pod-identity", subject, subject.partition("/")[0], **more)


def role(name, *trust, age=500, idle=0):
    identity = Identity(arn(name), name, NOW - timedelta(days=age))
    used = None if idle is None else NOW - timedelta(days=idle)
    document = json.dumps({"Version": "2012-10-17", "Statement": list(trust)})
    return Reading(identity, trust=document, last_used=used)


def reviewed(
    *ways, roles=(), policy=None, principal=None, cluster=None, members=None, overrides=None
):
    names = sorted({"prod", *(each.cluster for each in ways)})
    inventory = Inventory(NOW, list(ways), question=Question(cluster))
    for name in names:
        id = ClusterId(ACCOUNT, REGION, name)
        inventory.clusters.append(ListedCluster(ACCOUNT, REGION, name))
        cluster_arn = f"arn:aws:eks:{REGION}:{ACCOUNT}:cluster/{name}"
        issuer = f"https://oidc.example/id/{name}"
        inventory.described[id] = Cluster(id, cluster_arn, NOW, issuer=issuer)
    named = {
        each for w in ways for each in (w.principal, w.target_role) if f":{ACCOUNT}:" in str(each)
    }
    roles = [*(role(each.rpartition("/")[2]) for each in named), *roles]
    inventory.iam = {ACCOUNT: {f"role/{each.identity.id}": each for each in roles}} | (
        members or {}
    )
    given = {(each.cluster, each.principal, each.subject) for each in ways if each.kind == "irsa"}
    trusted = irsa_access([], inventory.iam, inventory.described.values())
    ways += tuple(e for e in trusted if (e.cluster, e.principal, e.subject) not in given)
    judge = Judge(inventory.iam, overrides or Overrides(), SETTINGS, NOW)
    inventory.access = [judge.judged(each, inventory.described[each.cluster_id]) for each in ways]
    policies = {ACCOUNT: {policy.name: policy} if policy else {}}
    return review.findings(Survey(inventory, policies), principal, 90)


def drawn(findings):
    """Each principal's paths, with a ? on those that are not certain."""
    return {
        " > ".join(each.rpartition(":role/")[2] for each in (who, *(s.name for s in path.steps)))
        + ("" if path.certain else "?")
        for finding in findings
        for who in finding.principals
        for path in finding.paths
    }


def codes(findings):
    return [(each.code, each.severity) for each in findings]


@pytest.mark.parametrize(
    ("subject", "mark"),
    [
        ("edit@pay", ""),
        ("admin@pay", ""),
        ("cluster-admin@pay", ""),
        ("edit@p*", ""),
        ("edit", ""),
        ("cluster-admin", ""),
        ("admin-view@pay", "?"),
        ("AmazonFuturePolicy@pay", "?"),
        ("edit@payments", None),
        ("edit@dev-*", None),
        ("view", None),
        ("AmazonEKSSecretAdminPolicy@pay", "?"),
        ("AmazonEKSComputeClusterPolicy", None),
    ],
)
def test_a_path_follows_what_the_aws_policy_allows_and_its_scope(subject, mark):
    found = drawn(reviewed(access("dev", subject), pods("api", "pay/api")))
    assert found == (set() if mark is None else {f"dev > {subject} > pay/api > api{mark}"})


@pytest.mark.parametrize(
    ("group", "resource", "verb", "names", "reached"),
    [
        ("", "pods", "create", [], "api web"),
        ("*", "*", "*", [], "api web"),
        ("apps", "deployments", "patch", [], "api web"),
        ("batch", "*", "create", [], "api web"),
        ("", "*/exec", "create", [], "api web"),
        ("", "pods/ephemeralcontainers", "patch", [], "api web"),
        ("", "serviceaccounts/token", "create", ["api"], "api"),
        ("", "pods/exec", "get", [], "api? web?"),
        ("", "pods/exec", "create", ["toolbox"], "api? web?"),
        ("apps", "deployments", "patch", ["site"], "api? web?"),
        ("", "serviceaccounts", "impersonate", [], "api? web?"),
        ("", "pods", "create", ["toolbox"], ""),
        ("", "pods", "delete", [], ""),
        ("", "pods/*", "create", [], ""),
        ("", "deployments", "create", [], ""),
        ("", "pods/log", "*", [], ""),
        ("apps", "deployments/scale", "patch", [], ""),
        ("", "nodes/proxy", "create", [], ""),
        ("rbac.authorization.k8s.io", "*", "*", [], "api web"),
        ("rbac.authorization.k8s.io", "clusterroles", "bind", [], ""),
    ],
)
def test_a_path_follows_a_custom_policys_rules(group, resource, verb, names, reached):
    rule = {"apiGroups": [group], "resources": [resource], "verbs": [verb], "resourceNames": names}
    found = reviewed(
        way("dev", "group", "eksid:ops:pay"),
        *(pods("api", "pay/api"), pods("web", "pay/web"), pods("far", "other/far")),
        policy=AccessPolicy("ops", json.dumps([rule])),
    )
    assert sorted(each.rpartition(" ")[2] for each in drawn(found)) == reached.split()


def test_where_rbac_decides_the_finding_says_so_and_stays_short():
    apps = [pods(f"app{n}", f"ns{n}/app") for n in range(30)]
    ways = way("ops", "group", "sre"), way("dev", "group", "eksid:deploy:ns1"), *apps
    by_role, by_group = reviewed(*ways, policy=AccessPolicy("deploy", cluster_role="deployer"))
    assert drawn([by_role]) == {"dev > deploy@ns1 > ns1/app > app1?"}
    assert (by_group.code, len(by_group.paths)) == ("rbac-decides", 10)
    assert "30 other roles" in by_group.summary
    assert all("RBAC" in each.evidence[0] and not each.certain for each in (by_role, by_group))
    assert "ops > group sre > ns29/app > app29?" in drawn(reviewed(*ways, principal="app29"))


def test_a_path_needs_both_halves_alive_on_one_cluster():
    dead = {"dead": "The role was deleted.", "fix": "Delete it."}
    found = reviewed(
        access("dev", "edit@pay"),
        access("gone", "edit@pay", **dead),
        pods("elsewhere", "pay/a", cluster="test"),
        pods("deleted", "pay/b", **dead),
        pods("dev", "pay/itself"),
    )
    assert codes(found) == [("dead-access", "medium")] * 2


def test_a_path_goes_through_target_roles_and_other_clusters_and_ends_at_an_administrator():
    ways = (
        access("dev", "edit@ci"),
        pods("runner", "ci/runner", target_role=arn("deployer")),
        access("runner", "edit@never"),  # its pods get only the target's credentials
        pods("never", "never/app"),
        access("deployer", "edit@gitops", cluster="hub"),
        pods("argo", "gitops/argo", cluster="hub"),
        access("argo", "cluster-admin"),
        access("argo", "edit@ci"),  # a cycle
    )
    trust = {"Effect": "Allow", "Principal": {"AWS": arn("runner")}, "Action": "sts:*"}
    roles = [role("deployer", trust)]
    (finding,) = reviewed(*ways, roles=roles, principal="dev")
    first = "dev > edit@ci > ci/runner > runner > deployer"
    assert drawn([finding]) == {first, f"{first} > edit@gitops > gitops/argo > argo"}
    assert (finding.severity, finding.paths[0].role) == ("high", arn("argo"))
    assert f"{arn('argo')} administers prod." in finding.evidence
    found = reviewed(*ways, roles=roles, principal="argo")
    reaching = {who for each in found for who in each.principals}
    assert reaching == {arn("dev"), arn("deployer"), arn("argo")}


def test_a_tidy_fleet_gives_a_short_review_with_the_worst_first():
    on = [{"cluster": f"c{n}"} for n in range(20)]
    found = reviewed(
        *(access(name, "cluster-admin", **each) for name in ("ann", "bob") for each in on),
        *(access(f"dev{n}", "edit@pay", **each) for n in range(30) for each in on),
        *(access(f"reader{n}", "view", **each) for n in range(30) for each in on),
        *(pods("api", "pay/api", **each) for each in on),
        *(access("aws-service-role/eks/X", "AmazonEKSEventPolicy", **each) for each in on),
    )
    assert [(each.code, each.severity, len(each.principals)) for each in found] == [
        ("administrator", "medium", 2),
        ("indirect-path", "medium", 30),
        ("indirect-path", "low", 2),
    ]
    assert {len(each.clusters) for each in found} == {20}


BY_HAND = {"owner": "other", "grants": ()}


def until(days):
    return {"grants": (Origin("grant/1", expires=NOW + timedelta(days=days)),)}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (access("a", "view"), None),
        (access("a", "cluster-admin@pay"), None),
        (access("a", "cluster-admin", **BY_HAND), ("administrator", "high")),
        (way("a", "group", "eksid:root"), ("administrator", "medium")),
        (way("a", "group", "eksid:root:pay"), None),
        (access("a", "edit"), ("escalation", "high")),
        (access("a", "admin@kube-*"), ("escalation", "high")),
        (access("a", "admin-view"), ("escalation", "medium")),
        (access("a", "view", **BY_HAND), ("foreign-access", "low")),
        (access("a", "view", code="foreign-older", **BY_HAND), ("foreign-access", "medium")),
        (pods("a", "kube-system/ebs", owner="add-on", grants=()), None),
        (access("a", "view", grants=()), ("unasked-access", "medium")),
        (access("a", "view", code="revoked", **BY_HAND), ("revoked-access", "high")),
        (way("a", "node", "EC2_LINUX", **BY_HAND), ("node-role", "info")),
        (access(arn("a", account="999999999999"), "view"), ("other-account", "low")),
        (pods("a", "n/a", target_role=arn("b", account="999999999999")), ("other-account", "low")),
        (pods("a", "n/a", code="trust-unknown"), ("unclear-trust", "low")),
        (access("a", "view", **until(15)), None),
        (access("a", "view", **until(13)), ("ends-soon", "info")),
    ],
)
def test_each_way_in_gets_the_finding_that_it_deserves(given, expected):
    found = reviewed(given, policy=AccessPolicy("root", cluster_role="cluster-admin"))
    assert codes(found) == ([expected] if expected else [])


@pytest.mark.parametrize(
    ("age", "idle", "evidence"),
    [
        (500, 89, None),
        (89, None, None),
        (500, 91, "IAM last saw it used on 2027-03-02, for any purpose."),
        (500, None, "IAM has no record of its use, and keeps one for 400 days."),
    ],
)
def test_a_role_is_unused_only_as_far_as_iam_says(age, idle, evidence):
    roles = [role("a", age=age, idle=idle), role("no-access", idle=None)]
    found = reviewed(access("a", "view"), roles=roles)
    assert [each.evidence for each in found] == ([(evidence,)] if evidence else [])


def pod_trust(**tests):
    tests = {f"aws:RequestTag/{key.replace('_', '-')}": value for key, value in tests.items()}
    return POD_STATEMENT | {"Condition": {"StringLike": tests}}


@pytest.mark.parametrize(
    ("trust", "admits"),
    [
        (pod_trust(kubernetes_namespace="pay", kubernetes_service_account="api"), None),
        (POD_STATEMENT, "any service account"),
        (pod_trust(eks_cluster_name="test"), "any service account"),
        (pod_trust(kubernetes_namespace="pay"), "pay/*"),
        (pod_trust(kubernetes_namespace=["pay", "x"], kubernetes_service_account="api"), "x/api"),
    ],
)
def test_pod_identity_trust_is_set_against_the_roles_associations(trust, admits):
    ways = pods("api", "pay/api"), pods("api", "pay/api", cluster="test")
    found = reviewed(*ways, roles=[role("api", trust)])
    expected = [(f"Its trust policy admits {admits}.",)] if admits else []
    assert [each.evidence for each in found] == expected
    narrowed = reviewed(*ways, roles=[role("api", trust)], cluster="*")
    assert narrowed == ([] if admits == "x/api" else found)  # another cluster may need that one


def test_roles_with_the_same_trust_share_a_finding_whatever_their_clusters():
    ways = pods("a", "pay/a"), pods("b", "pay/b", cluster="test")
    (found,) = reviewed(*ways, roles=[role(name, POD_STATEMENT) for name in "ab"])
    assert (found.principals, len(found.clusters)) == ((arn("a"), arn("b")), 2)


def irsa_trust(*subs, aud="sts.amazonaws.com"):
    tests = {f"{ISSUER}:sub": list(subs)} if subs else {}
    tests |= {f"{ISSUER}:aud": aud}
    return irsa_statement(PROVIDER, []) | {"Condition": {"StringLike": tests}}


SUB = "system:serviceaccount:"


@pytest.mark.parametrize(
    ("trust", "severity", "through"),
    [
        (irsa_trust(f"{SUB}pay:api"), None, None),
        (irsa_trust(f"{SUB}pay:api", f"{SUB}dev-1:job"), "medium", "dev-1/job"),
        (irsa_trust(f"{SUB}pay:*"), "high", None),
        (irsa_trust(f"{SUB}*:api"), "high", "*/api"),
        (irsa_trust(f"{SUB}pay:api", f"{SUB}d*"), "high", "d*/*"),
        (irsa_trust(), "high", "*/*"),
        (irsa_trust(f"{SUB}*-api"), "high", "*/*-api"),
        (irsa_trust(f"{SUB}dev-1:job", aud="my-app"), "medium", "dev-1/job"),
    ],
)
def test_irsa_trust_is_set_against_the_grants_and_its_patterns_make_paths(trust, severity, through):
    ways = way("api", "irsa", "pay/api", "pay"), access("dev", "edit@dev-*")
    found = reviewed(*ways, roles=[role("api", trust)])
    wide = [each.severity for each in found if each.code == "irsa-trust-too-wide"]
    assert wide == ([severity] if severity else [])
    assert drawn(found) == ({f"dev > edit@dev-* > {through} > api"} if through else set())


def test_irsa_that_eksid_was_never_asked_for_is_foreign_and_makes_paths():
    denied = irsa_statement(PROVIDER, ["pay/no"]) | {"Effect": "Deny"}
    roles = [
        role("legacy", irsa_statement(PROVIDER, ["pay/old", "pay/no"]), denied),
        role("github", irsa_statement(arn("ci.example", "oidc-provider"), ["pay/ci"])),
    ]
    found = reviewed(access("dev", "edit@pay"), roles=roles)
    assert codes(found) == [("indirect-path", "medium"), ("foreign-access", "low")]
    assert drawn(found) == {"dev > edit@pay > pay/old > legacy"}


def test_a_pattern_with_exceptions_makes_no_certain_path():
    denied = irsa_trust(f"{SUB}pay:*") | {"Effect": "Deny"}
    found = reviewed(access("dev", "edit@pay"), roles=[role("wide", irsa_trust(), denied)])
    assert drawn(found) == {"dev > edit@pay > */* > wide?"}


def test_impersonating_the_masters_is_an_escalation():
    rule = {"apiGroups": [""], "resources": ["users", "groups"], "verbs": ["impersonate"]}
    policy = AccessPolicy("su", json.dumps([rule | {"resourceNames": ["me", "system:masters"]}]))
    assert codes(reviewed(way("a", "group", "eksid:su"), policy=policy)) == [("escalation", "high")]


def test_a_members_principal_and_a_target_role_can_be_dead():
    member = "222222222222"
    live = Live(
        Entry("", policies={"AmazonEKSEditPolicy": ("pay",)}), created=NOW - timedelta(days=10)
    )
    ways = []
    for principal in (arn(name, account=member) for name in ("gone", "new", "old")):
        entry = Resource(ResourceKey.of("entry", principal), live)
        ways.append(access(principal, "edit@pay", resource=entry))
    ways += [pods("api", "pay/api", target_role=arn("gone", account=member))]
    found = reviewed(
        *ways, members={member: {"role/new": role("new", age=1), "role/old": role("old")}}
    )
    assert {each.code for each in found} == {"dead-access"}
    assert {who.rpartition("/")[2] for each in found for who in each.principals} == {
        "gone",
        "new",
        "api",
    }


def test_a_principal_is_not_told_that_it_can_reach_itself():
    ways = access("a", "edit@x"), access("b", "edit@x"), pods("a", "x/a")
    assert drawn(reviewed(*ways, principal="b")) == {"b > edit@x > x/a > a"}
    assert drawn(reviewed(*ways, principal="a")) == {"b > edit@x > x/a > a"}


def test_a_mistyped_principal_is_not_a_clean_review():
    with pytest.raises(Invalid, match="Did you mean payments"):
        reviewed(access("payments", "view"), principal="paymnets")


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("a", "a", True),
        ("a*", "*b", True),
        ("ab*", "a*c", True),
        ("a*", "b*", False),
        ("*a", "*b", False),
        ("a*b", "ab", True),
        ("a*b", "ac", False),
    ],
)
def test_patterns_overlap_if_some_name_fits_both(one, other, expected):
    assert (overlap(one, other), overlap(other, one)) == (expected, expected)


def test_the_docs_list_every_code_and_no_other():
    package = Path(review.__file__).parent
    source = "".join(each.read_text() for each in package.glob("*.py"))
    used = re.findall(r'(?:Concern\(|Finding\(|code=|GAP = )\s*"([a-z-]+)"', source)
    page = (ROOT / "docs/inspecting.md").read_text()
    table = page.partition("\n### The codes of review\n")[2].partition("\n#")[0]
    assert sorted(re.findall(r"(?m)^\| `([^`]+)` \|", table)) == sorted({*used})


def test_a_trust_pattern_with_a_question_mark_is_found():
    statement = irsa_statement(PROVIDER, ["pay/api"])
    statement["Condition"] = {"StringLike": {f"{ISSUER}:sub": "system:serviceaccount:pay:api-?"}}
    found = reviewed(roles=[role("wide", statement)])
    assert ("irsa-trust-too-wide", "high") in codes(found)
