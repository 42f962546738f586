import pytest
import yaml

from eksid.api.mappings import read_mappings
from tests.support.fleet import Fleet


class Imported:
    def __init__(self, ran):
        assert ran.code in (0, 3), ran.err
        self.code, self.report = ran.code, ran.json
        self.text = self.report["file"]
        read_mappings(self.text.encode(), "imported")
        self.file = yaml.safe_load(self.text)
        self.mappings = [
            {field: value for field, value in each.items() if field != "name"}
            for each in self.file.get("mappings", ())
        ]

    def said(self, level):
        notes = self.report["notes"]
        return [f"{each['place']}: {each['reason']}" for each in notes if each["level"] == level]


@pytest.fixture
def cli(tmp_path, capsys):
    """The CLI, with no AWS behind it unless the test also asks for `fleet`."""
    user = Fleet.__new__(Fleet)
    user.capsys = capsys

    def run(document, *options):
        if document is None:
            return user.run("import", *options)
        path = tmp_path / "input"
        text = document if isinstance(document, str | bytes) else yaml.safe_dump(document)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return user.run("import", path, *options)

    return run


@pytest.fixture
def imported(cli):
    return lambda document, *options: Imported(cli(document, *options, "--json"))
