"""Keeps a subscription by email or HTTP pending until it is confirmed, as SNS does.

No message is sent, so ConfirmSubscription takes the subscription's endpoint as its token.
Hold moto's lock.
"""

from typing import Any

from eksid.sandbox.aws import AwsError, Call

ACTIONS = ("sns:Subscribe", "sns:ConfirmSubscription", "sns:ListSubscriptionsByTopic")
_NEED_CONFIRMING = ("email", "email-json", "http", "https")


def backend_of(topic: str) -> Any:
    """Returns moto's SNS of the topic's account and region."""
    from moto.sns.models import sns_backends  # on use, since it takes a while to load

    *_, region, account, _name = topic.split(":")
    return sns_backends[account][region]


def subscriptions_to(topic: str) -> list[Any]:
    """Returns the subscriptions of the topic with that ARN."""
    return [it for it in backend_of(topic).subscriptions.values() if it.topic.arn == topic]


def handle(call: Call) -> dict[str, Any]:
    """Returns the reply to one of `ACTIONS`."""
    from moto.core.exceptions import ServiceException

    try:
        return _answer(call.operation, call.params["TopicArn"], call.params)
    except ServiceException as error:
        raise AwsError(error.code, error.message) from error


def _answer(operation: str, topic: str, params: dict[str, Any]) -> dict[str, Any]:
    if topic.count(":") != 5:
        raise AwsError("InvalidParameter", "Invalid parameter: TopicArn")
    sns = backend_of(topic)
    if operation == "Subscribe":
        made = sns.subscribe(topic, params.get("Endpoint", ""), params["Protocol"])
        for name, value in params.get("Attributes", {}).items():
            sns.set_subscription_attributes(made.arn, name, value)
        hidden = _is_pending(made) and not params.get("ReturnSubscriptionArn")
        return {"SubscriptionArn": "pending confirmation" if hidden else made.arn}
    if operation == "ConfirmSubscription":
        for subscription in subscriptions_to(topic):
            if subscription.endpoint == params["Token"]:
                subscription.confirmed = True
                return {"SubscriptionArn": subscription.arn}
        raise AwsError("InvalidParameter", "Invalid token. The sandbox takes the endpoint as one.")
    page, token = sns.list_subscriptions_by_topic(topic, params.get("NextToken"))
    listed = [
        {
            "SubscriptionArn": "PendingConfirmation" if _is_pending(it) else it.arn,
            "Owner": it.owner,
            "Protocol": it.protocol,
            "Endpoint": it.endpoint,
            "TopicArn": topic,
        }
        for it in page
    ]
    return {"Subscriptions": listed} | ({"NextToken": str(token)} if token else {})


def _is_pending(subscription: Any) -> bool:
    return subscription.protocol in _NEED_CONFIRMING and not subscription.confirmed
