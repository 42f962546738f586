import pytest

from tests.unit.sandbox import aws_support
from tests.unit.sandbox.aws_support import refused

cloud = aws_support.cloud
NAMES = ["a", "b", "b1", "b2", "c"]


def key(name, partition="p"):
    return {"pk": {"S": partition}, "sk": {"S": name}}


@pytest.fixture
def db(cloud):
    client = cloud.client("dynamodb")
    client.create_table(
        TableName="table",
        BillingMode="PAY_PER_REQUEST",
        AttributeDefinitions=[{"AttributeName": n, "AttributeType": "S"} for n in ("pk", "sk")],
        KeySchema=[
            {"AttributeName": "pk", "KeyType": "HASH"},
            {"AttributeName": "sk", "KeyType": "RANGE"},
        ],
        StreamSpecification={"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"},
    )
    for item in [key("b", "other"), *map(key, reversed(NAMES))]:
        client.put_item(TableName="table", Item=item)
    return client


def query(db, condition="", bounds=(), **more):
    values = {f":{number}": {"S": bound} for number, bound in enumerate(bounds)}
    pages = db.get_paginator("query").paginate(
        TableName="table",
        KeyConditionExpression="pk = :p" + (f" AND {condition}" if condition else ""),
        ExpressionAttributeValues={":p": {"S": "p"}, **values},
        **more,
    )
    return pages.build_full_result()["Items"]


@pytest.mark.parametrize(
    ("condition", "bounds", "expected"),
    [
        ("", [], NAMES),
        ("sk = :0", ["b"], ["b"]),
        ("sk < :0", ["b"], ["a"]),
        ("sk <= :0", ["b"], ["a", "b"]),
        ("sk > :0", ["b2"], ["c"]),
        ("sk >= :0", ["b2"], ["b2", "c"]),
        ("sk BETWEEN :0 AND :1", ["b", "b1"], ["b", "b1"]),
        ("begins_with(sk, :0)", ["b"], ["b", "b1", "b2"]),
    ],
)
def test_key_conditions_hold_across_pages_in_both_directions(db, condition, bounds, expected):
    for forward in (True, False):
        items = query(db, condition, bounds, Limit=2, ScanIndexForward=forward)
        assert [item["sk"]["S"] for item in items] == sorted(expected, reverse=not forward)


def test_every_attribute_type_reads_back_filtered_and_projected(db):
    nested = {"M": {"l": {"L": [{"N": "1.5"}, {"NULL": True}, {"B": b"\xff"}, {"M": {}}]}}}
    item = key("a") | {"x": nested, "s": {"SS": ["a"]}, "b": {"BS": [b"\0"]}, "t": {"BOOL": False}}
    db.put_item(TableName="table", Item=item)
    assert query(db, FilterExpression="attribute_exists(x)") == [item]
    assert query(db, ProjectionExpression="sk")[0] == {"sk": {"S": "a"}}
    assert db.get_item(TableName="table", Key=key("a"))["Item"] == item
    assert "Item" not in db.get_item(TableName="table", Key=key("z"))


def test_a_cancelled_transaction_leaves_nothing_in_the_table_or_its_stream(cloud, db):
    update = {"UpdateExpression": "SET x = :x", "ExpressionAttributeValues": {":x": {"N": "1"}}}
    writes = [
        {"Put": {"TableName": "table", "Item": key("new")}},
        {"Delete": {"TableName": "table", "Key": key("a")}},
        {"Update": {"TableName": "table", "Key": key("b"), **update}},
    ]
    check = {"TableName": "table", "Key": key("c"), "ConditionExpression": "attribute_exists(x)"}
    with refused("TransactionCanceledException"):
        db.transact_write_items(TransactItems=[*writes, {"ConditionCheck": check}])
    assert query(db) == [key(name) for name in NAMES]

    db.transact_write_items(TransactItems=writes)
    streams = cloud.client("dynamodbstreams")
    arn = db.describe_table(TableName="table")["Table"]["LatestStreamArn"]
    (shard,) = streams.describe_stream(StreamArn=arn)["StreamDescription"]["Shards"]
    start = streams.get_shard_iterator(
        StreamArn=arn, ShardId=shard["ShardId"], ShardIteratorType="TRIM_HORIZON"
    )
    records = streams.get_records(ShardIterator=start["ShardIterator"])["Records"]
    assert [record["eventName"] for record in records[6:]] == ["INSERT", "REMOVE", "MODIFY"]


@pytest.mark.parametrize(
    "writes",
    [
        [{"PutRequest": {"Item": key(str(number))}} for number in range(26)],
        [{"PutRequest": {"Item": key("a")}}, {"DeleteRequest": {"Key": key("a")}}],
    ],
)
def test_a_batch_takes_25_writes_to_different_items(db, writes):
    with refused("ValidationException"):
        db.batch_write_item(RequestItems={"table": writes})


def table_id(db, name="table"):
    return db.describe_table(TableName=name)["Table"]["TableId"]


def test_a_table_keeps_its_id_and_a_namesake_gets_another(db):
    first = db.describe_table(TableName="table")["Table"]
    db.put_item(TableName="table", Item=key("d"))
    assert table_id(db) == first["TableId"]

    db.delete_table(TableName="table")
    shape = {name: first[name] for name in ("TableName", "AttributeDefinitions", "KeySchema")}
    made = db.create_table(BillingMode="PAY_PER_REQUEST", **shape)["TableDescription"]

    assert made["TableId"] == table_id(db) != first["TableId"]


def test_a_restored_table_has_the_items_and_another_id(db):
    backup = db.create_backup(TableName="table", BackupName="backup")["BackupDetails"]
    db.restore_table_from_backup(TargetTableName="copy", BackupArn=backup["BackupArn"])
    db.restore_table_to_point_in_time(
        SourceTableName="table", TargetTableName="recent", UseLatestRestorableTime=True
    )

    assert len({table_id(db, name) for name in ("table", "copy", "recent")}) == 3
    for name in ("copy", "recent"):
        db.transact_write_items(TransactItems=[{"Put": {"TableName": name, "Item": key("d")}}])
        assert db.scan(TableName=name)["Count"] == db.scan(TableName="table")["Count"] + 1


def test_a_repeated_update_behaves_as_the_first_did(db):
    def update(name, holder="me", count="1"):
        return db.update_item(
            TableName="table",
            Key=key(name),
            UpdateExpression="SET earlier = if_not_exists(holder, :me), holder = :me, #n = :n",
            ConditionExpression="attribute_not_exists(holder) OR holder <> :me",
            ExpressionAttributeNames={"#n": "count"},
            ExpressionAttributeValues={":me": {"S": holder}, ":n": {"N": count}},
            ReturnValues="ALL_NEW",
        )["Attributes"]

    mine = {"earlier": {"S": "me"}, "holder": {"S": "me"}, "count": {"N": "1"}}
    others = {"bytes": {"B": b"\xff"}, "map": {"M": {"list": {"L": [{"SS": ["x"]}]}}}}
    for name in "ab":
        db.put_item(TableName="table", Item=key(name) | others)
        assert update(name) == key(name) | others | mine
    assert update("new") == key("new") | mine
    yours = key("b") | others | mine | {"holder": {"S": "you"}}
    assert update("b", "you") == yours
    for code, *arguments in [
        ("ConditionalCheckFailedException", "b", "you"),
        ("ValidationException", "b", "me", "many"),
        ("ValidationException", "b", "x" * 410_000),
        ("ValidationException", ""),
    ]:
        with refused(code):
            update(*arguments)
    assert db.get_item(TableName="table", Key=key("b"))["Item"] == yours
