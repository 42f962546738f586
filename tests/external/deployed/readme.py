"""The README's deployment, as shell commands."""

import re

from tests.external.deployed.support import ACCOUNT, ROOT


def steps():
    """Returns the preparation, then the five numbered steps, for the emulators' account."""
    section = (ROOT / "README.md").read_text().partition("\n## Deploy it\n")[2]
    script = section.partition("```sh\n")[2].partition("```")[0]
    return re.split(r"(?m)^# \d\. .*\n", script.replace("111122223333", ACCOUNT))
