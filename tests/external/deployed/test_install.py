"""eksid installed as a user would install it, away from the checkout and the lock."""

import sys

from tests.external.deployed.support import ROOT, TOOLS, run

UV = TOOLS / "uv/bin/uv"


def demo_after_installing(requirement, directory):
    venv = directory / "venv"
    run(UV, "venv", "--python", sys.executable, venv, cwd=directory)
    run(UV, "pip", "install", "--python", venv, requirement, cwd=directory)
    return run(venv / "bin/eksid", "demo", cwd=directory)


def test_the_demo_runs_from_the_built_wheel(tmp_path):
    # With no flags uv builds the wheel from the sdist, which checks that too.
    run(UV, "build", "--out-dir", tmp_path / "dist")
    [wheel] = tmp_path.glob("dist/*.whl")
    assert "denied" in demo_after_installing(f"eksid[sandbox] @ {wheel.as_uri()}", tmp_path)


def test_the_demo_runs_from_a_git_url(tmp_path):
    commit = run("git", "rev-parse", "HEAD").strip()
    requirement = f"eksid[sandbox] @ git+{ROOT.as_uri()}@{commit}"
    assert "denied" in demo_after_installing(requirement, tmp_path)
