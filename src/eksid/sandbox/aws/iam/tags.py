"""Tags on roles and users, whose keys ignore case, and on OIDC providers, whose keys do not."""

import unicodedata
from collections.abc import Callable

from eksid.sandbox.aws.call import AwsError, Json
from eksid.sandbox.aws.iam.context import Context, violation

Tags = list[dict[str, str]]

_LIMIT = 50


def check(tags: Tags) -> None:
    """Raises IAM's error if it would refuse the tags."""
    if len(tags) > _LIMIT:
        raise violation("tags", f"have length less than or equal to {_LIMIT}")
    for number, tag in enumerate(tags, 1):
        for part, longest, repeat in (("Key", 128, "+"), ("Value", 256, "*")):
            where, text = f"tags.{number}.member.{part.lower()}", tag[part]
            if len(text) > longest:
                raise violation(where, f"have length less than or equal to {longest}")
            if not all(c in "_.:/=+-@" or unicodedata.category(c)[0] in "LZN" for c in text):
                pattern = r"[\p{L}\p{Z}\p{N}_.:/=+\-@]" + repeat
                raise violation(where, f"satisfy regular expression pattern: {pattern}")
        if tag["Key"].lower().startswith("aws:"):
            raise AwsError(
                "InvalidInput", "Tag keys beginning with aws: are reserved for system use."
            )


def merged(old: Tags, new: Tags, fold: Callable[[str], str] = str.lower) -> Tags:
    """Returns the old tags with the new ones added or replaced. `fold` makes keys comparable."""
    added = {fold(tag["Key"]): dict(tag) for tag in new}
    if len(added) < len(new):
        message = "Duplicate tag keys found. Please note that Tag keys are case insensitive."
        raise AwsError("InvalidInput", message)
    tags = {fold(tag["Key"]): tag for tag in old} | added
    if len(tags) > _LIMIT:
        raise AwsError("LimitExceeded", "The number of tags has reached the maximum limit.", 409)
    return list(tags.values())


def without(old: Tags, keys: list[str], fold: Callable[[str], str] = str.lower) -> Tags:
    """Returns the tags without those keys. `fold` makes keys comparable."""
    gone = {fold(key) for key in keys}
    return [tag for tag in old if fold(tag["Key"]) not in gone]


def tag_role(ctx: Context) -> Json:
    """Answers TagRole."""
    role = ctx.role()
    role.tags = merged(role.tags, ctx.params["Tags"])
    return {}


def untag_role(ctx: Context) -> Json:
    """Answers UntagRole."""
    role = ctx.role()
    role.tags = without(role.tags, ctx.params["TagKeys"])
    return {}


def tag_user(ctx: Context) -> Json:
    """Answers TagUser."""
    user = ctx.user()
    if not ctx.params["Tags"]:
        raise AwsError("InvalidInput", "The list of tags must not be empty.")
    set_user_tags(ctx, user.arn, merged(user.tags or [], ctx.params["Tags"]))
    return {}


def untag_user(ctx: Context) -> Json:
    """Answers UntagUser."""
    user = ctx.user()
    set_user_tags(ctx, user.arn, without(user.tags or [], ctx.params["TagKeys"]))
    return {}


def set_user_tags(ctx: Context, arn: str, tags: Tags) -> None:
    """Replaces all of a user's tags."""
    ctx.backend.tagger.delete_all_tags_for_resource(arn)
    ctx.backend.tagger.tag_resource(arn, tags)
