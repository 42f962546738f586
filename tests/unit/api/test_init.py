"""`init` writes a file and its schema, and the schema is in nobody's way."""

import json
import re

import pytest
import yaml
from jsonschema import Draft202012Validator

from eksid.api import Failed, InvalidInput, offline
from eksid.api.writing import write_file


def test_the_first_line_leads_an_editor_to_a_schema_that_accepts_the_file(tmp_path):
    offline.init(tmp_path / "team.yml")
    text = (tmp_path / "team.yml").read_text()
    name = re.match(r"# yaml-language-server: \$schema=(\S+)\n", text)[1]
    schema = json.loads((tmp_path / name).read_text())
    Draft202012Validator.check_schema(schema)
    assert Draft202012Validator(schema).is_valid(yaml.safe_load(text))
    assert not Draft202012Validator(schema).is_valid(yaml.safe_load(text + "mapings: []"))


def test_nothing_that_is_there_is_replaced(tmp_path):
    file, schema = tmp_path / "eksid.yaml", tmp_path / "eksid.schema.json"
    file.write_text("mine")
    for path in (file, schema):
        with pytest.raises(InvalidInput):
            offline.init(path)
    assert [*tmp_path.iterdir()] == [file]
    schema.symlink_to("elsewhere")
    assert offline.init(tmp_path / "second.yaml") is None
    assert not schema.exists()
    schema.write_text("mine too")
    assert offline.init(tmp_path / "third.yaml") is None
    assert (file.read_text(), schema.read_text()) == ("mine", "mine too")


def test_nothing_is_left_if_the_schema_cannot_be_written(tmp_path, monkeypatch):
    def fills_up(path, data, replace):
        if path.suffix == ".json":
            raise Failed("No space left.")
        write_file(path, data, replace=replace)

    monkeypatch.setattr(offline, "write_file", fills_up)
    with pytest.raises(Failed):
        offline.init(tmp_path / "eksid.yaml")
    assert [*tmp_path.iterdir()] == []


def test_a_directory_or_a_glob_is_read_without_the_schema(fleet):
    (folder := fleet.folder / "mappings").mkdir()
    assert "eksid.schema.json" in fleet.run("init", folder / "eksid.yaml").out
    for paths in ([folder], sorted(folder.glob("*"))):
        assert fleet.run("validate", *paths).code == 0
        assert fleet.run("apply", *paths, "--yes").code == 0
        assert fleet.run("plan", *paths).code == 0
    assert [each["name"] for each in fleet.run("files", "--json").json["files"]] == ["platform"]
    assert fleet.run("apply", folder / "eksid.schema.json", "--set=x", "--prune", "-y").code == 2
