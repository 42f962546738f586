"""The README's steps, as shell commands."""

import re

from tests.external.deployed.support import ACCOUNT, ROOT


def steps():
    """Returns the preparation, then the five numbered steps, for the emulators' account."""
    return _numbered(_scripts("Deploy it")[0].replace("111122223333", ACCOUNT))


def local_steps():
    """Returns what starts the sandbox, the second shell's preparation, and its five steps."""
    start, script = _scripts("Use it locally")
    return start, *_numbered(script)


def _scripts(heading):
    section = (ROOT / "README.md").read_text().partition(f"\n## {heading}\n")[2]
    return re.findall(r"(?s)```sh\n(.*?)```", section.partition("\n## ")[0])


def _numbered(script):
    return re.split(r"(?m)^# \d\. .*\n", script)
