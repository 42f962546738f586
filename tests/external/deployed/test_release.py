"""The release archive, unpacked away from the checkout and installed as a user would install it."""

import json
import shutil
import sys
from functools import partial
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
from tests.external.terraform.support import PROGRAMS, PROVIDER, initialise, terraform
from tests.support import issuers
from tests.support.keys import key, public

RELEASES = ROOT / "tests/releases"
EARLIER = sorted({folder.name for folder in RELEASES.glob("[0-9]*")} - {__version__})
AFTER_AN_UPGRADE = "eksid sync --deep\neksid status --attention\neksid doctor || test $? = 3\n"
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
    programs |= {"aws": TOOLS / "aws-v2/bin/aws", "python3": Path(sys.executable).resolve()}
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


def test_the_readme_installs_with_aws_cli_v2_alone(stack, shell, tmp_path):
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


@pytest.mark.parametrize("version", EARLIER)
def test_an_upgrade_in_place_replaces_and_loses_nothing(stack, shell, tmp_path, version):
    iam, eks, s3, dynamodb = map(stack.client, ("iam", "eks", "s3", "dynamodb"))
    prepare, deploy, *_ = readme.steps()
    deploy = deploy.replace("role/apps/*", "role/*")
    old = tmp_path / "old"
    old.mkdir()
    run("tar", "-xf", RELEASES / version / "source.tar.xz", cwd=old)
    first = deploy.replace("Mode=report", "Mode=enforce SelfManagedClusters=true")
    shell(f"bucket=artifacts\n{first.replace('AlarmEmail=oncall@example.com', '')}", build(old))

    # The old CLI stores the files, and the old functions make the access.
    assert stack.eksid("--help", checkout=old) != stack.eksid("--help")
    ask_for_everything(stack, checkout=old)
    becomes(stack, GRANTED)
    auditor = story.create_role(iam, "auditor")
    mapping = {"name": "audit", "role": auditor, "clusters": "env=prod", "access": ["view@audit"]}
    lab = issuers.declaring(public(key()))["selfManagedClusters"]
    file = tmp_path / "audit.json"
    file.write_text(
        json.dumps(
            {"version": 1, "name": "audit", "mappings": [mapping], "selfManagedClusters": lab}
        )
    )
    stack.eksid("apply", file, "--yes", checkout=old)
    mapped = {auditor: {story.VIEW: ["audit"]}}
    becomes(stack, {**GRANTED, "entries": GRANTED["entries"] | mapped, "providers": 2})
    eventually(lambda: is_idle(stack))

    def told(*command, **cli):
        return json.loads(stack.eksid(*command, "--json", codes=(0, 3), **cli))

    def version_check():
        return [each["code"] for each in told("doctor")["findings"] if each["check"] == "version"]

    def state(**cli):
        found = stack.client("cloudformation").describe_stack_resources(StackName="eksid")
        table = dynamodb.describe_table(TableName=stack.resource("Table"))["Table"]
        bucket, on = stack.resource("IssuerDocuments"), {"clusterName": story.CLUSTER}
        return {
            **{
                each["LogicalResourceId"]: each["PhysicalResourceId"]
                for each in found["StackResources"]
                if each["ResourceType"] != "AWS::Lambda::LayerVersion"  # new code is a new version
            },
            # MiniStack would give a replacement the same name, so these compare ids and dates.
            "writer": iam.get_role(RoleName=stack.resource("ReconcileRole"))["Role"]["RoleId"],
            "table": (table["TableId"], table["CreationDateTime"]),
            "bucket": [each for each in s3.list_buckets()["Buckets"] if each["Name"] == bucket],
            "documents": s3.list_objects_v2(Bucket=bucket)["Contents"],
            "access": identities(stack),
            "associations": eks.list_pod_identity_associations(**on)["associations"],
            "entries": [
                eks.describe_access_entry(**on, principalArn=arn)["accessEntry"]
                for arn in (story.ROLE_ARN, auditor)
            ],
            "history": [each["time"] for each in told("history", **cli)["history"]],
            "files": [each["name"] for each in told("files", **cli)["files"]],
        }

    before = state(checkout=old)
    assert before["history"]
    assert sorted(before["files"]) == ["audit", "platform"]
    assert version_check() == ["stack-outdated"]

    # The changelog's steps: the stack without `Mode`, then its commands, with the archive's CLI.
    shutil.copy(ARCHIVE, tmp_path)
    printed = shell(prepare + deploy.replace("Mode=report", "") + AFTER_AN_UPGRADE, tmp_path)
    print(printed)
    eventually(lambda: is_idle(stack))
    after = state()
    assert {name: after.get(name) for name in before} == before
    assert version_check() == ["ok"]
    assert {each["state"] for each in grants(stack)} == {"active"}

    # The new functions own what the old ones made, from a tag and from a mapping.
    file.write_text(json.dumps({"version": 1, "name": "audit"}))
    (tmp_path / "platform.yaml").write_text(story.FILE.replace("payments-*", "billing-*"))
    shell(f"{RELEASE.name}/.cli/bin/eksid apply audit.json platform.yaml --yes", tmp_path)
    becomes(stack, REVOKED)
    assert stack.denials() == []


@pytest.mark.parametrize("tool", PROGRAMS)
def test_terraform_installs_updates_and_removes_the_stack(stack, unpacked, tmp_path, tool):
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
    root = initialise(tmp_path / "root", module, provider, tool)
    command = partial(terraform, root, endpoint=stack.endpoint, tool=tool)
    command("validate")

    def apply(mode, *flags):
        command("apply", "-auto-approve", f"-var=mode={mode}", *flags)

    apply("report")
    table = command("output", "-raw", "table")
    apply("enforce")
    command("plan", "-detailed-exitcode", "-var=mode=enforce")
    assert stack.resource("Table") == table
    ask_for_everything(stack)
    becomes(stack, GRANTED)

    apply("enforce", "-destroy")
    assert "Contents" not in stack.client("s3").list_objects_v2(Bucket="artifacts")
    assert stack.client("dynamodb").list_tables()["TableNames"] == [table]
    assert identities(stack) == GRANTED
