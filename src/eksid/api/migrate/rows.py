"""Defines what every source of an import gives: rows to carry over, and notes on the rest."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Literal

from eksid.api.repeats import MOST_PLACES, once
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.arns import Arn
from eksid_core.model.asks import Irsa
from eksid_core.model.clusters import CLUSTER_NAME
from eksid_core.model.reasons import Reason
from eksid_core.model.selectors import parse_selector
from eksid_core.model.text import Invalid
from eksid_core.planning.trust.statements import AUDIENCE

Level = Literal["refused", "warning", "skipped", "note"]


@dataclass(frozen=True, order=True)
class SourceCluster:
    """A cluster. The account and region are empty where the source does not say."""

    account: str
    region: str
    name: str

    def __post_init__(self) -> None:
        # A name becomes a selector term, in which * and = would reach other clusters.
        if not re.fullmatch(CLUSTER_NAME, self.name, re.ASCII) or "*" in self.region:
            raise Invalid(f"{str(self)!r} is not one cluster. Give its exact name.")
        known = {"account": self.account, "region": self.region}
        parse_selector(["all", *(f"{kind}:{value}" for kind, value in known.items() if value)])

    def __str__(self) -> str:
        return "/".join(filter(None, (self.account, self.region, self.name)))

    @classmethod
    def parse(cls, written: str) -> "SourceCluster":
        if arn := re.fullmatch(r"arn:[a-z-]+:eks:([^:]+):([^:]+):cluster/(.+)", written):
            return cls(arn[2], arn[1], arn[3])
        account, region, name = ["", "", *written.split("/", 2)][-3:]
        return cls(account, region, name)


@dataclass(frozen=True)
class SourceRow:
    """An association, entry or IRSA grant that a source describes."""

    place: str
    cluster: SourceCluster
    principal: str  # an ARN, or the name of a role in the cluster's account
    spec: Association | Entry | Irsa  # an entry's username is empty for the default
    service_account: str = ""  # an association's, with its namespace
    # aws-auth and annotations name principals by rules of their own, and EKS never checked them.
    via: Literal["eks", "aws-auth", "annotation"] = "eks"
    audience: str = AUDIENCE  # of the tokens that an annotated service account gets
    by_name: bool = False  # its ARN may lack a path, which the stack will find
    in_iam: bool = False  # IAM was asked, and has this very principal
    permission_set: str = ""  # the file names this in place of the role
    created: datetime | None = None
    addresses: tuple[str, ...] = ()  # the Terraform instances behind it
    warnings: tuple[Reason, ...] = ()  # said only if the row is carried over

    @property
    def account(self) -> str:
        return Arn.parse(self.principal).account if self.is_arn else self.cluster.account

    @property
    def is_arn(self) -> bool:
        return re.match(r"arn:([^:]*:){4}", self.principal) is not None

    @property
    def kind(self) -> Literal["role", "user"]:
        return "user" if Arn.parse(self.principal).type == "user" else "role"

    @property
    def name(self) -> str:
        return self.principal.rpartition("/")[2]

    @property
    def is_node(self) -> bool:
        return isinstance(self.spec, Entry) and self.spec.type != "STANDARD"


def refuse_root(arn: str) -> None:
    """Raises `Invalid` for the ARN of an account's root user."""
    if root := re.fullmatch(r"arn:[a-z-]+:iam::(\d{12}):root", arn, re.IGNORECASE):
        raise Invalid(
            f"{arn} is the root user of account {root[1]}. EKS accepts an access entry for it, but "
            "eksid manages only roles and users. Decide whether root should keep its access: if "
            "so, keep its entry, or make one with `aws eks create-access-entry`."
        )


@dataclass(frozen=True)
class Note:
    """Something that an import refused, skipped or warns of."""

    level: Level
    place: str
    reason: str  # with its fix
    code: str

    def __str__(self) -> str:
        return f"{self.level:<8} {self.place}: {self.reason}"


def folded(notes: Iterable[Note], most: int | None = MOST_PLACES) -> list[Note]:
    """Returns the notes as they are shown: one that repeats stands once, for all its places."""
    pairs = ((note.place, replace(note, place="")) for note in notes)
    return [replace(note, place=place) for place, note in once(pairs, most)]


@dataclass
class Found:
    """The rows and notes of one import, as far as it has got."""

    source: str
    where: str
    rows: list[SourceRow] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    oidc_provider: SourceCluster | None = None
    # Every instance of each Terraform resource, carried over or not.
    instances: dict[str, list[str]] = field(default_factory=dict)

    def say(self, level: Level, place: str, reason: Reason) -> None:
        self.notes.append(Note(level, place, str(reason), reason.code))

    @contextmanager
    def trying(self, place: str, code: str = "invalid-row") -> Iterator[None]:
        """Turns `Invalid` in the block into a note, so that one bad row stops no other."""
        try:
            yield
        except Invalid as error:
            self.say("refused", place, Reason(code, str(error)))
