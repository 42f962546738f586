"""Reads from an IAM event what a principal has become."""

import json
from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ConfigDict, TypeAdapter

from eksid_core.adapters.events import Envelope
from eksid_core.model.principals import principal_key
from eksid_core.model.tags import our_tags
from eksid_core.model.text import canonical
from eksid_core.planning.evidence import ID, TRUST, Facts


class _Statement(BaseModel):
    Sid: str = ""


class _Policy(BaseModel):
    model_config = ConfigDict(strict=True)
    Statement: list[_Statement] | _Statement


class _Tag(BaseModel):
    key: str
    value: str = ""


_TAGS, _KEYS = TypeAdapter(list[_Tag]), TypeAdapter(list[str])


def facts_in(event: Envelope) -> Facts:
    """Returns what the event says of a principal's id, tags, trust policy and groups.

    It returns nothing if they cannot be read: CloudTrail leaves out a request that is too large.
    """
    request: Any = event.detail.get("requestParameters")
    request = request if isinstance(request, dict) else {}
    with suppress(ValueError):
        return _facts(event, request)
    return {}


def _facts(event: Envelope, request: dict[str, Any]) -> Facts:
    tags = our_tags(
        {tag.key: tag.value for tag in _TAGS.validate_python(request.get("tags") or [])}
    )
    group = principal_key("group", event.parameter("groupName"))
    match event.name:
        case "CreateRole" if id := event.text("responseElements", "role", "roleId"):
            return {ID: id, TRUST: None, **tags}
        case "AcquireRole" if id := event.text("responseElements", "role", "roleId"):
            return {ID: id}  # the role may have been there already
        case "CreateUser" if id := event.text("responseElements", "user", "userId"):
            return {ID: id}
        case "DeleteRole" | "DeleteUser":
            return {ID: None, TRUST: None}
        case "TagRole":
            return {**tags}
        case "UntagRole":
            keys = _KEYS.validate_python(request.get("tagKeys"))
            return dict.fromkeys(our_tags(dict.fromkeys(keys, "")))
        case "AddUserToGroup":
            return {group: ""}
        case "RemoveUserFromGroup":
            return {group: None}
        case "UpdateAssumeRolePolicy":
            document = request.get("policyDocument", "")
            _Policy.model_validate_json(document)
            return {TRUST: canonical(json.loads(document))}
    return {}
