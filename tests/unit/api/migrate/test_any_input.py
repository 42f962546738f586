"""Any input gives a file that eksid accepts, or an error that says what is wrong."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from eksid.api import InvalidInput
from eksid.api.importing import import_file
from eksid.api.mappings import read_mappings
from tests.support.damage import damaged, quickly
from tests.unit.api.migrate import test_aws_auth as aws_auth
from tests.unit.api.migrate import test_eksctl as eksctl
from tests.unit.api.migrate import test_service_accounts as service_accounts
from tests.unit.api.migrate import test_terraform_state as terraform

ROWS = [aws_auth.row("ops", "system:masters", username="ops"), aws_auth.row("n", *aws_auth.NODES)]
CONFIG = eksctl.config(
    iam={
        "withOIDC": True,
        "podIdentityAssociations": [eksctl.API],
        "serviceAccounts": [{"metadata": {"name": "old"}, "roleName": "old"}],
    },
    accessConfig={"accessEntries": [eksctl.entry({"type": "namespace", "namespaces": ["a"]})]},
    iamIdentityMappings=[{"arn": eksctl.arn("ops"), "groups": ["audit"]}],
)
STATE = terraform.state(
    terraform.association("a"), ci=[terraform.entry("b"), terraform.policy("c")]
)
INPUTS = {
    "aws-auth": damaged([aws_auth.config_map(*ROWS)])
    | damaged([ROWS]).map(lambda rows: aws_auth.config_map(mapRoles=json.dumps(rows))),
    "eksctl": damaged([CONFIG]),
    "terraform": damaged([json.loads(STATE)]),
    "service accounts": damaged([json.loads(service_accounts.listing(api=eksctl.arn("api")))]),
    "noise": st.binary() | st.text().map(str.encode),
}


@pytest.mark.parametrize("source", INPUTS)
@quickly
@given(data=st.data())
def test_any_input_gives_a_valid_file_or_a_clear_error(tmp_path, source, data):
    document = data.draw(INPUTS[source])
    path = tmp_path / "given"
    path.write_bytes(document if source == "noise" else json.dumps(document).encode())
    cluster = None if source in ("eksctl", "terraform") else aws_auth.ON[-1]
    try:
        result = import_file(path, cluster=cluster, offline=True)
    except InvalidInput as error:
        result = error
    if isinstance(result, InvalidInput):
        assert str(path) in str(result)  # the file that it was given, and not the one that it wrote
    else:
        assert all(note.code for note in result.notes)
        read_mappings(result.file.encode(), "imported")
