"""Live clusters, read with plain AWS credentials."""

from collections.abc import Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from functools import partial

from eksid.api.errors import Failed
from eksid.api.migrate.rows import Found, SourceCluster, SourceRow
from eksid_core.adapters.aws import PARALLEL_CALLS, Aws, AwsFailure
from eksid_core.adapters.eks import Eks
from eksid_core.adapters.progress import progress
from eksid_core.kinds.association.driver import AssociationReader
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.driver import EntryReader
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import names_cluster
from eksid_core.model.reasons import Reason
from eksid_core.model.text import Invalid
from eksid_core.planning.resources import Live


def read(aws: Aws, account: str, regions: Sequence[str], only: str | None) -> Found:
    found = Found("live", account)
    ids: list[ClusterId] = []
    for region in dict.fromkeys(regions):
        try:
            names = Eks(aws.client("eks", region)).cluster_names()
        except AwsFailure as error:
            message = f"No cluster was read. {error}"
            found.say("refused", f"{account}/{region}", Reason("unreadable", message))
            continue
        listed = (ClusterId(account, region, name) for name in sorted(names))
        ids += [id for id in listed if names_cluster(only, id)]
    if not ids and found.notes:
        raise Failed(f"{found.notes[0].place}: {found.notes[0].reason}")
    if only and not ids:
        raise Invalid(f"There is no cluster {only} in {', '.join(regions)}. Check it and --region.")
    with ThreadPoolExecutor(PARALLEL_CALLS) as pool:
        for id in progress(ids, len(ids), "Reading clusters"):
            try:
                _read_cluster(found, aws, id, pool)
            except AwsFailure as error:
                message = f"Nothing on it was imported. {error}"
                found.say("refused", str(id), Reason("unreadable", message))
    if ids:
        reason = "IRSA, OIDC identity providers and node roles' policies are not read."
        message = f"{reason} For IRSA, import the service accounts."
        found.say("note", account, Reason("not-carried-over", message))
    return found


def _read_cluster(found: Found, aws: Aws, id: ClusterId, pool: Executor) -> None:
    eks = Eks(aws.client("eks", id.region))
    if (cluster := eks.cluster(id)) is None:
        found.say("skipped", str(id), Reason("cluster-gone", "The cluster has just been deleted."))
        return
    drivers: list[AssociationReader | EntryReader] = [AssociationReader(lambda: aws, cluster)]
    if cluster.has_access_entries:
        drivers.append(EntryReader(lambda: aws, cluster))
    # Everything is read before anything is kept, so that a failure leaves no half of a cluster.
    resources: list[tuple[str, Live | None]] = []
    for driver in drivers:
        refs = dict(sorted(driver.listing().items()))
        resources += zip(refs, pool.map(driver.observe, refs, refs.values()), strict=True)
    row = partial(SourceRow, cluster=SourceCluster(id.account, id.region, id.name))
    for name, live in resources:
        place = f"{id}: {name}"
        if live is None:
            continue
        if reason := _why_skip(live):
            found.say("skipped", place, reason)
        elif isinstance(spec := live.spec, Association):
            found.rows.append(row(place, principal=spec.role_arn, spec=spec, service_account=name))
        elif isinstance(spec, Entry):
            found.rows.append(row(place, principal=name, spec=spec, created=live.created))
    if cluster.authentication_mode != "API":
        message = "Its aws-auth ConfigMap is in force too. Import that separately."
        found.say("note", str(id), Reason("import-separately", message))


def _why_skip(live: Live) -> Reason | None:
    if live.addon:
        return Reason("made-by-eks", f"It belongs to the add-on {live.addon}.")
    if live.owner:
        # In a file, it would outlast the tag or the expiry that it hangs on.
        return Reason("already-managed", "eksid manages it already.")
    if isinstance(live.spec, Entry) and live.spec.service:
        return Reason("made-by-eks", f"AWS makes this entry, for {live.spec.service}.")
    return None
