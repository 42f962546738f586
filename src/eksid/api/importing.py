"""`import`: turns what other tools hold into a mappings file.

A source (`sources` picks it, or `live`) reads rows into a `Found`. `checks` holds them against the
file's own rules and IAM. `writer` folds what is left into mappings. At each step a row goes on, or
leaves a note.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import boto3
from botocore.exceptions import NoCredentialsError

from eksid.api.choices import DEFAULT_STACK
from eksid.api.connection import connect, users_session
from eksid.api.errors import READ_ERRORS, BadCredentials, Failed, StackNotFound, public_errors
from eksid.api.mappings import read_mappings
from eksid.api.migrate import live
from eksid.api.migrate.checks import Credentials, check, check_passable
from eksid.api.migrate.rows import Found, Note
from eksid.api.migrate.sources import read_file
from eksid.api.migrate.tag_groups import TagGroups, check_key
from eksid.api.migrate.terraform import forgetting
from eksid.api.migrate.writer import write
from eksid_core.adapters.aws import Aws, AwsFailure
from eksid_core.model.arns import Arn
from eksid_core.model.reasons import Reason
from eksid_core.model.results import NotInJson
from eksid_core.model.selectors import parse_selector
from eksid_core.model.text import Invalid


@dataclass(frozen=True)
class Imported:
    """The mappings file that an import wrote, with notes on what it left out."""

    source: str
    imported: int  # rows
    notes: list[Note]
    file: str  # the mappings file's text
    removed: str | None  # Terraform's removed blocks
    mappings: NotInJson[int]

    @property
    def needs_attention(self) -> bool:
        return any(note.level in ("refused", "warning") for note in self.notes)


@public_errors()
def import_file(
    path: str | Path,
    *,
    cluster: str | None = None,
    name: str | None = None,
    offline: bool = False,
    only_terraform: bool = False,
    session: boto3.Session | None = None,
    stack: str = DEFAULT_STACK,
) -> Imported:
    """Imports aws-auth, eksctl's config, Terraform's state or service accounts.

    It changes nothing. If the `stack` exists, it warns of roles that the stack may not pass.
    """
    found = read_file(Path(path), cluster)
    if only_terraform and found.source != "terraform":
        raise Invalid("--removed goes with the output of `terraform show -json`. Leave it out.")
    return _imported(found, None if offline else _credentials(session), name, stack, session)


@public_errors()
def import_live(
    regions: Sequence[str] = (),
    *,
    cluster: str | None = None,
    by_tag: str | None = None,
    name: str | None = None,
    session: boto3.Session | None = None,
    stack: str = DEFAULT_STACK,
) -> Imported:
    """Imports the access on the clusters of the session's account. It changes nothing.

    With `by_tag`, access that every cluster with one value of that tag has is selected by the tag.
    """
    if by_tag is not None:
        check_key(by_tag)
    credentials = _credentials(session)
    written = cluster or ""
    own = [Arn.parse(written).region] if written.startswith("arn:") else written.split("/")[-2:-1]
    exact = [region for region in own if region and "*" not in region]
    regions = regions or exact or list(filter(None, [credentials.region]))
    if not regions:
        raise Invalid("No AWS region is set. Pass --region.")
    parse_selector([f"region:{region}" for region in regions])
    found, tags = live.read(credentials.aws, credentials.account, regions, cluster, by_tag)
    return _imported(found, credentials, name, stack, session, tags)


def _imported(
    found: Found,
    credentials: Credentials | None,
    name: str | None,
    stack: str,
    session: boto3.Session | None,
    tags: TagGroups | None = None,
) -> Imported:
    try:
        check(found, credentials)
    except AwsFailure as error:
        raise Failed(f"{error} (For a file, --offline goes without these checks.)") from error
    if credentials and credentials.region and found.rows:
        _check_with_stack(found, stack, session)
    blocks = forgetting(found)
    text = write(found, name, blocks, tags)
    mappings = read_mappings(text.encode(), "the imported file").mappings
    return Imported(found.source, len(found.rows), found.notes, text, blocks or None, len(mappings))


def _check_with_stack(found: Found, stack: str, session: boto3.Session | None) -> None:
    """Checks the rows against the stack's parameters. An import may come before any stack."""
    try:
        check_passable(found, connect(stack, session).stack.settings)
    except StackNotFound:
        return
    except READ_ERRORS as error:
        message = f"Not checked: the stack's PassableRoles. {error}"
        found.say("note", found.where, Reason("not-checked", message))


def _credentials(session: boto3.Session | None) -> Credentials:
    session = session or users_session()
    aws = Aws(session)
    try:
        account = aws.client("sts").get_caller_identity()["Account"]
    except NoCredentialsError:
        raise BadCredentials(
            "No AWS credentials were found. Set AWS_PROFILE, or import a file with --offline."
        ) from None
    return Credentials(aws, account, session.region_name)
