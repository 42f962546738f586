"""Escapes the characters with which a user's text could disguise itself."""

# Python calls these printable, but they draw nothing: joiners, fillers and variation selectors.
_INVISIBLE = {
    *"\u034f\u115f\u1160\u17b4\u17b5\u180b\u180c\u180d\u180f\u2800\u3164\uffa0",
    *map(chr, (*range(0xFE00, 0xFE10), *range(0xE0100, 0xE01F0))),
}


def printable(text: str) -> str:
    """Returns the text with an escape for each control, direction or invisible character."""
    return "".join(c if c.isprintable() and c not in _INVISIBLE else ascii(c)[1:-1] for c in text)
