"""`plan`, `status` and `explain` make the same suggestion for a selector that nearly matches."""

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
