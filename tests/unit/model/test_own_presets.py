"""Presets that a mappings file declares."""

import pytest

from eksid.api.mappings import read_mappings_file
from eksid.api.offline import validate
from tests.support.fleet import OPEN_GUARDRAIL, mapping, write_file
from tests.support.paths import ROOT

LOG_STORE = str(ROOT / "examples/presets/log-store.yaml")


@pytest.mark.parametrize("target", ["logging/log-store", LOG_STORE, "beside.yml"])
def test_a_mapping_names_its_files_preset(tmp_path, target):
    (tmp_path / "beside.yml").write_text("serviceAccount: logging/log-store")
    asking = mapping("api", podIdentity="logs", irsa="Logs@audit")
    path = write_file(tmp_path, "a", presets={"logs": target}, mappings=[asking])
    (found,) = read_mappings_file(path)[0].mappings
    assert [ask.subject for ask in found.asks] == ["logging/log-store", "audit/log-store"]


@pytest.mark.parametrize(
    ("presets", "message"),
    [
        ({"logs": "a/b", "karpenter": "a/b"}, "built-in preset"),
        ({"logs": "a/b", "My Logs": "a/b"}, "cannot name a preset"),
        ({"logs": "a/*"}, "no wildcards"),
        ({"logs": None}, "This is empty"),
        ({"logs": "presets/missing.yaml"}, "There is no file"),
        ({"logs": "a.yaml"}, "is not a preset"),
    ],
)
def test_a_bad_preset_is_one_problem_with_its_line(tmp_path, presets, message):
    path = write_file(tmp_path, "a", presets=presets, mappings=[mapping("api", irsa="logs")])
    (problem,) = validate([path]).problems
    assert problem.line
    assert problem.field.startswith("presets.")
    assert message in problem.message


@pytest.mark.parametrize(("other", "valid"), [(LOG_STORE, True), ("logging/other", False)])
def test_two_files_that_declare_a_preset_must_agree(tmp_path, other, valid):
    write_file(tmp_path, "a", presets={"logs": "logging/log-store"})
    write_file(tmp_path, "b", presets={"logs": other})
    assert validate([tmp_path]).valid is valid


def test_tags_follow_a_preset_without_a_sweep_and_within_the_guardrails(fleet):
    guardrail = OPEN_GUARDRAIL | {"namespaces": ["logging", "audit"]}
    fleet.cluster("prod")
    fleet.role("api", clusters="all", pod_identity="logs")
    fleet.settle()
    for target, expected in [
        (LOG_STORE, {"logging/log-store": "api"}),
        ("audit/store", {"audit/store": "api"}),
        ("kube-system/store", {}),
    ]:
        fleet.apply(guardrails=[guardrail], presets={"logs": target})
        assert fleet.associations("prod") == expected
    assert fleet.row(subject="kube-system/store")["state"] == "denied"
