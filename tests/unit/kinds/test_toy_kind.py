import os
import shutil
import subprocess
import sys
from pathlib import Path

from tests.support.paths import ROOT

HERE = Path(__file__).parent


def test_a_kind_is_one_folder_and_one_line_in_the_registry(tmp_path):
    for folder in ("layers", "functions", "stacks"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    shutil.copy(ROOT / "template.yaml", tmp_path)
    kinds = tmp_path / "layers/core/eksid_core/kinds"

    shutil.copytree(HERE / "toy", kinds / "toy")
    registry = kinds / "__init__.py"
    registry.write_text(registry.read_text().replace("_FOLDERS = (", '_FOLDERS = (\n    "toy",'))

    ran = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "--tb=short", HERE / "toy_story.py"],
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": f"{tmp_path}/layers/core{os.pathsep}{ROOT}/src"},
        capture_output=True,
        text=True,
    )
    assert ran.returncode == 0, ran.stdout + ran.stderr
