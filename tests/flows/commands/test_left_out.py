"""What `import`, `adopt`, `doctor` and `explain` must not leave unsaid."""

from tests.support.fleet import arn, mapping, trusting
from tests.unit.api.access.test_who import by_hand


def test_an_association_whose_role_is_not_passable_is_named_until_it_is(fleet):
    def codes():
        imported, adopted = fleet.run("import", "--live", "--json"), fleet.run(*adopt)
        findings = fleet.run("doctor", "--json").json["findings"]
        found = (imported.json["notes"], adopted.json["resources"], findings)
        named = [any(each["code"] == "not-passable" for each in part) for part in found]
        return imported.code, adopted.code, named

    adopt = ("adopt", "--principal", "api", "--yes", "--json")
    fleet.sandbox.update_stack({"PassableRoles": arn("apps/*")})
    fleet.cluster("prod")
    fleet.eks().create_pod_identity_association(
        clusterName="prod", namespace="pay", serviceAccount="api", roleArn=fleet.role("api")
    )
    fleet.store(mappings=[mapping("api", podIdentity=["pay/api"])])
    assert codes() == (3, 3, [True] * 3)
    fleet.sandbox.update_stack({"PassableRoles": arn("*")})
    fleet.sweep(deep=True)
    assert codes() == (0, 0, [False] * 3)


def test_a_node_entry_is_named_if_its_type_needs_a_passable_role(fleet):
    fleet.sandbox.update_stack({"PassableRoles": arn("apps/*")})
    fleet.cluster("prod")
    types = {"linux": "EC2_LINUX", "hybrid": "HYBRID_LINUX"}
    for name, type in types.items():
        role = fleet.role(name, trusting("ec2.amazonaws.com"))
        fleet.eks().create_access_entry(clusterName="prod", principalArn=role, type=type)
    fleet.store(mappings=[mapping(name, type=type) for name, type in types.items()])
    notes = fleet.run("import", "--live", "--json").json["notes"]
    for found in (notes, fleet.run("doctor", "--json").json["findings"]):
        (named,) = (each for each in found if each["code"] == "not-passable")
        assert arn("linux") in str(named)
    # No change of the parameter would let eksid adopt it.
    (left,) = fleet.run("adopt", "--principal", "linux", "--yes", "--json").json["resources"]
    assert left["code"] == "never-adopted"


def test_explain_shows_a_clusters_orphans_and_foreign_access_as_status_does(fleet):
    fleet.cluster("prod")
    fleet.role("ops")
    fleet.store(mappings=[mapping("ops", access=["view"])])
    fleet.restore([item for item in fleet.table() if "role/ops" not in item["sk"]["S"]])
    by_hand(fleet, fleet.role("stranger"), "View")
    fleet.store(clusterSettings=[{"clusters": "prod", "foreignAccess": "report"}])
    fleet.sweep(deep=True)
    ran = fleet.run("explain", "--cluster", "prod", "--json")
    explained = {(each["principal"], each["code"]) for each in ran.json["answers"]}
    assert explained == {(arn("ops"), "orphan"), (arn("stranger"), "foreign")}
    assert (ran.code, explained) == (3, {(row["principal"], row["code"]) for row in fleet.rows()})
