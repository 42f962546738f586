"""Pages a listing. A token is the last key served, so a change skips and repeats nothing."""

from __future__ import annotations

import base64
import itertools
from collections.abc import Callable
from typing import TypeVar

from sortedcontainers import SortedDict

T = TypeVar("T")

_MARK = "after:"


class BadTokenError(ValueError):
    """The token is not one that `page` returned."""


def page(
    items: SortedDict[str, T],
    token: str | None,
    size: int,
    *,
    prefix: str = "",
    keep: Callable[[T], bool] = lambda _: True,
) -> tuple[list[T], str | None]:
    """Returns up to `size` items after the token, and the next token if more are left."""
    keys = items.irange(_decode(token) if token else prefix, inclusive=(not token, True))
    under_prefix = itertools.takewhile(lambda key: key.startswith(prefix), keys)
    found = list(itertools.islice((key for key in under_prefix if keep(items[key])), size + 1))
    more = _encode(found[size - 1]) if len(found) > size else None
    return [items[key] for key in found[:size]], more


def _encode(key: str) -> str:
    return base64.urlsafe_b64encode((_MARK + key).encode()).decode()


def _decode(token: str) -> str:
    try:
        text = base64.urlsafe_b64decode(token).decode()
    except ValueError:
        raise BadTokenError(token) from None
    if not text.startswith(_MARK):
        raise BadTokenError(token)
    return text.removeprefix(_MARK)
