"""`plan`, `status` and `explain` make the same suggestion for a selector that nearly matches."""

from tests.flows.organization.support import PAY, WEB, Organization
from tests.support.fleet import OPEN_GUARDRAIL, mapping

SUGGESTION = "Did you mean env=dev?"


def test_a_selector_that_nearly_matches_needs_attention_until_it_is_corrected(fleet):
    fleet.cluster("blue", env="dev"), fleet.cluster("green", env="prod")
    fleet.role("tagged"), fleet.role("filed")
    fleet.allow_everything()
    fleet.sweep()
    mappings = [mapping("filed", clusters="dev", access=["view"])]
    tags = ("--role", "tagged", "--tag", "eksid/clusters=dev", "--tag", "eksid/access=view")
    for arguments in (tags, [fleet.file("team", mappings=mappings)]):
        ran = fleet.run("plan", *arguments, "--fail-on", "new-attention")
        assert (ran.code, SUGGESTION in ran.out) == (3, True)

    fleet.tag("tagged", clusters="dev", access="view")
    fleet.store("team", mappings=mappings)
    fleet.settle()
    ran = fleet.run("status", "--attention")
    assert (ran.code, ran.out.count(SUGGESTION), "For these 2: " in ran.out) == (3, 1, True)
    for role in ("tagged", "filed"):
        assert SUGGESTION in fleet.run("explain", role).out

    fleet.tag("tagged", clusters="env=dev")
    fleet.store("team", mappings=[mapping("filed", clusters="env=dev", access=["view"])])
    fleet.settle()
    assert (fleet.run("status").code, set(fleet.entries("blue"))) == (0, {"tagged", "filed"})


def test_so_does_one_in_a_guardrail_or_a_setting(fleet):
    fleet.cluster("blue", env="dev")
    for fields in (
        {"guardrails": [{**OPEN_GUARDRAIL, "clusters": "dev"}]},
        {"clusterSettings": [{"clusters": "dev", "foreignAccess": "report"}]},
        {"clusterSettings": [{"clusters": "dev", "oidcProvider": True}]},
    ):
        ran = fleet.run("plan", fleet.file(**fields), "--fail-on", "new-attention")
        assert (ran.code, SUGGESTION in ran.out) == (3, True)


def test_a_selector_is_judged_in_all_the_accounts_of_its_file_and_no_other(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch)
    org.pay.cluster("payments-prod", env="prod"), org.web.cluster("payments-porod", env="Prod")
    org.pay.role("api"), org.web.role("api")
    org.hub.sweep()

    def suggested_in(accounts, clusters):
        fields = {
            "accounts": accounts,
            "mappings": [mapping("api", clusters=clusters, access=["view"])],
            "guardrails": [OPEN_GUARDRAIL | {"clusters": clusters}],
            "clusterSettings": [{"clusters": clusters, "oidcProvider": True}],
        }
        planned = org.hub.run("plan", org.hub.file(**fields), "--json").json["grants"]
        org.hub.store(**fields)
        plan, status = (
            {row["account"] for row in rows if row["code"] == "near-match"}
            for rows in (planned, org.hub.rows())
        )
        assert plan == status
        return status

    for accounts, expected in (([PAY, WEB], set()), ([WEB], {WEB})):
        assert suggested_in(accounts, "all not:payments-prod") == expected
        assert suggested_in(accounts, "payments-prod") == expected
        explained = org.hub.run("explain", org.web.arn("api")).out
        assert ("Did you mean" in explained) == bool(expected)
    # An account that spells a tag its own way would let its production in.
    assert suggested_in([PAY, WEB], "all not:env=prod") == {WEB}


def test_another_accounts_cluster_does_not_vouch_for_an_exclusion_in_tags(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch)
    org.pay.cluster("blue"), org.web.cluster("ledger"), org.pay.role("api")
    org.hub.sweep()
    tags = ("--tag", "eksid/clusters=all not:ledger", "--tag", "eksid/access=view")
    ran = org.hub.run("plan", "--role", "api", "--account", PAY, *tags, "--json")
    assert ["not:ledger excludes no cluster" in each for each in ran.json["warnings"]] == [True]
