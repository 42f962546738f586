"""A pytest plugin that writes down each decision of the sandbox's IAM, as a line of JSON."""

import json
from pathlib import Path

from eksid.sandbox.stack import organization, policies

_lines = {}
_allows, _admits = policies.Role.allows, policies.admits


def _note(kind, holder, principal, statements, need):
    request = [need.action, need.resource, {k: sorted({*v}) for k, v in need.context.items() if v}]
    _lines[json.dumps([kind, holder, principal, statements, *request])] = None


def allows(role, need):
    _note("identity", role.logical_id, role.arn, role.statements, need)
    return _allows(role, need)


def admits(statements, caller, need):
    _note("resource", need.resource, caller, statements, need)
    return _admits(statements, caller, need)


def pytest_addoption(parser):
    parser.addoption("--decisions", type=Path, help="where to write the sandbox's IAM decisions")


def pytest_configure():
    policies.Role.allows = allows
    policies.admits = organization.admits = admits


def pytest_unconfigure(config):
    config.getoption("decisions").write_text("\n".join(_lines))
