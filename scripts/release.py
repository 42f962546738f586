"""Packs the output of `sam build` into dist/eksid-VERSION.tar.gz. `make release` runs it.

Nothing that it writes depends on the time, the user or the checkout's path.
"""

import gzip
import hashlib
import json
import shutil
import subprocess
import tarfile
import zipfile
from pathlib import Path
from typing import Any

import yaml

from eksid_core import __version__

ROOT = Path(__file__).resolve().parents[1]
UV = ROOT / ".tools/uv/bin/uv"
COPIED = [":(glob)*.md", "docs", "examples", "stacks", ":!stacks/source", "terraform"]
CODE = {"AWS::Serverless::Function": "CodeUri", "AWS::Serverless::LayerVersion": "ContentUri"}


def main() -> None:
    folder = ROOT / "dist" / f"eksid-{__version__}"
    shutil.rmtree(folder.parent, ignore_errors=True)
    write_stack(ROOT / ".aws-sam/build", folder)
    for name in output("git", "ls-files", *COPIED).splitlines():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(ROOT / name, folder / name)
    output(UV, "build", "--quiet", "--wheel", "--no-create-gitignore", "--out-dir", folder)
    (folder / "sbom.cdx.json").write_text(json.dumps(sbom(), indent=2) + "\n")
    write_checksums(folder, files(folder))
    archive = write_archive(folder)
    write_checksums(archive.parent, [archive])
    print(archive.relative_to(ROOT))


def write_stack(build: Path, folder: Path) -> None:
    """Writes the hub's template, and a zip for each function and layer that it declares."""
    template = yaml.safe_load((build / "template.yaml").read_bytes())
    (folder / "zips").mkdir(parents=True)
    for name, resource in template["Resources"].items():
        if field := CODE.get(resource["Type"]):
            write_zip(build / resource["Properties"][field], folder / f"zips/{name}.zip")
            resource["Properties"][field] = f"zips/{name}.zip"  # terraform/eksid looks for this
            resource.pop("Metadata", None)  # how to build it
    (folder / "template.yaml").write_text(yaml.safe_dump(template, sort_keys=False))


def write_zip(source: Path, target: Path) -> None:
    with zipfile.ZipFile(target, "w") as archive:
        for path in files(source):
            entry = zipfile.ZipInfo(path.relative_to(source).as_posix())  # dated 1980
            entry.external_attr = 0o100644 << 16  # Lambda runs code as another user
            archive.writestr(entry, path.read_bytes(), zipfile.ZIP_DEFLATED)


def sbom() -> dict[str, Any]:
    """Lists the layer's packages, which are all of the archive's third-party code."""
    arguments = ("--quiet", "--frozen", "--only-group", "layer", "--format", "cyclonedx1.5")
    document: dict[str, Any] = json.loads(output(UV, "export", *arguments))
    del document["serialNumber"], document["metadata"]["timestamp"]
    document["metadata"]["component"]["version"] = __version__
    return document


def write_checksums(folder: Path, paths: list[Path]) -> None:
    lines = [
        f"{hashlib.sha256(path.read_bytes()).hexdigest()}  {path.relative_to(folder)}\n"
        for path in paths
    ]
    (folder / "SHA256SUMS").write_text("".join(lines))


def write_archive(folder: Path) -> Path:
    target = folder.with_name(f"{folder.name}.tar.gz")
    committed = int(output("git", "log", "-1", "--format=%ct"))
    with (
        gzip.GzipFile(target, "wb", mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w") as archive,
    ):
        for path in files(folder):
            entry = tarfile.TarInfo(path.relative_to(folder.parent).as_posix())
            entry.size, entry.mtime = path.stat().st_size, committed
            with path.open("rb") as content:
                archive.addfile(entry, content)
    return target


def files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file())


def output(*command: str | Path) -> str:
    return subprocess.check_output(command, cwd=ROOT, text=True)


if __name__ == "__main__":
    main()
