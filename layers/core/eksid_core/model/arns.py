"""Splits an ARN into its parts."""

from typing import NamedTuple, Self


class Arn(NamedTuple):
    """The parts of arn:PARTITION:SERVICE:REGION:ACCOUNT:RESOURCE."""

    partition: str = ""
    service: str = ""
    region: str = ""
    account: str = ""
    resource: str = ""  # such as role/apps/api

    @classmethod
    def parse(cls, text: str) -> Self:
        """Returns the parts, and checks nothing. A part that the text lacks is empty."""
        return cls(*text.split(":", 5)[1:])

    @property
    def type(self) -> str:
        """The start of the resource: `role` in role/apps/api."""
        return self.resource.partition("/")[0]

    @property
    def path_and_name(self) -> str:
        """The resource after its type: `apps/api` in role/apps/api."""
        return self.resource.partition("/")[2]

    @property
    def name(self) -> str:
        """The end of the resource: `api` in role/apps/api."""
        return self.resource.rpartition("/")[2]
