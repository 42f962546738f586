"""What kubectl makes of the YAML that eksid prints."""

from tests.support.fleet import arn

NAMES = ["y", "n", "no", "null", "1e3", "0o17", "0x1f", "089", "2027-01-31"]


def test_names_that_look_like_booleans_and_numbers_stay_names(kube, fleet):
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"], "resourceNames": NAMES}]
    access = [f"y@{name}" for name in NAMES]
    file = fleet.file(
        accessPolicies={"y": {"rules": rules}},
        mappings=[{"name": "m", "role": arn("ci-deploy"), "clusters": "all", "access": access}],
    )

    def read_by_kubectl(*options):
        printed = fleet.run("rbac", file, *options)
        assert printed.code == 0, printed.err
        return kube.kubectl("create", "--dry-run=client", "-ojson", "-f", "-", stdin=printed.out)

    read = read_by_kubectl()
    assert read == read_by_kubectl("--json")
    assert [name for name in NAMES if f'"namespace": "{name}"' not in read] == []
