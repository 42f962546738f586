from eksid.api.migrate.checks import check
from eksid.api.migrate.rows import Found, SourceCluster, SourceRow
from eksid_core.kinds.association.spec import Association
from tests.support.fleet import ACCOUNT, arn


def test_an_association_with_a_field_that_no_mapping_has_is_refused_by_that_field():
    spec = Association(arn("api"), workload_identity='{"a":1}')
    row = SourceRow(
        "here", SourceCluster(ACCOUNT, "us-east-1", "prod"), arn("api"), spec, "web/api"
    )
    found = Found("live", ACCOUNT, [row])
    check(found, None)
    assert (found.rows, [(n.level, n.code) for n in found.notes]) == (
        [],
        [("refused", "invalid-row")],
    )
    assert "workloadIdentityConfig" in found.notes[0].reason
