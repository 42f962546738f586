"""Directories, sets, pruning and rollback."""

import pytest

from eksid.api import Installation
from eksid.api.mappings.paths import read_valid
from eksid_core.model.text import Invalid
from tests.support.fleet import write_file


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def sets():
    return {each.name: each.set for each in Installation().files().files}


def test_a_directory_is_searched_without_its_hidden_files(tmp_path):
    folder = tmp_path / ".checkout"
    found = {
        "a.yaml": "version: 1\nname: a",
        "deep/er/b.YML": "version: 1\nname: b",
        "c.json": '{"version": 1, "name": "c"}',
    }
    write(folder, found | dict.fromkeys([".d.yaml", ".github/e.yml", "README.md", "a.yaml~"], "["))
    assert read_valid([folder, folder / "a.yaml"]).keys() == {"a", "b", "c"}


def test_a_link_to_a_folder_is_refused_rather_than_passed_over(tmp_path):
    write(tmp_path, {"here/a.yaml": "version: 1\nname: a", "there/b.yaml": "version: 1\nname: b"})
    (tmp_path / "here/link").symlink_to(tmp_path / "there")
    with pytest.raises(Invalid, match="link: eksid follows no link"):
        read_valid(tmp_path / "here")


def test_broken_files_store_nothing_and_each_error_has_its_file_and_line(fleet):
    policies = "accessPolicies:\n  x: {clusterRole: ROLE}\n  y: {clusterRole: ROLE}"
    files = {
        "a.yaml": f"version: 1\nname: a\n{policies.replace('ROLE', 'view')}",
        "b.yaml": f"version: 1\nname: b\n{policies.replace('ROLE', 'admin')}",
        "c.yaml": "version: 1\nname: a",
        "d/d.yaml": "version: 1\nname: d\nmapings: []\nguardrail: []",
        "e/pod.yaml": "apiVersion: v1\nkind: Pod",
    }
    write(fleet.folder, files)
    ran = fleet.run("apply", fleet.folder, "--yes")
    lines = [line.removeprefix(f"{fleet.folder}/") for line in ran.err.splitlines()]
    assert [line.partition(": ")[0] for line in lines] == [
        *("b.yaml:3", "b.yaml:3", "c.yaml:2", "d/d.yaml:3", "d/d.yaml:4", "e/pod.yaml:1")
    ]
    assert "not a mappings file" in lines[-1]
    assert (ran.code, sets()) == (2, {})


def test_an_error_that_only_the_stack_can_find_has_its_file_and_line_too(fleet):
    write(fleet.folder, {"a.yaml": "version: 1\nname: a\naccounts: ['999999999999']"})
    assert "a.yaml:3: accounts: this stack does not manage" in fleet.run("plan", fleet.folder).err


def test_a_set_prunes_only_its_own_files_and_gives_one_up_only_to_move(fleet):
    ours, theirs = fleet.folder / "ours", fleet.folder / "theirs"
    ours.mkdir(), theirs.mkdir()

    def apply(*arguments):
        return fleet.run("apply", *arguments, "--yes")

    a, b, _ = (write_file(ours, name) for name in "abc")
    apply(a, fleet.file("loose"))
    assert apply(ours, "--prune").code == 2
    apply(ours, "--set", "ours", "--prune")
    assert apply(theirs, "--set", "ours", "--prune").code == 2  # it is empty

    write_file(theirs, "b")
    for refused in (apply(theirs), apply(theirs, "--set", "theirs")):
        assert (refused.code, "--move" in refused.err) == (2, True)
    assert sets() == {"a": "ours", "b": "ours", "c": "ours", "loose": None}

    apply(theirs, "--set", "theirs", "--move")
    a.unlink(), b.unlink()
    apply(ours, "--set", "ours", "--prune")
    assert sets() == {"b": "theirs", "c": "ours", "loose": None}


def test_a_rollback_puts_back_what_one_apply_changed_and_nothing_else(fleet):
    def apply(*paths):
        return fleet.run("apply", *paths, "--set", "repo", "--prune", "--yes", "--json").json["id"]

    apply(fleet.file("changed"), fleet.file("deleted"))
    text = Installation().file("changed").text
    id = apply(fleet.file("changed", accounts=["all"]), fleet.file("added"))
    fleet.run("apply", fleet.file("later"), "--yes")
    fleet.run("apply", fleet.file("changed", mappings=[]), "--set", "repo", "--yes")
    before = sets()
    (warning,) = fleet.run("rollback", id[:8], "--dry-run", "--json").json["warnings"]
    assert warning == "This also undoes later changes to changed."
    assert fleet.run("files", "delete", "later", "--dry-run").code == 3
    assert (fleet.run("rollback", "nope", "--yes").code, sets()) == (2, before)

    fleet.run("rollback", id[:8], "--yes")
    assert sets() == {"changed": "repo", "deleted": "repo", "later": None}
    assert Installation().file("changed").text == text
    last, *earlier = fleet.run("files", "history", "added", "--json").json["applies"]
    assert (last["what"], [each["id"] for each in earlier]) == (f"rollback {id}", [id])
    assert [file["action"] for file in last["files"]] == ["delete", "change", "add"]
