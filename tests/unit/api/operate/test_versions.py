"""The version has one source, and `doctor` tells when the parts of an installation differ."""

import re

import pytest

from eksid.api.operate.doctor.versions import compare_cli, compare_spoke
from eksid_core import __version__
from tests.flows.organization.support import PAY, WEB, Organization
from tests.support.paths import ROOT


@pytest.mark.parametrize(
    ("name", "pattern"),
    [
        ("template.yaml", r'Release: \{Version: "(.+)"\}'),
        ("CHANGELOG.md", r"\A[^#]*# Changelog\s+## (\S+)"),
        ("README.md", r"eksid-(\d+\.\d+\.\d+)"),
        ("docs/deployment.md", r"eksid-(\d+\.\d+\.\d+)"),
    ],
)
def test_a_file_that_repeats_the_version_has_the_packages(name, pattern):
    assert set(re.findall(pattern, (ROOT / name).read_text())) == {__version__}


@pytest.mark.parametrize(
    ("version", "hub", "as_cli", "as_spoke"),
    [
        ("0.2.0", "0.2.0", "ok", "ok"),
        ("0.2.3", "0.2.0", "ok", "ok"),
        ("0.2.0", "0.1.0", "stack-outdated", "stack-outdated"),
        ("0.9.0", "0.10.0", "cli-outdated", "spoke-outdated"),
        ("1.0.0rc1", "0.10.0", "stack-outdated", "stack-outdated"),
    ],
)
def test_only_major_and_minor_versions_must_agree(version, hub, as_cli, as_spoke):
    assert (compare_cli(version, hub).code, compare_spoke(version, hub).code) == (as_cli, as_spoke)


def test_doctor_takes_an_untagged_spoke_for_the_first_release(fleet, monkeypatch):
    org = Organization(fleet, monkeypatch)
    org.pay.iam.untag_role(RoleName="eksid-operator", TagKeys=["eksid/version"])
    org.web.iam.tag_role(RoleName="eksid-operator", Tags=[{"Key": "eksid/version", "Value": "x"}])
    findings = org.hub.run("doctor", "--json").json["findings"]
    found = {each["account"]: each["code"] for each in findings if each["check"] == "version"}
    assert found == {None: "ok", PAY: "spoke-outdated", WEB: "not-checked"}
