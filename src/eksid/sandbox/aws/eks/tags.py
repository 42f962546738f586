"""Tags on any EKS resource. These calls have error codes of their own."""

import re

from eksid.sandbox.aws.call import AwsError, Json
from eksid.sandbox.aws.eks.state import Context

_LIMIT = 50


def problem(tags: dict[str, str]) -> str:
    """Returns why EKS would refuse the tags, or an empty string."""
    if len(tags) > _LIMIT:
        return f"A resource can have at most {_LIMIT} tags."
    for key, value in tags.items():
        if len(key) > 128 or len(value) > 256 or not re.fullmatch(r"[\w .:/=+@-]+", key + value):
            return f"The tag {key} is too long or contains invalid characters."
        if key.lower().startswith("aws:"):
            return "Tag keys beginning with aws: are reserved."
    return ""


def tag(ctx: Context) -> Json:
    """Answers TagResource."""
    doc = _resource(ctx)
    tags = doc["tags"] | ctx.params["tags"]
    if message := problem(tags) if ctx.params["tags"] else "tags must not be empty.":
        raise AwsError("BadRequestException", message)
    doc["tags"] = tags
    return {}


def untag(ctx: Context) -> Json:
    """Answers UntagResource."""
    tags = _resource(ctx)["tags"]
    for key in ctx.params["tagKeys"]:
        tags.pop(key, None)
    return {}


def list_all(ctx: Context) -> Json:
    """Answers ListTagsForResource."""
    return {"tags": _resource(ctx)["tags"]}


def _resource(ctx: Context) -> Json:
    arn = ctx.params["resourceArn"]
    if not (found := re.match(r"arn:[^:]+:eks:[^:]+:\d{12}:[a-z-]+/([^/]+)", arn)):
        raise AwsError("BadRequestException", f"Invalid resource ARN: {arn}")
    cluster = ctx.clusters.get(found[1])
    if cluster and arn in cluster.taggable:
        return cluster.taggable[arn]
    raise AwsError("NotFoundException", f"Resource {arn} was not found.", 404)
