"""Clients share parts in tests, and must stay as independent as they are elsewhere."""

import boto3


def test_a_hook_on_one_client_is_on_no_other(sandbox):
    session, heard = boto3.Session(), []
    earlier, hooked = session.client("eks"), session.client("eks")

    def hear(event_name, **_):
        heard.append(event_name)

    hooked.meta.events.register("before-send", hear)
    for client in (earlier, hooked, session.client("eks"), boto3.client("eks")):
        client.list_clusters()

    assert heard == ["before-send.eks.ListClusters"]


def test_a_hook_taken_off_one_client_stays_on_the_others(sandbox):
    session, heard = boto3.Session(), []

    def hear(event_name, **_):
        heard.append(event_name)

    session.events.register("before-send.eks", hear)
    kept, unhooked = session.client("eks"), session.client("eks")
    unhooked.meta.events.unregister("before-send.eks", hear)
    for client in (kept, unhooked, session.client("eks")):
        client.list_clusters()

    assert len(heard) == 2
