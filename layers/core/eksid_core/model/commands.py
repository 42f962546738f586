"""The eksid commands that messages suggest. They get pasted, so they must name the right stack.

Printed text is never rewritten, since users wrote some of it. There are two ways to suggest one:

- A *fix* is eksid's own advice, and holds no free text of a user's. Each of its commands stands
  between backticks and names no stack. That is how fixes are stored, by every release.
- Any other sentence calls `command` as it is written.
"""

import shlex

_OPENING = "`eksid "

# Not a context variable, which the threads that read clusters would not inherit.
_program = "eksid"


def name_stack(stack: str | None) -> None:
    """Makes this process's suggestions name a stack. None is for one that eksid finds unaided."""
    global _program
    _program = f"eksid --stack {shlex.quote(stack)}" if stack else "eksid"


def command(start: str, *arguments: object) -> str:
    """Returns a line for the shell: `start` is eksid's own words, and `arguments` are quoted."""
    return " ".join([_program, start, *(shlex.quote(str(argument)) for argument in arguments)])


def for_this_stack(fix: str) -> str:
    """Returns a fix as it is shown. Pass nothing else, or a user's text may be altered."""
    return fix.replace(_OPENING, f"`{_program} ")


def lacks_stack(text: str) -> bool:
    """Returns whether the text seems to have a command that would act on another stack."""
    return text.count(_OPENING) > text.count(f"`{_program} ")
