"""What the tests remember of the table hides no write and no refusal."""

import pytest
from moto.dynamodb.models import dynamodb_backends

from eksid.sandbox import ACCOUNT

KEY = {"pk": {"S": "it's"}, "sk": {"S": "b"}}
OLD, NEW = (KEY | {"size": {"N": size}} for size in "12")
SET = {
    "UpdateExpression": "SET #name = :value",
    "ExpressionAttributeValues": {":value": NEW["size"]},
}


def every_read(client, name):
    by_partition = {
        "KeyConditionExpression": "pk = :pk",
        "ExpressionAttributeValues": {":pk": KEY["pk"]},
    }
    item = client.get_item(TableName=name, Key=KEY).get("Item")
    return [
        [item] if item else [],
        client.batch_get_item(RequestItems={name: {"Keys": [KEY]}})["Responses"][name],
        client.query(TableName=name, **by_partition)["Items"],
    ]


def test_every_read_sees_every_kind_of_write(sandbox):
    client, name = sandbox.client("dynamodb"), sandbox.outputs["TableName"]
    table = dynamodb_backends[ACCOUNT][sandbox.region].tables[name]
    assert every_read(client, name) == [[]] * 3
    client.put_item(TableName=name, Item=OLD)
    assert every_read(client, name) == [[OLD]] * 3
    client.update_item(TableName=name, Key=KEY, ExpressionAttributeNames={"#name": "size"}, **SET)
    assert every_read(client, name) == [[NEW]] * 3
    client.transact_write_items(TransactItems=[{"Put": {"TableName": name, "Item": OLD}}])
    assert every_read(client, name) == [[OLD]] * 3
    client.batch_write_item(RequestItems={name: [{"DeleteRequest": {"Key": KEY}}]})
    assert every_read(client, name) == [[]] * 3
    table.put_item(NEW)
    table.stream_shard.items.clear()
    assert every_read(client, name) == [[NEW]] * 3


def test_an_update_that_was_allowed_is_refused_with_a_key_as_its_name(sandbox):
    client = sandbox.client("dynamodb")
    update = {"TableName": sandbox.outputs["TableName"], "Key": KEY, **SET}
    client.update_item(**update, ExpressionAttributeNames={"#name": "size"})
    for _ in range(2):
        with pytest.raises(client.exceptions.ClientError, match="part of the key"):
            client.update_item(**update, ExpressionAttributeNames={"#name": "sk"})
