"""Finds tags whose suffix matches no tag that asks for something."""

from collections.abc import Iterator

from eksid_core.model.principals import Principal
from eksid_core.model.reasons import STRAY_TAG, Reason
from eksid_core.model.text import alike


def stray_tags(principal: Principal | None) -> Iterator[Reason]:
    """Yields a reason for each such tag, with the suffix that was probably meant."""
    if principal is None:
        return
    asking = [tags.suffix for tags in principal.tag_sets if tags.asks or tags.selector]
    strays = {tags.suffix for tags in principal.tag_sets} - {"", *asking}
    for key in principal.tags:
        head, _, suffix = key.rpartition("/")
        if suffix in strays:
            meant = [other for other in asking if other and alike(suffix, other)]
            text = f"{key}: no valid tag with the suffix {suffix} asks for anything."
            fix = f"Did you mean {head}/{meant[0]}? Rename it" if meant else "Correct it"
            yield Reason(STRAY_TAG, text, f"{fix}, or remove it.")
