"""Logs each event, then does what the event says."""

import json
import os
import threading
import uuid

import boto3
from aws_lambda_powertools import Logger
from aws_lambda_powertools.metrics import EphemeralMetrics
from botocore.exceptions import ClientError

ENVIRONMENT = dict(os.environ)
INIT = str(uuid.uuid4())
CLIENTS = {name: boto3.client(name) for name in ("dynamodb", "eks", "iam", "sqs")}
logger = Logger(service="eksid.probe")


def handler(event, context):
    logger.info("received", event=event)
    if "Records" in event:
        return {"batchItemFailures": [{"itemIdentifier": it} for it in failures(event["Records"])]}
    if "fail" in event:
        raise RuntimeError(event["fail"])
    if "call" in event:
        service, method, params = event["call"]
        try:
            getattr(CLIENTS[service], method)(**params)
        except ClientError as error:
            return error.response["Error"]["Code"]
        return "ok"
    if "chatter" in event:
        print(json.dumps({"_aws": {}, "Things": 1}))
        print("plain")
        worker = threading.Thread(target=chatter)
        worker.start()
        worker.join()
    return {"init": INIT, "env": ENVIRONMENT, "millis": context.get_remaining_time_in_millis()}


def chatter():
    logger.info("from a thread")
    metrics = EphemeralMetrics(namespace="probe", service="probe")
    metrics.add_metric("Threads", "Count", 1)
    metrics.flush_metrics()


def failures(records):
    sqs, queue = CLIENTS["sqs"], ENVIRONMENT["QUEUE_URL"]
    for record in records:
        body = record.get("body")
        if body is None:
            if "bad" in record["dynamodb"]["Keys"]["pk"]["S"]:
                yield record["dynamodb"]["SequenceNumber"]
        elif body == "bad":
            yield record["messageId"]
        elif body == "crash":
            raise RuntimeError("crashed")
        elif body == "again":
            sqs.send_message(QueueUrl=queue, MessageBody=body)
        elif body == "wait" and record["attributes"]["ApproximateReceiveCount"] == "1":
            handle = record["receiptHandle"]
            sqs.change_message_visibility(
                QueueUrl=queue, ReceiptHandle=handle, VisibilityTimeout=30
            )
            yield record["messageId"]
