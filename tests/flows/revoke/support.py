def revoke(fleet, principal="api", *more):
    return fleet.run("revoke", principal, "--reason", "Leaked", "--yes", "--json", *more)


def left(ran):
    """The kinds of what still works, by cluster."""
    return {c["cluster"]: {each["kind"] for each in c["still_works"]} for c in ran.json["clusters"]}


def break_files(fleet):
    head = next(item for item in fleet.table() if item["sk"]["S"] == "#head")
    fleet.sandbox.client("dynamodb").put_item(
        TableName=fleet.sandbox.outputs["TableName"], Item=head | {"body": {"S": "{"}}
    )


def published(fleet):
    return [e["detail"] for e in fleet.sandbox.published if e["detail-type"] == "Grant Changed"]
