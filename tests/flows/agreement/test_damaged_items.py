"""Whichever item of the table is damaged, a report gives its usual answer or names the item."""

import re

import pytest

from tests.support.fleet import in_minutes, mapping

REPORTS = [
    "status",
    "explain api",
    "explain --cluster prod",
    "who",
    "who --at 0m",
    "review",
    "history",
    "diff prod dev",
    "files",
    "files history",
    "grant --list",
    "revoke --list",
    "rbac",
    "plan",
    "adopt --dry-run",
    "release --all --dry-run",
]


def answer(fleet, report):
    ran = fleet.run(*report.split(), "--json")
    return ran.code, re.sub(r"\d{4}-\d\d-\d\dT[\d:]+Z", "TIME", ran.out), ran.err


@pytest.mark.parametrize("report", REPORTS)
def test_a_report_never_leaves_out_a_damaged_item_in_silence(fleet, report):
    fleet.cluster("prod")
    fleet.cluster("dev")
    fleet.allow_everything()
    fleet.role("api", clusters="prod", pod_identity="pay/api", expires=in_minutes(60))
    for name in ("ops", "leaked"):
        fleet.role(name)
    fleet.apply(mappings=[mapping("ops", access="view"), mapping("leaked", access="view")])
    grant = "grant --role ops --clusters dev --access edit --for 1h --reason x --yes"
    assert fleet.run(*grant.split()).code == 0
    fleet.run("revoke", "leaked", "--reason", "x", "--yes", "--timeout", "0")
    fleet.sweep(deep=True)
    usual = answer(fleet, report)
    assert usual[0] in (0, 3)

    table, dynamodb = fleet.sandbox.outputs["TableName"], fleet.sandbox.client("dynamodb")
    one_of_each = {(i["pk"]["S"], re.match(r"[a-z#]*", i["sk"]["S"])[0]): i for i in fleet.table()}
    silent = []
    for item in one_of_each.values():
        key = f"{item['pk']['S']} {item['sk']['S']}"
        dynamodb.put_item(TableName=table, Item=item | {"body": {"S": '{"half": '}})
        code, out, err = answer(fleet, report)
        dynamodb.put_item(TableName=table, Item=item)
        if (code, out) != usual[:2] and not (code in (1, 3) and key in out + err):
            silent.append(key)
    assert silent == []
