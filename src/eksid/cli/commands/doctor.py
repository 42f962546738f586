"""The `doctor` command."""

from eksid.api.choices import DEFAULT_STACK
from eksid.cli.ending import end
from eksid.cli.options import Json, StackName


def doctor(stack: StackName = DEFAULT_STACK, json: Json = False) -> None:
    """Check the installation, and say how to fix what is wrong.

    Exits with 3 if there is a problem, or a check could not be made. Warnings alone exit with 0.
    """
    from eksid.api import Installation
    from eksid.cli.reports.doctor import say_diagnosis

    end(Installation(stack).doctor(), say_diagnosis, json)
