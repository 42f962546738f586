"""What the functions need of the batches that Lambda reads from a queue or a stream."""

from typing import Annotated

from pydantic import BaseModel, Field


class Attributes(BaseModel):
    """What SQS knows of a message."""

    deliveries: Annotated[int, Field(alias="ApproximateReceiveCount", ge=1)]
    sent_ms: Annotated[int, Field(alias="SentTimestamp")]


class Message(BaseModel):
    """One message of a queue."""

    id: Annotated[str, Field(alias="messageId")]
    receipt: Annotated[str, Field(alias="receiptHandle")]
    body: str
    attributes: Attributes


class QueueBatch(BaseModel):
    """The event of a function that a queue feeds."""

    messages: Annotated[list[Message], Field(alias="Records")]


class _Text(BaseModel):
    S: str


class _Keys(BaseModel):
    pk: _Text
    sk: _Text


class _Change(BaseModel):
    Keys: _Keys
    SequenceNumber: str
    NewImage: _Keys | None = None  # the rest of an item is judged when it is read
    OldImage: _Keys | None = None


class _StreamRecord(BaseModel):
    dynamodb: _Change


class StreamBatch(BaseModel):
    """The event of the function that the table's stream feeds."""

    Records: list[_StreamRecord]
