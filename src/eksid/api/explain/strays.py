"""Finds tags that look like eksid's and that it does not act on, for their suffix or prefix."""

import json
import shlex
from collections.abc import Iterator, Mapping

from eksid_core.model.principals import Principal
from eksid_core.model.reasons import STRAY_TAG, Reason
from eksid_core.model.tags import PREFIX, misnamed_tags, our_tags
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


def misnamed(role: str, tags: Mapping[str, str]) -> Reason | None:
    """Returns the reason for a role's tags whose prefix is nearly right, if it has any."""
    if not (meant := misnamed_tags(tags)):
        return None
    text = f"eksid reads only keys that start with {PREFIX}, so not {' or '.join(meant)}."
    start = f"--role-name {shlex.quote(role)}"
    fix = f"Run `aws iam untag-role {start} --tag-keys {shlex.join(meant)}`"
    # A tag that is there under the right key too keeps its value.
    renamed = {new: tags[old] for old, new in meant.items() if new not in our_tags(tags)}
    if renamed:
        listed = json.dumps([{"Key": key, "Value": value} for key, value in renamed.items()])
        text += f" Did you mean {' and '.join(renamed)}?"
        fix += f", then `aws iam tag-role {start} --tags {shlex.quote(listed)}`"
    return Reason("misnamed-tag", text, f"{fix}.")
