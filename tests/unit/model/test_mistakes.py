"""A mistake in a mapping is one error, which says how to correct it."""

import pytest

from eksid.api.mappings.problems import FileErrors
from eksid.api.mappings.reader import read_mappings_file
from tests.support.fleet import mapping, write_file

RULES = [{"apiGroups": ["networking.istio.io"], "resources": ["*"], "verbs": ["*"]}]
ISTIO = {"istio": {"rules": RULES}}
DEVS = {"name": "devs", "iamGroup": "devs", "clusters": "all", "access": "view"}


def asking(access):
    return mapping("ci", access=[access])


@pytest.mark.parametrize(
    ("policies", "mistaken", "said"),
    [
        (ISTIO, asking("isito"), "Did you mean istio?"),
        (ISTIO, asking("istio@pay-*"), "namespace by namespace"),
        ({"view": {"rules": RULES}}, asking("view"), "one of AWS's policies"),
        ({"x": {"rules": RULES, "clusterRole": "view"}}, asking("x"), "exactly one"),
        ({"x": {"rules": [{"resources": ["pods"], "verbs": ["get"]}]}}, asking("x"), "core group"),
        ({}, mapping("api", podIdentity=["pay-*/api"]), "no wildcards"),
        ({}, DEVS | {"username": "dev"}, "{user}"),
    ],
)
def test_a_mistake_is_one_clear_error(tmp_path, policies, mistaken, said):
    path = write_file(tmp_path, "platform", accessPolicies=policies, mappings=[mistaken])
    with pytest.raises(FileErrors) as refused:
        read_mappings_file(path)
    assert [said in each.message for each in refused.value.problems] == [True]
