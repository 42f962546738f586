"""What eksid lists of AWS is all that botocore knows."""

import re

from botocore.session import Session

from eksid.api.mappings.syntax.nodes import NODE_TYPES
from eksid_core.model.partitions import IAM_REGIONS


def test_every_type_of_access_entry_can_be_asked_for():
    request = Session().get_service_model("eks").shape_for("CreateAccessEntryRequest")
    type = request.members["type"]
    documented = re.findall(r"<code>([A-Z][A-Z\d_]+)</code>", type.documentation)
    assert {*type.enum, *documented} - {"API_AND_CONFIG_MAP"} == {"STANDARD", *NODE_TYPES}


def test_every_partition_has_its_region_for_iam():
    partitions = Session().get_data("partitions")["partitions"]
    regions = {each["id"]: each["outputs"]["implicitGlobalRegion"] for each in partitions}
    assert regions | {"aws-cn": "cn-north-1"} == IAM_REGIONS
