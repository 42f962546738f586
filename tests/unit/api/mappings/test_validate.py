"""Faults that show only when inputs are taken together."""

from eksid_core.model.policies import policy_arn


def test_two_files_of_one_name_are_refused_by_both_paths(fleet):
    first = fleet.file()
    second = first.with_name("copy.yaml")
    second.write_text(first.read_text())
    ran = fleet.run("validate", first, second)
    assert (ran.code, str(first) in ran.err, str(second) in ran.err) == (2, True, True)
    assert fleet.run("validate", first, first).code == 0


def test_a_tag_given_twice_is_refused(fleet):
    tags = ["eksid/clusters=all", "eksid/access=veiw", "eksid/access=view"]
    assert fleet.run("validate", *(f"--tag={tag}" for tag in tags)).code == 2


def test_a_misspelt_suffix_grants_nothing_and_every_command_flags_it(fleet):
    tags = ["clusters=env=prod", "access/staging=edit", "clusters/stagin=env=staging"]
    assert fleet.run("validate", *(f"--tag=eksid/{tag}" for tag in tags)).code == 2
    fleet.cluster("prod", env="prod")
    fleet.allow_everything()
    fleet.role("ci", clusters="env=prod", access__staging="view", clusters__stagin="env=staging")
    fleet.role("api", clusters="env=prod", access="view", expires__other="2099-01-01T00:00Z")
    fleet.settle()
    assert fleet.entries("prod") == {"api": {"View"}}
    for command in ("status", "plan"):
        ran = fleet.run(command)
        assert ran.code == 3
        assert "eksid/clusters/stagin" in ran.out
        assert "eksid/expires/other" in ran.out


def test_an_ask_with_a_misspelt_suffix_is_refused_and_gets_nothing_on_the_plain_clusters(fleet):
    staging = {"clusters/staging": "env=staging", "expires/staging": "2099-01-01T00:00Z"}
    tags = {"clusters": "env=prod", **staging, "access/staging": "view", "access/stagin": "edit"}
    ran = fleet.run("validate", *(f"--tag=eksid/{key}={value}" for key, value in tags.items()))
    assert ran.code == 2
    assert "Did you mean eksid/access/staging?" in ran.out + ran.err
    fleet.cluster("prod", env="prod"), fleet.cluster("staging", env="staging")
    fleet.allow_everything()
    fleet.role("ci", **tags)
    fleet.settle()
    assert (fleet.entries("prod"), fleet.entries("staging")) == ({}, {"ci": {"View"}})


def test_an_unrelated_tag_is_flagged_and_does_not_stop_an_untag(fleet):
    fleet.cluster("prod")
    fleet.allow_everything()
    fleet.role("ci", clusters="all", access="edit", pod_identity="pay/ci")
    fleet.settle()
    fleet.tag("ci", ticket="OPS-1")
    fleet.settle()
    assert "eksid/ticket" in fleet.run("status").out
    fleet.untag("ci", "clusters", "access", "pod_identity")
    fleet.settle()
    assert (fleet.entries("prod"), fleet.associations("prod")) == ({}, {})


def test_a_policy_of_aws_is_associated_whatever_its_first_letter(fleet):
    fleet.cluster("prod")
    role = fleet.role("ci")
    access = ["AIDevOpsAgentAccessPolicy", policy_arn("amazonEKSBlockStoragePolicy", "aws")]
    mappings = [{"name": "m", "role": "ci", "clusters": "all", "access": access}]
    fleet.settle()
    fleet.run("apply", fleet.file(mappings=mappings), "--yes")
    fleet.settle()
    assert fleet.entry("prod", role)["kubernetesGroups"] == []
    assert fleet.entries("prod") == {"ci": {policy_arn("AIDevOpsAgentAccess", "aws")}}
