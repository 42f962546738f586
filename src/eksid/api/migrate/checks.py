"""Checks imported rows against the mappings file's rules and IAM, and keeps those that pass."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache

from botocore.exceptions import UnknownRegionError
from botocore.session import Session
from pydantic import ValidationError

from eksid.api.mappings.syntax.file import MappingSpec
from eksid.api.mappings.syntax.sections import faults_of
from eksid.api.migrate.aws_auth import has_role_path, principal_of
from eksid.api.migrate.permission_sets import name_permission_sets
from eksid.api.migrate.rows import Found, SourceCluster, SourceRow, refuse_root
from eksid.api.migrate.writer import asks_of
from eksid_core.adapters.aws import Aws, AwsFailure, Missing, translated
from eksid_core.adapters.eks import Eks
from eksid_core.adapters.iam import Iam
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.driver import EntryReader
from eksid_core.kinds.entry.rules import NEED_PASS_ROLE
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model import text
from eksid_core.model.arns import Arn
from eksid_core.model.asks import Irsa
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import some
from eksid_core.model.principals import CLUSTER, Identity, principal_key
from eksid_core.model.reasons import NOT_PASSABLE, Reason
from eksid_core.model.settings import Settings
from eksid_core.model.text import Invalid
from eksid_core.planning.trust.statements import AUDIENCE
from eksid_core.planning.trust.verdicts import evaluate, irsa_request


@dataclass(frozen=True)
class Credentials:
    """The caller's own access to AWS."""

    aws: Aws
    account: str
    region: str | None


def check(found: Found, credentials: Credentials | None) -> None:
    """Removes the rows that fail a check, with a note for each.

    Without credentials, it notes what it could not check.
    """
    _keep(found, _well_formed, "invalid-row")
    _place_clusters(found, credentials)
    _keep(found, _in_reach, "foreign-role")
    _refuse_repeats(found)
    _say_unchecked(found, credentials)
    account = credentials.account if credentials else None
    identities: dict[str, Identity] = {}
    iam = Iam(credentials.aws.client("iam")) if credentials else None
    if iam:
        identities = iam.identities({_key(row) for row in found.rows if row.account == account})
    _keep(found, lambda r: _alive(r, identities) if r.account == account else r, "dead-resource")
    _keep(
        found,
        lambda r: _real(r, identities.get(_key(r))) if r.account == account else _blind(r),
        "no-such-principal",
    )
    if credentials:
        _check_in_force(found, credentials)
        _check_trust(found, credentials)
    name_permission_sets(found, iam)
    for row in found.rows:
        for warning in row.warnings:
            found.say("warning", row.place, warning)
    if not (found.rows or found.notes or found.oidc_provider):
        message = "There is nothing here to import."
        found.say("note", found.where, Reason("nothing-to-import", message))


def check_passable(found: Found, settings: Settings) -> None:
    """Warns of each association or node entry whose role the stack may not pass to EKS."""
    for row in found.rows:
        exact = row.is_arn and not row.by_name
        node = isinstance(row.spec, Entry) and row.spec.type in NEED_PASS_ROLE
        passed = node or isinstance(row.spec, Association)
        if passed and exact and not text.matches_any(settings.passable_roles, row.principal):
            what = "make its node entry" if node else "adopt its association, or make it"
            message = (
                f"{row.principal} is outside the stack's PassableRoles "
                f"({', '.join(settings.passable_roles)}), so eksid cannot {what} "
                "on another cluster."
            )
            fix = "Add the role to that parameter."
            found.say("warning", row.place, Reason(NOT_PASSABLE, message, fix))


def _keep(found: Found, judge: Callable[[SourceRow], SourceRow], code: str) -> None:
    rows, found.rows = found.rows, []
    for row in rows:
        with found.trying(row.place, code):
            found.rows.append(judge(row))


def _key(row: SourceRow) -> str:
    return principal_key(row.kind, row.name)


def _well_formed(row: SourceRow) -> SourceRow:
    """Returns the row if a mappings file can say exactly that.

    The file's reader trims text and fills in placeholders, which would change what a row means.
    """
    refuse_root(row.principal)
    spec = row.spec
    words = [row.principal, *row.service_account.split("/")]
    if isinstance(spec, Entry):
        words += [spec.username, *map(text.group, spec.groups)]
        words += [text.namespace(n, wildcards=True) for ns in spec.policies.values() for n in ns]
    elif isinstance(spec, Association):
        if spec.workload_identity:
            raise Invalid(
                "No mapping can ask for its workloadIdentityConfig, which adoption would clear. "
                "Leave this association as it is."
            )
        words.append(spec.target_role_arn or "")
    if CLUSTER in row.principal:
        words.append(row.principal)
    for word in words:
        if word != word.strip() or any(each in word for each in ("{user}", "{account}", CLUSTER)):
            raise Invalid(f"{word!r} has a placeholder, or space around it. Correct it.")
    if not row.is_arn and (row.via == "annotation" or isinstance(spec, Entry)):
        raise Invalid(f"{row.principal!r} is not an ARN. Give the role's or user's.")
    mapping = {"name": "row", row.kind: row.principal, "clusters": "all", **asks_of(row)}
    try:
        MappingSpec.model_validate(mapping)
    except ValidationError as error:
        raise Invalid(faults_of(error)[0][1]) from None
    return row


def _place_clusters(found: Found, credentials: Credentials | None) -> None:
    """Fills in the account where the source names none. Such a source has one cluster."""
    clusters = {row.cluster for row in found.rows} | set(filter(None, [found.oidc_provider]))
    for cluster in sorted(clusters):
        if not cluster.region:
            reason = f"The file matches a cluster named {cluster.name} in any region."
            message = f"{reason} To narrow it, pass --cluster REGION/NAME."
            found.say("note", found.where, Reason("region-assumed", message))
        if cluster.account:
            continue
        # EKS takes the roles of nodes and associations only from the cluster's own account.
        own = {r.account for r in found.rows if _must_be_local(r) and r.via != "annotation"} - {""}
        if len(own) == 1:
            account, why = own.pop(), "as its roles are"
        else:
            account, why = (
                (credentials.account, "like your credentials") if credentials else ("", "")
            )
        taken = f"account {account}, {why}" if account else "the stack's account"
        message = (
            f"{cluster.name} is taken to be in {taken}. Or pass --cluster ACCOUNT/REGION/NAME."
        )
        found.say("note", found.where, Reason("account-assumed", message))
        placed = replace(cluster, account=account)
        found.rows = [replace(row, cluster=placed) for row in found.rows]
        found.oidc_provider = found.oidc_provider and placed


def _must_be_local(row: SourceRow) -> bool:
    return row.is_node or isinstance(row.spec, Association)


def _in_reach(row: SourceRow) -> SourceRow:
    if row.cluster.account in ("", row.account):
        return row
    elsewhere = f"{row.principal} is not in the cluster's account, {row.cluster.account}."
    if row.is_node:
        raise Invalid(f"{elsewhere} EKS takes no node entry for it: leave the row where it is.")
    if not isinstance(row.spec, Entry):
        raise Invalid(f"{elsewhere} Keep IRSA, or map a local role with this one as targetRoleArn.")
    return row


def _refuse_repeats(found: Found) -> None:
    """Refuses several rows for one resource.

    The file would give their union, which no entry had.
    """
    first: dict[tuple[SourceCluster, str], SourceRow] = {}

    def judge(row: SourceRow) -> SourceRow:
        subject = row.spec.subject if isinstance(row.spec, Irsa) else row.service_account
        resource = f"{row.spec.kind} {subject or f'{row.account} {_key(row)}'}"
        holder = first.setdefault((row.cluster, resource), row)
        if holder is not row:
            raise Invalid(f"{subject or row.principal} is also in {holder.place}. Keep one.")
        return row

    _keep(found, judge, "repeated-row")


def _say_unchecked(found: Found, credentials: Credentials | None) -> None:
    names = defaultdict(set)
    for row in found.rows:
        if credentials is None or row.account != credentials.account:
            names[row.account].add(row.name)
    why = f"your credentials are for {credentials.account}" if credentials else "of --offline"
    what = "existence and path"
    if any(row.via == "annotation" for row in found.rows):
        what = "existence, path and trust policy"
    for account, each in sorted(names.items()):
        whose = some(sorted(each), "principal") + (f" in {account}" if account else "")
        message = f"Not checked, because {why}: the {what} of {whose}."
        found.say("note", found.where, Reason("not-checked", message))


def _alive(row: SourceRow, identities: dict[str, Identity]) -> SourceRow:
    if (identity := identities.get(_key(row))) and identity.is_newer_than(row.created):
        raise Invalid(
            f"The entry is dead: {row.name} was deleted and recreated since. "
            f"If the new {row.kind} should get in, write a mapping for it."
        )
    return row


def _real(row: SourceRow, identity: Identity | None) -> SourceRow:
    if identity is None:
        raise Invalid(f"{row.principal} does not exist in IAM. Remove the row, or correct it.")
    same = not row.is_arn or row.principal.lower() == identity.arn.lower()
    stripped = row.kind == "role" and row.via != "eks" and not has_role_path(row.principal)
    if not (same or (stripped and principal_of(row.principal) == principal_of(identity.arn))):
        raise Invalid(f"{row.principal} does not exist, though {identity.arn} does. Correct it.")
    return replace(row, principal=identity.arn, in_iam=True)


def _blind(row: SourceRow) -> SourceRow:
    """Checks a row whose role may have a path, when IAM cannot be asked for it."""
    if row.via == "eks" or row.kind == "user" or has_role_path(row.principal):
        return row
    # A bare name would bring to life a row that never matched, being for another partition.
    partition = _partition(row.cluster.region)
    if partition and Arn.parse(row.principal).partition != partition:
        raise Invalid(f"{row.principal} is not in the partition {partition}, so it never matched.")
    if row.account == row.cluster.account:
        return replace(row, by_name=True)
    if row.name.startswith("AWSReservedSSO_"):
        fix = "Add it to the ARN in the file."
        warning = Reason("wrong-path", f"{row.name} has a path, which EKS needs.", fix)
        return replace(row, warnings=(*row.warnings, warning))
    return row


@cache
def _partition(region: str) -> str | None:
    try:
        return Session().get_partition_for_region(region)
    except UnknownRegionError:
        return None


def _check_in_force(found: Found, credentials: Credentials) -> None:
    """Warns of aws-auth rows that the cluster ignores.

    They stay in the file: an entry may come from an earlier import, which this one will replace.
    """
    rows = [row for row in found.rows if row.via == "aws-auth"]
    if not rows or (target := rows[0].cluster).account != credentials.account:
        return
    if not (region := target.region or credentials.region):
        return
    try:
        id = ClusterId(target.account, region, target.name)
        cluster = Eks(credentials.aws.client("eks", region)).cluster(id)
        if cluster is None or not cluster.has_access_entries:
            return
        entries = set(map(principal_of, EntryReader(lambda: credentials.aws, cluster).listing()))
    except AwsFailure as error:
        message = f"Not checked: whether aws-auth is in force. {error}"
        found.say("note", found.where, Reason("not-checked", message))
        return
    if cluster.authentication_mode == "API":
        reason = f"{target.name} has the mode API and ignores aws-auth, so this file adds access."
        found.say("note", found.where, Reason("not-in-force", reason))
    for row in rows:
        if principal_of(row.principal) in entries and not row.is_node:
            reason = f"This row is not in force: the access entry for {row.name} overrides it."
            message = f"{reason} Remove its mapping unless it should count."
            found.say("warning", row.place, Reason("not-in-force", message))


def _check_trust(found: Found, credentials: Credentials) -> None:
    """Checks that each annotated role trusts its service account.

    Whoever may edit a service account may annotate it with any role.
    """
    rows = [
        row for row in found.rows if row.via == "annotation" and row.account == credentials.account
    ]
    if not rows:
        return
    target = rows[0].cluster
    region = target.region or credentials.region
    id = ClusterId(target.account, region or "", target.name)
    cluster = Eks(credentials.aws.client("eks", region)).cluster(id) if region else None
    if cluster is None or not cluster.issuer:
        raise Invalid(
            f"The cluster {target} was not found, so its roles' trust cannot be checked. "
            "Pass --cluster REGION/NAME, or --offline."
        )
    read = cache(Iam(credentials.aws.client("iam")).read)

    @cache
    def audiences(provider: str) -> list[str]:
        with suppress(Missing), translated():
            iam = credentials.aws.client("iam")
            found = iam.get_open_id_connect_provider(OpenIDConnectProviderArn=provider)
            return list(found["ClientIDList"])
        return []

    def judge(row: SourceRow) -> SourceRow:
        if row.via != "annotation":
            return row
        reading = read(_key(row))
        # Whoever annotates also chooses the audience, which STS checks before the trust policy.
        if row.audience != AUDIENCE and row.audience not in audiences(cluster.provider_arn):
            raise Invalid(
                f"IAM has no OIDC provider for {target.name} with the audience {row.audience!r}, "
                "so the annotation grants nothing and an association would. "
                "If it should, map it yourself."
            )
        request = irsa_request(cluster.provider_arn, row.service_account, audience=row.audience)
        verdict = evaluate(reading.trust if reading else "", request)
        if verdict.refuses:
            raise Invalid(
                f"{row.name} does not trust {row.service_account} on {target.name}, so the "
                f"annotation grants nothing and an association would. {verdict.text} "
                "If it should, map it yourself."
            )
        if verdict.answer == "cannot tell":
            raise Invalid(
                f"{verdict.text} An association for {row.service_account} could give more than "
                "the annotation does. If it should have one, map it yourself."
            )
        return replace(row, warnings=(*row.warnings, verdict.caveat)) if verdict.caveat else row

    _keep(found, judge, "not-trusted")
