import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.paths import ROOT

HERE = Path(__file__).parent
IMPORTS = """\
from eksid.api.mappings.syntax.sections import parsed
from eksid_core.kinds.toy import WearBadge, parse_badge
"""
FIELD = """\
    badges: Annotated[Many[Annotated[WearBadge, parsed(parse_badge)]], Asks("badge")] = ()
    'Badges, as NAME or NAME@COLOUR.'
"""


def insert(path, text, *, before):
    source = path.read_text()
    assert source.count(before) == 1
    path.write_text(source.replace(before, text + before))


def test_a_kind_is_one_folder_one_line_in_the_registry_and_its_field(tmp_path):
    for folder in ("layers", "src", "functions", "stacks"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "template.yaml", tmp_path)
    kinds = tmp_path / "layers/core/eksid_core/kinds"
    syntax = tmp_path / "src/eksid/api/mappings/syntax/file.py"

    shutil.copytree(HERE / "toy", kinds / "toy")
    insert(kinds / "__init__.py", '    "toy",\n', before='    "association",')
    insert(syntax, IMPORTS, before="from eksid_core.model.asks")
    insert(syntax, FIELD, before="    node_policies:")  # in a cluster setting
    insert(syntax, FIELD, before="    expires:")  # in a mapping

    ran = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", HERE / "toy_story.py"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": f"{tmp_path}/layers/core{os.pathsep}{tmp_path}/src"},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
