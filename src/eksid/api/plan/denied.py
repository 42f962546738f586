"""What `denials` finds. These stand apart so that `validate` can load them without the planner."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ExampleCluster:
    """A made-up cluster on which a tag would be denied."""

    name: str
    region: str
    account: str | None  # None: one that neither the tags nor the files name
    tags: dict[str, str]
    auto_mode: bool = False

    def __str__(self) -> str:
        account = f" of account {self.account}" if self.account else ""
        tags = " ".join(f"{key}={value}" for key, value in self.tags.items())
        tagged = f"tagged only {tags}" if tags else "with no tags"
        cluster = "an Auto Mode cluster" if self.auto_mode else "a cluster"
        return f"{cluster} named {self.name} in {self.region}{account}, {tagged}"


@dataclass(frozen=True)
class Denial:
    """An item of a role's tags that some cluster would refuse."""

    source: str
    kind: str
    subject: str
    state: str  # denied, or invalid if it has expired
    code: str
    reason: str
    cluster: ExampleCluster
