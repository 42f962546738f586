"""Reads the commands in a fix, as the shell of a user who pastes them would."""

import shlex
from itertools import takewhile


def commands_in(fix):
    """Returns the arguments of each eksid command in a fix, in order."""
    commands = []
    for rest in fix.split("`eksid ")[1:]:
        words = shlex.shlex(rest, posix=True, punctuation_chars="`")  # a quoted ARN may have one
        words.whitespace_split = True
        commands.append(list(takewhile(lambda word: word != "`", words)))
    return commands
