"""What an answer about the past leaves out."""

from dataclasses import dataclass

from eksid_core.model.commands import command


@dataclass(frozen=True)
class Unknown:
    """One thing that eksid cannot know about the time."""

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
    """Returns what is unknown if the stack has been updated since."""
    return Unknown(
        "stack-updated",
        f"Which accounts, regions and HistoryRetentionDays the stack had before its update at "
        f"{when}. If they differed, some of the record is missing.",
    )


def reinstalled(when: str) -> Unknown:
    """Returns what is unknown if the table is older than the stack."""
    return Unknown(
        "reinstalled",
        f"What changed while no stack ran. This one was installed at {when}, on an older table.",
    )


def other_accounts(accounts: int) -> Unknown:
    """Returns what is unknown if the stack has member accounts."""
    return Unknown(
        "accounts",
        f"Any account but the {accounts} that eksid manages today, and each before it joined.",
    )


def earlier_release(clusters: str) -> Unknown:
    """Returns what is unknown if the table has no versions of these clusters' records."""
    return Unknown(
        "earlier-release",
        f"Who had access to {clusters}, which release 0.1.0 changed after that time without "
        f"keeping what was there before. `{command('history')}` has those changes.",
    )
