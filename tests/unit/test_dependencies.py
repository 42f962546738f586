"""What pyproject.toml declares, against what the code needs."""

import ast
import json
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from botocore.utils import generate_login_cache_key

from eksid.sandbox import ACCOUNT
from tests.support.fleet import arn, in_minutes
from tests.support.paths import PACKAGES, ROOT


def names(requirements):
    return {re.match(r"[\w-]+", each)[0].lower().replace("_", "-") for each in requirements}


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name.partition(".")[0] for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.partition(".")[0]


def test_each_part_declares_every_package_that_it_imports():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    cli = names(project["project"]["dependencies"])
    layer = names(project["dependency-groups"]["layer"])
    declared = {
        "api": cli,
        "cli": cli,
        "sandbox": cli | names(project["project"]["optional-dependencies"]["sandbox"]),
    }
    packages = packages_distributions()
    undeclared = {
        (str(path.relative_to(source)), module)
        for source in PACKAGES
        for path in source.rglob("*.py")
        for module in set(imported_modules(path))
        - sys.stdlib_module_names
        - {"eksid", "eksid_core"}
        if not module.startswith("mypy_boto3_")  # only mypy imports these
        and not names(packages[module]) & declared.get(path.relative_to(source).parts[0], layer)
    }
    assert undeclared == set()
    assert layer <= cli


def test_the_cli_needs_an_sdk_as_new_as_the_layers():
    """An older botocore would silently drop fields that the functions see."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    floors = {names([each]).pop(): each.partition(">=")[2] for each in project["dependencies"]}
    packages = tomllib.loads((ROOT / "uv.lock").read_text())["package"]
    locked = {each["name"]: each.get("version") for each in packages}
    for name in ("boto3", "botocore"):
        assert floors[name] == locked[name], f"Write {name}>={locked[name]} in pyproject.toml."


def test_the_cli_uses_the_credentials_of_aws_login(fleet, monkeypatch, tmp_path):
    keys = fleet.sandbox.environment()
    session = arn("admin", "user")
    credentials = {
        "accessKeyId": keys["AWS_ACCESS_KEY_ID"],
        "secretAccessKey": keys["AWS_SECRET_ACCESS_KEY"],
        "sessionToken": "testing",
        "accountId": ACCOUNT,
        "expiresAt": in_minutes(120),
    }
    cached = {"accessToken": credentials, "refreshToken": "-", "dpopKey": "-", "clientId": "-"}
    (tmp_path / f"{generate_login_cache_key(session)}.json").write_text(json.dumps(cached))
    (tmp_path / "config").write_text(f"[default]\nlogin_session = {session}\n")
    monkeypatch.setenv("AWS_CONFIG_FILE", str(tmp_path / "config"))
    monkeypatch.setenv("AWS_LOGIN_CACHE_DIRECTORY", str(tmp_path))
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    ran = fleet.run("files", "--json")
    assert (ran.err, ran.json) == ("", {"files": []})
