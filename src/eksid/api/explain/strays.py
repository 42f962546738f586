"""Tags whose suffix goes with no request."""

from collections.abc import Iterator

from eksid_core.model.principals import Principal
from eksid_core.model.reasons import STRAY_TAG, Reason
from eksid_core.model.text import alike


def stray_tags(principal: Principal | None) -> Iterator[Reason]:
    if principal is None:
        return
    asking = [each.suffix for each in principal.tag_sets if each.asks or each.selector]
    strays = {each.suffix for each in principal.tag_sets} - {"", *asking}
    for key in principal.tags:
        head, _, suffix = key.rpartition("/")
        if suffix in strays:
            meant = [each for each in asking if each and alike(suffix, each)]
            text = f"{key}: no valid tag with the suffix {suffix} asks for anything."
            fix = f"Did you mean {head}/{meant[0]}? Rename it" if meant else "Correct it"
            yield Reason(STRAY_TAG, text, f"{fix}, or remove it.")
