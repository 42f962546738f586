"""A batch's reply names the records that failed, and no others."""

from tests.external.deployed.support import sample


def test_a_job_that_fails_comes_back_alone(fleet, monkeypatch):
    # The messages were never on the queue, so there is nothing to postpone.
    monkeypatch.setattr("eksid_core.store.queue.Queue.postpone", lambda *_: None)
    [job] = sample("reconcile/queue")["Records"]
    batch = [job | {"messageId": "fails"}, job | {"messageId": "dropped", "body": "{}"}]
    with fleet.failing("dynamodb:UpdateItem"), fleet.failing("dynamodb:PutItem"):
        reply = fleet.sandbox.invoke("Reconcile", {"Records": batch})
    assert reply == {"batchItemFailures": [{"itemIdentifier": "fails"}]}


def test_a_change_that_cannot_be_routed_comes_back_alone(fleet):
    change = sample("on_mapping_change/stream")["Records"][0]["dynamodb"]
    deletion = {"Keys": change["Keys"], "SequenceNumber": "1"}
    batch = [{"dynamodb": deletion}, {"dynamodb": change | {"SequenceNumber": "2"}}]
    with fleet.failing("dynamodb:Query"):
        reply = fleet.sandbox.invoke("OnMappingChange", {"Records": batch})
    assert reply == {"batchItemFailures": [{"itemIdentifier": "2"}]}
