"""What `sam build` puts in the layer."""

import re
import shutil

import pytest

from tests.external.deployed.runtime import built_functions, install_untrimmed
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
SERVICES = sorted(
    {
        name
        for source in (LAYER / "eksid_core").rglob("*.py")
        for name in re.findall(r"""\.client\(\s*["']([a-z0-9-]+)""", source.read_text())
    }
)
# For each service: where a request would go in each partition, its signing scope, and the shapes.
DESCRIBE_CLIENTS = """
import re, sys, boto3, botocore.config
v4 = botocore.config.Config(signature_version="v4")
calls = {
    "dynamodb": "list_tables", "eks": "list_clusters", "events": "list_rules", "iam": "list_roles",
    "lambda": "list_functions", "organizations": "list_accounts", "s3": "list_buckets",
    "sqs": "list_queues", "sts": "get_caller_identity",
}
for service in sys.argv[1:]:
    for region in ("us-east-1", "eu-west-1", "cn-north-1", "us-gov-west-1", "eusc-de-east-1"):
        client = boto3.client(service, region, config=v4)
        url = client.generate_presigned_url(calls[service])
        print(url.partition("?")[0], *re.findall("%2F([^%]+%2F[^%]+)%2Faws4_request", url))
    model = client.meta.service_model
    print(model.operation_names, client.can_paginate(calls[service]))
    for shape in map(model.shape_for, model.shape_names):
        print(shape, shape.metadata, shape.serialization, getattr(shape, "members", None))
"""
COUNT_COMPILED_DATACLASSES = """
import sys
compiled = []
sys.addaudithook(lambda event, args: event == "compile" and compiled.append(str(args[0])))
{imports}
print(sum("__create_fn__" in source for source in compiled))
"""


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
    layer = shutil.copytree(LAYER, tmp_path / "python")
    for source in layer.rglob("*.py"):
        source.write_text("raise SystemExit('compiled from source: ' + __file__)")
    imports = "; ".join(f"from eksid_core.handlers.{name} import handler" for name in FUNCTIONS)
    variables = built_functions("http://127.0.0.1:9")["OnClusterEvent"]["variables"]
    env = environment(PYTHONPATH=str(layer), **variables)
    run(RUNTIME, "-S", "-c", imports, env=env, cwd=tmp_path)


def test_no_function_compiles_a_dataclass_as_it_starts(tmp_path):
    imports = "; ".join(f"import eksid_core.handlers.{name}" for name in FUNCTIONS)
    variables = built_functions("http://127.0.0.1:9")["OnClusterEvent"]["variables"]
    env = environment(PYTHONPATH=str(LAYER), **variables)
    script = COUNT_COMPILED_DATACLASSES.format(imports=imports)
    assert run(RUNTIME, "-S", "-c", script, env=env, cwd=tmp_path) == "0\n"


def test_the_layer_has_botocores_data_for_exactly_the_services_that_it_calls():
    kept = [path.name for path in (LAYER / "botocore/data").iterdir() if path.is_dir()]
    assert sorted(kept) == SERVICES


def test_trimming_botocore_changes_no_endpoint_signature_or_shape(tmp_path):
    trimmed, whole = (
        run(RUNTIME, "-S", "-c", DESCRIBE_CLIENTS, *SERVICES, env=environment(PYTHONPATH=str(path)))
        for path in (LAYER, install_untrimmed(tmp_path / "whole"))
    )
    assert "https://iam.us-gov.amazonaws.com/ us-gov-west-1%2Fiam" in trimmed
    assert trimmed == whole


def test_the_layer_fits_lambdas_limits(tmp_path):
    archive = shutil.make_archive(tmp_path / "layer", "zip", LAYER.parent)
    unpacked = sum(path.stat().st_size for path in BUILD.rglob("*") if path.is_file())
    assert unpacked < 250 * MIB
    assert (tmp_path / archive).stat().st_size < 50 * MIB
