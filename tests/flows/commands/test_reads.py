"""A narrow question reads only what it needs, and gets its part of the whole answer."""

import re
from collections import Counter
from contextlib import contextmanager
from inspect import isfunction
from threading import get_ident
from types import SimpleNamespace

import pytest
from typer.main import get_command

from benchmarks.commands import CASES
from eksid.api import Installation
from eksid.api.access.inventory import Question
from eksid.api.importing import import_live
from eksid.api.plan.dry_run import ClusterPreview
from eksid.cli.main import app
from eksid.sandbox.aws import AwsError
from eksid_core.readiness.verdict import Selection
from tests.support.fleet import arn, mapping

TEAMS = ("pay", "payroll", "search")
DESCRIBES = ("eks:DescribeAccessEntry", "eks:DescribePodIdentityAssociation")


@pytest.fixture
def eksid(fleet):
    """Each team has an association and an entry on two clusters. `other` was let in by hand."""
    for name in (*TEAMS, "other"):
        fleet.role(name)
    fleet.cluster("prod")
    fleet.cluster("dev", "eu-west-1")
    fleet.eks().create_access_entry(clusterName="prod", principalArn=arn("other"))
    asks = [mapping(t, podIdentity=[f"{t}/api"], access=[f"edit@{t}"]) for t in TEAMS]
    fleet.store(mappings=asks)
    return Installation()


@contextmanager
def intercepting(fleet, see):
    """Shows `see` each call of the command's own."""

    def middleware(call, proceed):
        if ":user/" in call.caller:
            see(call)
        return proceed()

    fleet.sandbox.aws.middleware.append(middleware)
    yield
    fleet.sandbox.aws.middleware.remove(middleware)


def calls_of(fleet, ask):
    calls = []
    with intercepting(fleet, calls.append):
        return ask(), calls


def described(calls):
    """Returns how many entries, and how many associations, were described."""
    return tuple(sum(call.action == action for call in calls) for action in DESCRIBES)


def record_queries(calls):
    """Returns the cluster and the range of each query for records."""
    values = [c.params["ExpressionAttributeValues"] for c in calls if c.operation == "Query"]
    keys = [[value["S"] for value in each.values()] for each in values]
    return {(pk.split("#")[-1], *between) for pk, *between in keys if pk.startswith("resources#")}


def test_who_describes_only_what_a_principal_or_a_namespace_can_be_about(fleet, eksid):
    whole, calls = calls_of(fleet, eksid.who)
    assert described(calls) == (7, 6)

    one, calls = calls_of(fleet, lambda: eksid.who(principal="pay"))
    assert one.access == [each for each in whole.access if each.principal == arn("pay")]
    assert (len(one.access), described(calls)) == (4, (2, 6))

    one, calls = calls_of(fleet, lambda: eksid.who(namespace="pay"))
    assert one.access == [each for each in whole.access if each.may_reach("pay")]
    assert (len(one.access), described(calls)) == (5, (7, 2))

    imported, calls = calls_of(fleet, lambda: import_live(["us-east-1", "eu-west-1"]))
    assert (imported.imported, described(calls)) == (1, (7, 6))


def test_each_narrow_answer_is_the_whole_one_filtered_however_the_access_came_about(fleet):
    fleet.sandbox.update_stack({"ManageTrustPolicies": "true"})
    on_call = "aws-reserved/sso.amazonaws.com/AWSReservedSSO_OnCall_0123456789abcdef"
    for name in ("team/pay", "hop", "target", "by-hand", on_call):
        fleet.role(name)
    fleet.cluster("prod", mode="API_AND_CONFIG_MAP")
    fleet.cluster("dev", "eu-west-1")
    fleet.role("web")
    fleet.iam.create_group(GroupName="devs")
    fleet.iam.create_user(UserName="ann", Path="/people/")
    fleet.iam.add_user_to_group(GroupName="devs", UserName="ann")
    by_hand = {"clusterName": "prod", "principalArn": arn("by-hand")}
    fleet.eks().create_access_entry(**by_hand, kubernetesGroups=["ops"])
    fleet.eks().create_pod_identity_association(
        clusterName="prod", namespace="old", serviceAccount="job", roleArn=arn("team/pay")
    )
    hop = {"namespace": "hop", "serviceAccount": "api", "targetRoleArn": arn("target")}
    people = {"clusters": "all", "access": ["view@pay-*"]}
    fleet.store(
        accessPolicies={"istio": {"clusterRole": "istio-admin"}},
        clusterSettings=[{"clusters": "name:prod", "oidcProvider": True}],
        mappings=[
            mapping("pay", podIdentity=["pay/api"], access=["istio@pay"]),
            mapping("hop", podIdentity=[hop]),
            mapping("web", clusters="name:prod", irsa=["web/api"]),
            {"name": "ann", "user": "ann", "clusters": "name:dev", "access": ["edit@web"]},
            {"name": "devs", "iamGroup": "devs", **people},
            {"name": "on-call", "permissionSet": "OnCall", **people},
        ],
    )
    eksid = Installation()
    whole = eksid.who()
    for principal, namespace, subjects in (
        ("pay", None, {"pay/api", "old/job", "eksid:istio:pay"}),
        (arn("team/pay"), "old", {"old/job", "eksid:istio:pay"}),
        ("team/*", "pay", {"pay/api", "eksid:istio:pay"}),
        ("target", None, {"hop/api"}),
        ("web", None, {"web/api"}),
        ("user/ann", None, {"view@pay-*", "edit@web"}),
        ("group/devs", None, {"view@pay-*"}),
        ("OnCall", None, {"view@pay-*"}),
        ("by-hand", None, {"ops"}),
        (None, "web", {"web/api", "edit@web", "ops", "eksid:istio:pay"}),
        (None, "pay-eu", {"view@pay-*", "ops", "eksid:istio:pay"}),
    ):
        one = eksid.who(principal=principal, namespace=namespace)
        covers = Question(None, principal, namespace).covers
        assert one.access == list(filter(covers, whole.access))
        assert one.implied == list(filter(covers, whole.implied))
        assert {each.subject for each in one.access} == subjects
        assert one.clusters == whole.clusters  # which says that prod has aws-auth too

    rows = eksid.status().grants
    for name in ("prod", "dev"):
        assert eksid.status(cluster=name).grants == [row for row in rows if row.cluster == name]


def test_status_and_wait_read_only_the_records_that_they_are_about(fleet, eksid):
    fleet.store("more", mappings=[mapping("other", clusters="name:none", access=["view"])])
    whole = eksid.status().grants

    one, calls = calls_of(fleet, lambda: eksid.status(cluster="prod"))
    assert one.grants == [row for row in whole if row.cluster == "prod"]
    assert (len(one.grants), record_queries(calls)) == (6, {("prod",)})
    assert "Did you mean prod?" in eksid.status(cluster="prdo").hints[0]
    assert "none on dev" in eksid.status(cluster="dev", principal="other").hints[0]

    asked = {"cluster": "prod", "principal": "pay", "namespace": "pay"}
    one, calls = calls_of(fleet, lambda: eksid.wait(**asked))
    assert (one.ready, len(one.grants), one.grants) == (True, 2, Selection(**asked).select(whole))
    for key, is_read in (("association#pay/api", True), ("association#payroll/api", False)):
        assert any(low <= key <= high for _, low, high in record_queries(calls)) == is_read
    assert {cluster for cluster, *_ in record_queries(calls)} == {"prod"}

    _, calls = calls_of(fleet, lambda: eksid.review(cluster="prod"))
    assert record_queries(calls) == {("prod",)}


def test_diff_reads_no_history_since_it_names_no_caller(fleet, eksid):
    found, calls = calls_of(fleet, lambda: eksid.diff("prod", "dev"))
    assert (found.shared, [each.principal for each in found.first.only_here]) == (6, [arn("other")])
    assert [call for call in calls if "history#" in repr(call.params)] == []
    _, calls = calls_of(fleet, lambda: eksid.who(cluster="prod"))
    assert sum("history#" in repr(call.params) for call in calls) == 1


def test_doctor_reads_records_once_and_takes_no_new_resource_for_an_orphan(fleet, eksid):
    def grant_meanwhile(call):
        if call.operation == "DescribeTrails" and not late:
            late.append(mapping("other", podIdentity=["late/api"]))
            fleet.store("more", mappings=late)

    late = []
    with intercepting(fleet, grant_meanwhile):
        found, calls = calls_of(fleet, eksid.doctor)
    assert "late/api" in fleet.associations("prod")
    assert [each.status for each in found.findings if each.check == "orphans"] == ["ok"]
    queries = [c for c in calls if c.operation == "Query" and "resources#" in repr(c.params)]
    assert len([call for call in queries if call.params["Limit"] > 1]) == 2  # one for each cluster


def test_adopt_and_release_describe_only_what_they_could_hand_over(fleet, eksid):
    def described_by(plan, **only):
        found, calls = calls_of(fleet, lambda: plan(dry_run=True, **only))
        return [(row.cluster, row.resource) for row in found.resources], described(calls)

    assert described_by(eksid.plan_adoption) == ([], (0, 0))

    everything, _ = described_by(eksid.plan_release, everything=True)
    own = [row for row in everything if row[1].endswith(("/pay", "#pay/api"))]
    assert len(own) == 4
    assert described_by(eksid.plan_release, principal="pay") == (own, (3, 2))

    fleet.store("more", mappings=[mapping("other", clusters="name:prod", access=["view"])])
    wanted = [("prod", f"entry#{arn('other')}")]
    assert described_by(eksid.plan_adoption) == (wanted, (1, 0))

    with fleet.events_lost():
        entry = {"clusterName": "prod", "principalArn": arn("pay")}
        fleet.eks().delete_access_entry(**entry)
        fleet.eks().create_access_entry(**entry)
    replaced, _ = described_by(eksid.plan_adoption, principal="pay")
    assert replaced == [("prod", f"entry#{arn('pay')}")]


def test_a_plan_makes_no_read_twice_and_the_next_one_reads_afresh(fleet, eksid):
    path = fleet.file("one", mappings=[mapping("pay", clusters="name:prod", podIdentity=["a/b"])])
    plan, calls = calls_of(fleet, lambda: eksid.plan(path))
    made = Counter((call.action, call.region, repr(call.params)) for call in calls)
    assert [call for call, times in made.items() if times > 1] == []
    assert [(s.cluster, s.resource, s.caused) for s in plan.changes] == [
        ("prod", "association#a/b", True)
    ]
    assert [row.subject for row in plan.grants if row.caused] == ["a/b"]

    with fleet.events_lost():
        fleet.eks("dev").delete_access_entry(clusterName="dev", principalArn=arn("search"))
    causes = {(step.cluster, step.caused) for step in eksid.plan(path).changes}
    assert causes == {("prod", True), ("dev", False)}


def test_a_cluster_that_a_change_does_not_touch_is_planned_once(fleet, eksid, monkeypatch):
    with fleet.events_lost():
        fleet.eks("dev").delete_access_entry(clusterName="dev", principalArn=arn("search"))
    on_prod = {"clusters": "name:prod"}
    for ask, untouched in (
        (mapping("pay", **on_prod, podIdentity=["a/b"]), ["dev"]),
        (mapping("other", clusters="name:dev", access=["view"]), []),  # prod has its entry
        (mapping("search", **on_prod, type="EC2_LINUX"), []),  # a node role, on every cluster
    ):
        path = fleet.file("one", mappings=[ask])
        plan = eksid.plan(path)
        pairs = zip(plan.preview.clusters, plan.before.clusters, strict=True)
        assert [a.cluster.id.name for a, b in pairs if a.changes is b.changes] == untouched
        with monkeypatch.context() as patch:
            patch.setattr(ClusterPreview, "holds_for", lambda *_: False)
            whole = eksid.plan(path)
        assert (plan.changes, plan.grants) == (whole.changes, whole.grants)


def test_a_plan_or_a_handover_reports_each_listing_that_is_refused(fleet, eksid):
    fleet.sandbox.update_stack({"RemoveForeignAccess": "true"})
    path = fleet.file("one", clusterSettings=[{"clusters": "all", "foreignAccess": "remove"}])
    assert [(row.principal, row.code) for row in eksid.plan(path).grants if row.caused] == [
        (arn("other"), "foreign-older")
    ]
    for operation in ("ListAccessEntries", "ListPodIdentityAssociations", "ListNodegroups"):

        def refuse(call, operation=operation):
            if call.operation == operation and call.params["clusterName"] == "prod":
                raise AwsError("AccessDeniedException", "Injected by the test.", 403)

        for command in (
            ("plan", path, "--fail-on", "new-attention"),
            ("adopt", "--orphans", "--dry-run"),
            ("release", "--principal", "pay", "--dry-run"),
        ):
            with intercepting(fleet, refuse):
                ran = fleet.run(*command)
            assert (ran.code, f"/prod: {operation} failed" in ran.err) == (1, True)


def test_an_empty_filter_is_refused_since_it_would_read_as_no_access(fleet):
    for command in ("who", "status", "review", "history", "adopt"):
        for option in ("--cluster", "--principal"):
            ran = fleet.run(command, option, "")
            assert (ran.code, ran.out, "It is empty" in ran.err) == (2, "", True)


def test_a_throttled_region_is_slowed_alone_and_given_up_after_four_tries(
    fleet, eksid, monkeypatch
):
    whole, tries, pausing, slowed = eksid.who().access, Counter(), set(), set()
    clock = SimpleNamespace(monotonic=lambda: 0, sleep=lambda _: pausing.add(get_ident()))
    monkeypatch.setattr("eksid_core.adapters.pacing.time", clock)

    def throttle(times):
        def see(call):
            if get_ident() in pausing:  # in tests, the caller's thread runs the server too
                pausing.remove(get_ident())
                slowed.add((call.service, call.region))
            if call.service == "eks" and call.region == "eu-west-1":
                tries[key := (call.action, repr(call.params))] += 1
                if tries[key] <= times:
                    raise AwsError("TooManyRequestsException", "Injected by the test.", 429)

        tries.clear()
        return intercepting(fleet, see)

    with throttle(3):
        found = eksid.who()
    assert (found.access, found.failures) == (whole, [])
    assert slowed == {("eks", "eu-west-1")}
    with throttle(100):
        found = eksid.who()
    assert found.access == [each for each in whole if each.cluster == "prod"]
    assert (len(found.failures), set(tries.values())) == (2, {4})


def test_the_benchmark_times_every_command_and_every_method():
    assert {case.command.split()[0] for case in CASES} == {*get_command(app).list_commands(None)}
    timed = re.findall(r"eksid\.(\w+)\(", " ".join(case.method or "" for case in CASES))
    assert {*timed} == {n for n, f in vars(Installation).items() if isfunction(f) and n[0] != "_"}
