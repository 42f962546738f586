"""The release archive, unpacked away from the checkout and installed as a user would install it."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from eksid_core import __version__
from tests.external.deployed import readme, story
from tests.external.deployed.ministack import started
from tests.external.deployed.steps import ask_for_everything, becomes, grants, identities, is_idle
from tests.external.deployed.story import GRANTED, REVOKED, ROLE
from tests.external.deployed.support import (
    ACCOUNT,
    ARCHIVE,
    BIN,
    FUNCTIONS,
    LAYER,
    RELEASE,
    ROOT,
    TOOLS,
    environment,
    eventually,
    run,
    sample,
)
from tests.external.terraform.support import PROVIDER, initialise, terraform

FIRST_RELEASE = "d11cb5d"
NOTHING = {"associations": {}, "entries": {}, "providers": 0}


@pytest.fixture
def stack(tmp_path):
    with started(tmp_path) as stack:
        yield stack
        print(*stack.denials(), f"MiniStack's log: {stack.log}", sep="\n")  # shown on failure


@pytest.fixture
def unpacked(tmp_path):
    run("tar", "-xzf", ARCHIVE, cwd=tmp_path)
    return tmp_path / RELEASE.name


@pytest.fixture
def shell(stack, tmp_path):
    """Runs a script with nothing on its PATH but what the README asks for."""
    path = tmp_path / "bin"
    path.mkdir()
    programs = {name: shutil.which(name) for name in ("tar", "gzip", "uname")}
    programs |= {"aws": TOOLS / "aws/bin/aws", "python3": Path(sys.executable).resolve()}
    for name, program in programs.items():
        (path / name).symlink_to(program)
    env = environment(stack.endpoint, PATH=str(path), PIP_COMPILE="0")
    return lambda script, cwd: run(shutil.which("sh"), "-ec", script, env=env, cwd=cwd)


def build(checkout):
    (checkout / ".tools").symlink_to(TOOLS)
    run(BIN / "sam", "build", cwd=checkout)
    return checkout / ".aws-sam/build"


def test_the_checksums_cover_the_archive_and_each_file_in_it(unpacked):
    assert run("sha256sum", "-c", "SHA256SUMS", cwd=ARCHIVE.parent) == f"{ARCHIVE.name}: OK\n"
    checked = run("sha256sum", "-c", "SHA256SUMS", cwd=unpacked).replace(": OK", "").splitlines()
    present = {str(path.relative_to(unpacked)) for path in unpacked.rglob("*") if path.is_file()}
    assert present == {"SHA256SUMS", *checked}
    zips = {f"zips/{name}.zip" for name in ("CoreLayer", *FUNCTIONS.values())}
    stacks = {"stacks/spoke.yaml", "stacks/require-credentials.yaml"}
    assert {"template.yaml", *stacks, *zips} <= present


def test_the_sbom_lists_the_layers_packages(unpacked):
    sbom = json.loads((unpacked / "sbom.cdx.json").read_text())
    listed = {f"{each['name'].replace('-', '_')}-{each['version']}" for each in sbom["components"]}
    assert listed == {path.stem for path in LAYER.glob("*.dist-info")}
    assert sbom["metadata"]["component"]["version"] == __version__


def test_another_checkout_builds_the_same_archive(tmp_path):
    other = tmp_path / "other"
    run("git", "clone", "--quiet", "--no-checkout", ROOT, other)
    run("git", "reset", "--quiet", run("git", "rev-parse", "HEAD").strip(), cwd=other)
    run("cp", "--parents", *run("git", "ls-files").splitlines(), other)  # with uncommitted edits
    run("git", "add", "--all", cwd=other)
    build(other)
    run(BIN / "python", "scripts/release.py", cwd=other)
    for name in (f"{RELEASE.name}/SHA256SUMS", "SHA256SUMS"):
        assert (other / "dist" / name).read_text() == (ROOT / "dist" / name).read_text()


def test_the_readme_installs_with_the_aws_cli_alone(stack, shell, tmp_path):
    """The last step, `selftest`, needs CloudTrail's events. test_first_run.py runs it."""
    prepare, deploy, apply, look, enforce, _ = readme.steps()
    iam, eks = stack.client("iam"), stack.client("eks")
    story.create_cluster(iam, eks, tags={"env": "dev"})
    role = story.create_role(iam, "api", path="/apps/example/")
    tags = {"eksid/clusters": "env=dev", "eksid/pod-identity": "example/api"}
    iam.tag_role(RoleName="api", Tags=[{"Key": k, "Value": v} for k, v in tags.items()])

    shutil.copy(ARCHIVE, tmp_path)
    shell(prepare + deploy + apply.replace("apply eksid.yaml", "apply eksid.yaml --yes"), tmp_path)

    def later(script):
        again = f". .cli/bin/activate; bucket=eksid-releases-{ACCOUNT}\n"
        return shell(again + script, tmp_path / RELEASE.name)

    def reported():
        assert [each["code"] for each in grants(stack)] == ["report-mode"], stack.function_logs()

    eventually(reported)
    assert "example/api" in later(f"{look.strip()} || test $? = 3")
    assert identities(stack) == NOTHING

    later(enforce)
    becomes(stack, {**NOTHING, "associations": {"example/api": role}})
    iam.untag_role(RoleName="api", TagKeys=list(tags))
    stack.deliver(json.loads(json.dumps(sample("on_iam_event/UntagRole")).replace(ROLE, "api")))
    becomes(stack, NOTHING)
    assert stack.denials() == []


def test_an_upgrade_from_the_first_release_replaces_and_loses_nothing(stack, unpacked, tmp_path):
    old = tmp_path / "old"
    old.mkdir()
    run("git", "archive", "--output", tmp_path / "old.tar", FIRST_RELEASE)
    run("tar", "-xf", tmp_path / "old.tar", cwd=old)
    stack.deploy(build(old) / "template.yaml", SelfManagedClusters="true")
    ask_for_everything(stack, checkout=old)
    becomes(stack, GRANTED)
    eventually(lambda: is_idle(stack))

    def told(*command, **cli):
        return json.loads(stack.eksid(*command, "--json", codes=(0, 3), **cli))

    def version_check():
        return [each["code"] for each in told("doctor")["findings"] if each["check"] == "version"]

    def state():
        found = stack.client("cloudformation").describe_stack_resources(StackName="eksid")
        iam, eks = stack.client("iam"), stack.client("eks")
        return {
            **{
                each["LogicalResourceId"]: each["PhysicalResourceId"]
                for each in found["StackResources"]
                if each["ResourceType"] != "AWS::Lambda::LayerVersion"  # new code is a new version
            },
            # MiniStack would give a replacement the same name, and the spokes trust this role.
            "writer": iam.get_role(RoleName=stack.resource("ReconcileRole"))["Role"]["RoleId"],
            "associations": eks.list_pod_identity_associations(clusterName="prod")["associations"],
            "entry": eks.describe_access_entry(clusterName="prod", principalArn=story.ROLE_ARN)[
                "accessEntry"
            ],
            "history": [each["time"] for each in told("history")["history"]],
            "files": [each["name"] for each in told("files")["files"]],
        }

    before = state()
    assert before["history"]
    assert version_check() == ["stack-outdated"]

    stack.deploy(unpacked / "template.yaml")
    stack.schedule("DeepSweep")
    eventually(lambda: is_idle(stack))
    after = state()
    assert {name: after.get(name) for name in before} == before
    assert version_check() == ["ok"]
    assert {each["state"] for each in grants(stack)} == {"active"}

    # Only the new functions can read what this apply stores, and they own what the old ones made.
    changed = tmp_path / "changed.yaml"
    changed.write_text(story.FILE.replace("payments-*", "billing-*"))
    stack.eksid("apply", changed, "--yes")
    becomes(stack, REVOKED)
    assert stack.denials() == []


def test_terraform_installs_updates_and_removes_the_stack(stack, unpacked, tmp_path):
    module = f"""
        variable "mode" {{}}
        module "eksid" {{
          source     = "../{unpacked.name}/terraform/eksid"
          bucket     = "artifacts"
          parameters = {{ Mode = var.mode, PassableRoles = "arn:aws:iam::{ACCOUNT}:role/*" }}
        }}
        output "table" {{ value = module.eksid.outputs["TableName"] }}
    """
    provider = PROVIDER.replace("}", "  s3_use_path_style = true\n}")
    root = initialise(tmp_path / "root", module, provider)
    terraform(root, "validate")

    def apply(mode, *flags):
        terraform(
            root, "apply", "-auto-approve", f"-var=mode={mode}", *flags, endpoint=stack.endpoint
        )

    apply("report")
    table = terraform(root, "output", "-raw", "table")
    apply("enforce")
    terraform(root, "plan", "-detailed-exitcode", "-var=mode=enforce", endpoint=stack.endpoint)
    assert stack.resource("Table") == table
    ask_for_everything(stack)
    becomes(stack, GRANTED)

    apply("enforce", "-destroy")
    assert "Contents" not in stack.client("s3").list_objects_v2(Bucket="artifacts")
    assert stack.client("dynamodb").list_tables()["TableNames"] == [table]
    assert identities(stack) == GRANTED
