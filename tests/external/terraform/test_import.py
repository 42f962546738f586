"""A fleet that the real provider built moves to eksid, with nothing deleted or recreated."""

import json
import shutil
from pathlib import Path

from tests.external.terraform.support import initialise, terraform
from tests.support.fleet import arn


def everything(fleet):
    """A resource's ARN holds an id that recreating it would change."""

    def settled(resource):
        return {key: value for key, value in resource.items() if key not in ("tags", "modifiedAt")}

    return {
        cluster: (
            {name: settled(each) for name, each in fleet.association_details(cluster).items()},
            {
                name: (has, settled(fleet.entry(cluster, arn(name))))
                for name, has in fleet.entries(cluster).items()
            },
        )
        for cluster in fleet.regions
    }


def test_terraforms_fleet_is_imported_adopted_and_forgotten(fleet, tmp_path):
    folder = initialise(shutil.copytree(Path(__file__).parent / "fleet", tmp_path / "fleet"))

    def run(*arguments):
        return terraform(folder, *arguments, endpoint=fleet.sandbox.url)

    run("apply", "-auto-approve")
    fleet.regions = {"prod": "us-east-1", "staging": "eu-west-1"}
    fleet.settle()
    before = everything(fleet)
    assert [tuple(map(len, each)) for each in before.values()] == [(3, 3), (2, 1)]

    state, file = tmp_path / "state.json", tmp_path / "imported.yaml"
    state.write_text(run("show", "-json"))
    imported = fleet.run("import", state)
    assert imported.code == 0, imported.err
    file.write_text(imported.out)
    assert fleet.run("apply", file, "--yes").code == 0
    fleet.settle()
    assert [row["state"] for row in fleet.rows() if row["state"] != "external"] == []
    assert len(fleet.run("adopt", "--all", "--yes", "--json").json["resources"]) == 8
    fleet.settle()

    for grants in folder.rglob("grants.tf"):
        grants.unlink()
    (folder / "removed.tf").write_text(fleet.run("import", state, "--removed").out)
    run("plan", "-out=plan")
    changes = json.loads(run("show", "-json", "plan"))["resource_changes"]
    actions = [action for each in changes for action in each["change"]["actions"]]
    assert [action for action in actions if action != "no-op"] == ["forget"] * 12
    run("apply", "plan")
    kept = [address for address in run("state", "list").split() if "_access_" in address]
    assert kept == ["aws_eks_access_entry.nodes"]

    fleet.sweep(deep=True)
    assert everything(fleet) == before
    assert fleet.writes() == {}
    assert {row["state"] for row in fleet.rows()} == {"active"}
    assert fleet.run("plan", "--deep").code == 0
    assert fleet.run("plan", file).code == 0
