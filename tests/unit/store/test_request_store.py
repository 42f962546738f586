"""A warm reader of requests reads only what has changed, and racing writers keep to the limit."""

from dataclasses import replace
from datetime import UTC, datetime, timedelta
from unittest.mock import patch

import pytest

from eksid.sandbox import ACCOUNT
from eksid_core.model.asks import parse_pod_identity
from eksid_core.model.causes import Cause
from eksid_core.model.principals import Identity
from eksid_core.model.requests import AccessRequest
from eksid_core.model.selectors import parse_selector
from eksid_core.store.requests import CHANGES, RequestStore, TooManyRequests
from eksid_core.store.table import Table, raw_item
from tests.support.fleet import arn


def request(number, caller="ci"):
    now = datetime.now(UTC)
    who, role = (Identity(arn(name), name, now) for name in (caller, "api"))
    asks, end = (parse_pod_identity(f"pr-{number}/api"),), now + timedelta(hours=1)
    return AccessRequest(
        str(number), who, role, parse_selector("all"), asks, now, end, "", Cause("")
    )


@pytest.fixture
def stores(sandbox):
    """Two functions' stores of the same requests."""
    client, name = sandbox.client("dynamodb"), sandbox.outputs["TableName"]
    return [RequestStore(Table(client, name), ACCOUNT) for _ in range(2)]


def ids(store):
    return [each.id for each in store.current().in_force(datetime.now(UTC)).in_force]


def test_a_warm_reader_reads_only_what_has_changed(stores, monkeypatch):
    writer, reader = stores
    for number in range(5):
        writer.put(request(number), [])
    ids(reader)
    writer.put(replace(request(1), ended_by=Cause("end")), [])
    writer.put(request(5), [])
    read, reading = [], reader.items.table.reading
    monkeypatch.setattr(
        reader.items.table, "reading", lambda item: read.append(item["sk"]["S"]) or reading(item)
    )
    assert ids(reader) == ["0", "2", "3", "4", "5"]
    assert sorted(read) == [CHANGES, "request/1", "request/5"]


def test_a_reader_that_has_missed_more_than_the_list_holds_reads_all(stores, monkeypatch):
    monkeypatch.setattr("eksid_core.store.requests._CHANGES_LISTED", 2)
    writer, reader = stores
    writer.put(request(0), [])
    ids(reader)
    for number in range(1, 5):
        writer.put(request(number), [])
    assert ids(reader) == ["0", "1", "2", "3", "4"]


@pytest.mark.parametrize("damage", ["deleted", "damaged"])
def test_no_request_is_lost_with_the_list_of_changes(stores, damage):
    writer, reader = stores
    writer.put(request(0), [])
    ids(reader)
    if damage == "deleted":
        writer.items.delete(CHANGES)
    else:
        writer.items.table.write([raw_item(writer.items.pk, CHANGES, {"S": "{"})])
    assert ids(reader) == ["0"]
    writer.put(request(1), [])
    assert ids(reader) == ["0", "1"]


def test_a_damaged_request_is_unreadable_and_not_over(stores, minutes_pass):
    writer, reader = stores
    writer.put(request(0), [])
    ids(reader)
    writer.items.table.write([raw_item(writer.items.pk, "request/0", {"S": "{}"})])
    minutes_pass(6)
    stored = reader.current()
    assert (stored.unreadable.keys(), stored.over(datetime.now(UTC))) == ({"request/0"}, {})


def test_of_two_writers_that_both_see_room_for_one_more_only_one_gets_it(stores, monkeypatch):
    monkeypatch.setattr("eksid_core.model.requests.MOST_REQUESTS", 2)
    slow, quick = stores
    slow.put(request(0), [])
    write = slow.items.table.replace

    def overtaken(*arguments):
        quick.put(request(1), [])
        return write(*arguments)

    with patch.object(slow.items.table, "replace", overtaken), pytest.raises(TooManyRequests):
        slow.put(request(2), [])
    slow.put(request(0), [])  # a renewal
    slow.put(request(3, caller="other"), [])
    assert ids(slow) == ["0", "1", "3"]
