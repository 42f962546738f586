"""What `sam build` puts in the layer."""

import shutil

import pytest

from tests.external.deployed.runtime import built_functions
from tests.external.deployed.support import (
    BUILD,
    FUNCTIONS,
    LAYER,
    RUNTIME,
    TOOLS,
    environment,
    run,
)

MIB = 2**20


def test_the_layer_holds_exactly_the_locked_layer_group():
    exported = run(TOOLS / "uv/bin/uv", "export", "--frozen", "--only-group", "layer")
    locked = {line.split()[0] for line in exported.splitlines() if line[:1].isalnum()}
    installed = {
        path.stem.replace("-", "==").replace("_", "-") for path in LAYER.glob("*.dist-info")
    }
    assert installed == locked


@pytest.mark.parametrize(
    "name",
    ["eksid", "typer", "click", "rich", "yaml", "moto", "flask"],
)
def test_the_layer_holds_nothing_of_the_cli_or_the_sandbox(name):
    assert not (LAYER / name).exists()


def test_native_code_is_for_lambdas_platform():
    libraries = [path.name for path in LAYER.rglob("*.so")]
    assert libraries
    assert all(name.endswith(".cpython-313-x86_64-linux-gnu.so") for name in libraries)


def test_every_module_has_bytecode_that_ignores_file_dates():
    unchecked_hash = (1).to_bytes(4, "little")
    for source in LAYER.rglob("*.py"):
        bytecode = source.parent / "__pycache__" / f"{source.stem}.cpython-313.pyc"
        assert bytecode.read_bytes()[4:8] == unchecked_hash, source


def test_the_handlers_import_from_bytecode_alone(tmp_path):
    layer = shutil.copytree(LAYER, tmp_path / "python", ignore=shutil.ignore_patterns("*.py"))
    for source in LAYER.rglob("*.py"):
        stand_in = layer / source.relative_to(LAYER)
        stand_in.write_text("raise SystemExit('compiled from source: ' + __file__)")
    imports = "; ".join(f"from eksid_core.handlers.{name} import handler" for name in FUNCTIONS)
    variables = built_functions("http://127.0.0.1:9")["OnClusterEvent"]["variables"]
    env = environment(PYTHONPATH=str(layer), **variables)
    run(RUNTIME, "-S", "-c", imports, env=env, cwd=tmp_path)


def test_the_layer_fits_lambdas_limits(tmp_path):
    archive = shutil.make_archive(tmp_path / "layer", "zip", LAYER.parent)
    unpacked = sum(path.stat().st_size for path in BUILD.rglob("*") if path.is_file())
    assert unpacked < 250 * MIB
    assert (tmp_path / archive).stat().st_size < 50 * MIB
