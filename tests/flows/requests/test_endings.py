"""A request gives way to files, tags, revocations, guardrails and the clock."""

from datetime import UTC, datetime, timedelta
from functools import partial
from unittest.mock import Mock

import pytest

from eksid_core.adapters.aws import Later
from eksid_core.store.files import HEAD
from eksid_core.store.requests import RequestStore
from tests.flows.requests.support import GIVEN, IN_A_MEMBER, PAY, PREVIEWS, ROLE
from tests.support.fleet import OPEN_GUARDRAIL, mapping

TIGHTER = PREVIEWS | {"maxDuration": "1d"}


def applied(teams, guardrail):
    file = teams.hub.file("previews", accounts="all", guardrails=[guardrail])
    ran = teams.hub.run("apply", file, "--yes")
    teams.hub.settle()
    assert ran.code in (0, 3), ran
    return ran


def test_a_request_takes_no_service_account_from_a_file_a_tag_or_an_earlier_request(teams):
    home, subjects = teams.home, [f"payments-pr-{number}/api" for number in range(4)]
    home.role("filed")
    home.role("tagged", clusters="dev", pod_identity=subjects[1])
    home.role("apps/payments/preview-rival")
    home.eks("dev").create_pod_identity_association(
        clusterName="dev",
        namespace="payments-pr-3",
        serviceAccount="api",
        roleArn=home.arn("filed"),
    )

    def platform(*mapped):
        filed = mapping("filed", clusters="dev", podIdentity=list(mapped))
        teams.hub.store(accounts=[home.account], guardrails=[OPEN_GUARDRAIL], mappings=[filed])

    platform(subjects[0])
    teams.ask(subjects[2], role="preview-rival")
    holders = ["filed", "tagged", "apps/payments/preview-rival", "filed"]
    for subject, holder in zip(subjects[:3], holders, strict=False):
        assert holder.rpartition("/")[2] in teams.refused(subject)["detail"]
    assert teams.ask(subjects[3], "--wait").code == 3
    assert teams.access() == {"dev": dict(zip(subjects, holders, strict=True))}

    # They take one from a request that came first.
    teams.ask("payments-pr-4/api")
    home.tag("tagged", pod_identity=f"{subjects[1]} payments-pr-4/api")
    platform(subjects[0], subjects[2])
    now = teams.access()["dev"]
    assert (now[subjects[2]], now["payments-pr-4/api"]) == ("filed", "tagged")


@pytest.mark.parametrize("by", ["file", "tag"])
def test_a_request_gives_way_to_later_irsa_for_as_long_as_that_lasts(teams, minutes_pass, by):
    home, subject = teams.home, "payments-pr-1/api"
    expires = (datetime.now(UTC) + timedelta(hours=1)).strftime("%Y-%m-%dT%H:%M:%SZ")
    asked = {"clusters": "dev", "irsa": subject, "expires": expires}
    teams.hub.store(guardrails=[OPEN_GUARDRAIL | {"irsa": True}])
    source = teams.ask(subject, "--json").json["source"]
    home.role("owner", **asked if by == "tag" else {})
    if by == "file":
        teams.hub.store(mappings=[mapping("owner", **asked)])
    home.settle()
    assert (teams.access(), home.row(source=source)["code"]) == ({}, "outranked")

    # A pass about the association alone must find the IRSA too, even by a damaged record.
    (record,) = [item for item in home.table() if item["sk"]["S"].startswith("trust#")]
    put = partial(
        teams.sandbox.client("dynamodb").put_item, TableName=home.sandbox.outputs["TableName"]
    )
    for item in (record | {"body": {"S": "{"}}, record):
        put(Item=item)
        home.run("wait", "--role", "preview-api")
        home.settle()
        assert teams.access() == {}

    minutes_pass(61)
    home.sweep()
    assert teams.access() == GIVEN


def test_a_revoked_principal_can_neither_ask_nor_be_asked_for(teams):
    for principal in (teams.home.arn(PAY), teams.home.arn(ROLE)):
        teams.ask()
        assert teams.access() == GIVEN
        ran = teams.hub.run("revoke", principal, "--reason", "Leaked", "--yes")
        assert (ran.code, teams.access(), teams.listed()) == (0, {}, []), ran
        for subject in ("payments-pr-1/api", "payments-pr-2/api"):
            assert teams.refused(subject)["code"] == "revoked"
        assert teams.hub.run("reinstate", principal, "--yes").code == 0
        teams.hub.settle()
        assert (teams.access(), teams.listed()) == ({}, [])


def test_reinstating_returns_what_an_administrator_gave_and_no_request(teams):
    hub, given = teams.hub, ("--role", ROLE, "--clusters", "dev", "--for", "1h", "--reason", "Fix")
    teams.ask()
    hub.run("grant", *given, "--pod-identity", "payments/fix", "--yes")
    hub.run("revoke", "preview-api", "--reason", "Leaked", "--yes")
    hub.run("reinstate", "preview-api", "--yes")
    hub.settle()
    assert teams.access() == {"dev": {"payments/fix": ROLE}}


def test_tightening_the_guardrail_ends_the_request_for_good(teams):
    for_tags = {name: value for name, value in PREVIEWS.items() if name != "requesters"}
    for tighter in (
        PREVIEWS | {"requesters": ["role/ci/{team}/release"]},
        TIGHTER,
        for_tags,
    ):
        teams.ask()
        assert teams.access() == GIVEN
        applied(teams, tighter)
        assert (teams.access(), teams.listed()) == ({}, []), tighter
        teams.allow()
        assert teams.access() == {}
    ends = [line for line in teams.history() if line["action"] == "revoked"]
    assert [(e["subject"], e["cause"]) for e in ends] == [
        ("payments-pr-1/api", "apply previews")
    ] * 3
    assert any("at most 24h" in line["detail"] for line in teams.history())


def test_a_request_keeps_what_is_still_allowed_and_gets_the_rest_only_by_asking_again(teams):
    everywhere, both = PREVIEWS | {"clusters": "all"}, GIVEN | {"prod": GIVEN["dev"]}
    applied(teams, everywhere)
    teams.ask(clusters="all")
    assert teams.access() == both
    for guardrail, code in ((PREVIEWS, "outside-guardrail"), (everywhere, "ask-again")):
        applied(teams, guardrail)
        assert (teams.access(), len(teams.listed())) == (GIVEN, 1)
        assert teams.hub.row(cluster="prod")["code"] == code
    (answer,) = teams.hub.run("explain", ROLE, "--cluster", "prod", "--json").json["answers"]
    assert (answer["code"], "eksid grant" in answer["fix"]) == ("ask-again", True)
    teams.ask(clusters="all")
    assert teams.access() == both


@pytest.mark.parametrize("following", [PREVIEWS, TIGHTER], ids=["wider", "same"])
def test_the_next_apply_ends_the_requests_that_an_interrupted_one_left(teams, following):
    teams.ask()
    file = teams.hub.file("previews", accounts="all", guardrails=[TIGHTER])
    with teams.monkeypatch.context() as patch:
        patch.setattr(RequestStore, "put", Mock(side_effect=Later("The table is busy.")))
        ran = teams.hub.run("apply", file, "--yes")
    teams.hub.settle()
    assert (ran.code, "The files are applied" in ran.err, teams.access()) == (1, True, {})
    applied(teams, following)
    assert (teams.access(), teams.listed()) == ({}, [])


def test_a_guardrail_that_follows_a_retag_takes_nothing_though_the_event_is_late(teams):
    teams.ask(clusters="dev")
    with teams.home.events_lost():
        teams.home.retag("dev", env="development")
    applied(teams, PREVIEWS | {"clusters": "env=development"})
    assert (teams.access(), len(teams.listed())) == (GIVEN, 1)


def test_a_request_keeps_its_part_on_a_cluster_whose_item_is_damaged(teams):
    applied(teams, PREVIEWS | {"clusters": "all"})
    teams.ask(clusters="all")
    pk = {"S": f"clusters#{teams.home.account}#global"}
    (dev,) = [i for i in teams.hub.table() if i["pk"] == pk and i["sk"]["S"].endswith("dev")]
    table = teams.sandbox.outputs["TableName"]
    teams.sandbox.client("dynamodb").put_item(TableName=table, Item=dev | {"body": {"S": "{"}})
    applied(teams, PREVIEWS)
    assert (teams.access(), len(teams.listed())) == (GIVEN, 1)


@IN_A_MEMBER
@pytest.mark.parametrize("cluster", ["seen", "frozen", "out of reach"])
def test_the_plan_warns_of_each_request_that_the_apply_ends(teams, cluster):
    source = teams.ask("payments-pr-1/api", "--json").json["source"]
    if cluster == "frozen":
        teams.home.retag("dev", **{"eksid/ignore": "true"})
        teams.home.settle()
    if cluster == "out of reach":  # the spoke does not name this role
        keys = teams.sandbox.credentials(teams.sandbox.outputs["AdministratorPolicyArn"])
        for name, value in keys.items():
            teams.monkeypatch.setenv(name, value)
    assert "for good" not in applied(teams, PREVIEWS | {"maxDuration": "2d"}).out
    assert f"{source} ends for good" in applied(teams, PREVIEWS | {"maxDuration": "1d"}).out
    applied(teams, PREVIEWS)
    assert (teams.access(), teams.listed()) == ({}, [])


def test_repairing_damaged_files_takes_nothing_from_a_request(teams):
    teams.hub.store("open", guardrails=[OPEN_GUARDRAIL])
    teams.ask()
    table = teams.sandbox.outputs["TableName"]
    for item in teams.hub.table():
        if item["sk"]["S"].startswith("model#"):
            damaged = item | {"body": {"S": "{"}}
            teams.sandbox.client("dynamodb").put_item(TableName=table, Item=damaged)
    assert teams.hub.run("files", "delete", "open", "--yes").code == 0
    applied(teams, PREVIEWS)
    assert (teams.access(), len(teams.listed())) == (GIVEN, 1)


def test_a_request_ends_with_its_role_and_frees_its_place(teams, monkeypatch):
    monkeypatch.setattr("eksid_core.model.requests.MOST_REQUESTS", 1)
    teams.ask()
    teams.home.iam.delete_role(RoleName="preview-api")
    for step in (lambda: None, lambda: teams.home.role(ROLE)):
        step()
        teams.hub.settle()
        assert (teams.access(), teams.listed()) == ({}, [])
        assert teams.hub.run("grant", "--list", "--json").json["grants"] == []
    assert (teams.ask().code, teams.access(), len(teams.listed())) == (0, GIVEN, 1)
    assert teams.refused("payments-pr-2/api")["code"] == "too-many-requests"


def test_a_request_ends_on_time_or_when_told_though_the_files_are_unreadable(teams, minutes_pass):
    teams.ask(**{"for": "1h"})
    id = teams.ask("payments-pr-2/api", "--json").json["id"]
    (head,) = [item for item in teams.hub.table() if item["sk"]["S"] == HEAD]
    table = teams.sandbox.outputs["TableName"]
    teams.sandbox.client("dynamodb").put_item(TableName=table, Item=head | {"body": {"S": "{"}})

    assert teams.ask().code == 1  # nothing can be judged, so nothing is renewed
    assert teams.run(teams.keys(), "grant", "--end", id, "--yes").code == 0
    for minutes, access in ((59, GIVEN), (2, {})):
        minutes_pass(minutes)
        teams.sandbox.fire("ExpirySweep")
        teams.hub.settle()
        assert teams.access() == access
    ends = [line["subject"] for line in teams.history() if line["action"] in ("revoked", "expired")]
    assert ends == ["payments-pr-2/api", "payments-pr-1/api"]
