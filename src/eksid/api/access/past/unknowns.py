"""What an answer about the past leaves out."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Unknown:
    code: str
    text: str


ALWAYS = (
    Unknown(
        "unseen-changes",
        "Access that others made, and edits by hand, if they came and went between eksid's looks. "
        "CloudTrail has those calls.",
    ),
    Unknown("aws-auth", "Whom aws-auth let in, and what RBAC allowed each group and username."),
    Unknown(
        "iam",
        "Whether each principal existed, and whom its trust policy admitted. "
        "IRSA that eksid did not write is listed only while a mapping asked for it.",
    ),
    Unknown(
        "timing",
        "The exact time of each change. It counts from when eksid recorded it, which can be "
        "minutes later, or a day if its event was lost.",
    ),
)


def stack_updated(when: str) -> Unknown:
    return Unknown(
        "stack-updated",
        f"Which accounts, regions and HistoryRetentionDays the stack had before its update at "
        f"{when}. If they differed, some of the record is missing.",
    )


def reinstalled(when: str) -> Unknown:
    return Unknown(
        "reinstalled",
        f"What changed while no stack ran. This one was installed at {when}, on an older table.",
    )


def other_accounts(accounts: int) -> Unknown:
    return Unknown(
        "accounts",
        f"Any account but the {accounts} that eksid manages today, and each before it joined.",
    )


def earlier_release(clusters: str) -> Unknown:
    return Unknown(
        "earlier-release",
        f"Foreign access and target roles on {clusters}, whose history release 0.1.0 wrote. "
        "The answer may also be wrong about what was repaired, adopted or released there.",
    )
