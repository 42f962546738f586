"""A request gives way to files, tags, revocations, guardrails and the clock."""

from eksid_core.store.files import HEAD
from tests.flows.requests.support import GIVEN, PAY, PREVIEWS, ROLE
from tests.support.fleet import OPEN_GUARDRAIL, mapping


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


def test_a_revoked_principal_can_neither_ask_nor_be_asked_for(teams):
    teams.ask()
    for principal in (teams.home.arn(PAY), teams.home.arn(ROLE)):
        assert teams.access() == GIVEN
        ran = teams.hub.run("revoke", principal, "--reason", "Leaked", "--yes")
        assert (ran.code, teams.access()) == (0, {}), ran
        for subject in ("payments-pr-1/api", "payments-pr-2/api"):
            assert teams.refused(subject)["code"] == "revoked"
        assert teams.access() == {}
        assert teams.hub.run("reinstate", principal, "--yes").code == 0
        teams.hub.settle()


def test_tightening_the_guardrail_ends_the_request(teams):
    teams.ask()
    for change in (
        {"requesters": ["role/ci/{team}/release"]},
        {"maxDuration": "1d"},
    ):
        assert teams.access() == GIVEN
        teams.allow(**change)
        assert teams.access() == {}, change
        teams.allow()
    for_tags = {name: value for name, value in PREVIEWS.items() if name != "requesters"}
    teams.hub.store("previews", accounts="all", guardrails=[for_tags])
    assert teams.access() == {}
    ends = [line for line in teams.history() if line["action"] == "revoked"]
    assert [line["subject"] for line in ends] == ["payments-pr-1/api"] * 3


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
