"""Reads live clusters for `import --live`, with plain AWS credentials and no stack."""

from collections.abc import Sequence
from functools import partial

from eksid.api.access.live import read_live
from eksid.api.errors import Failed
from eksid.api.fleet import FleetReader
from eksid.api.migrate.rows import Found, SourceCluster, SourceRow
from eksid.api.migrate.tag_groups import TagGroups, group_by_tag
from eksid_core.adapters.aws import Aws, AwsFailure, translated
from eksid_core.adapters.eks import Eks
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.names import names_cluster
from eksid_core.model.reasons import Reason
from eksid_core.planning.resources import Live


def read(
    aws: Aws, account: str, regions: Sequence[str], only: str | None, by_tag: str | None
) -> tuple[Found, TagGroups | None]:
    """Returns the entries and associations of the clusters that `only` names, or of all.

    With `by_tag`, it also groups the clusters by that tag, including those that `only` leaves out.
    """
    found, fleet = Found("live", account), FleetReader()
    listed: dict[str, list[ClusterId]] = {}
    for region in dict.fromkeys(regions):
        try:
            names = Eks(aws.client("eks", region)).cluster_names()
        except AwsFailure as error:
            message = f"No cluster was read. {error}"
            found.say("refused", f"{account}/{region}", Reason("unreadable", message))
            continue
        listed[region] = [ClusterId(account, region, name) for name in sorted(names)]
    every = [id for ids in listed.values() for id in ids]
    if found.notes and not any(names_cluster(only, id) for id in every):
        raise Failed(f"{found.notes[0].place}: {found.notes[0].reason}")
    ids = fleet.choose(only, every, regions)
    described: dict[ClusterId, Cluster | None] = dict.fromkeys(every)

    def describe(id: ClusterId) -> Cluster | None:
        described[id] = cluster = Eks(aws.client("eks", id.region)).cluster(id)
        if cluster is None:
            del described[id]
        return cluster

    def attempt(id: ClusterId) -> tuple[Cluster, dict[ResourceKey, Live]] | AwsFailure | None:
        try:
            with translated():
                if cluster := describe(id):
                    return cluster, read_live(lambda: aws, cluster, fleet.calls(id))
                return None
        except AwsFailure as error:
            return error

    results = fleet.map(attempt, ids)
    for id in ids:
        if (result := results.get(id)) is None:
            reason = Reason("cluster-gone", "The cluster has just been deleted.")
            found.say("skipped", str(id), reason)
        elif isinstance(result, AwsFailure):
            message = f"Nothing on it was imported. {result}"
            found.say("refused", str(id), Reason("unreadable", message))
        else:
            _add_cluster(found, *result)
    if ids:
        message = (
            "IRSA, OIDC identity providers and node roles' policies are not read. "
            "For IRSA, import the service accounts."
        )
        found.say("note", account, Reason("not-carried-over", message))
    if by_tag is None:
        return found, None
    fleet.map(describe, sorted(set(every) - set(ids)), "Reading the other clusters' tags")
    return found, group_by_tag(found, by_tag, list(listed), described)


def _add_cluster(found: Found, cluster: Cluster, resources: dict[ResourceKey, Live]) -> None:
    id = cluster.id
    row = partial(SourceRow, cluster=SourceCluster(id.account, id.region, id.name))
    for key, live in resources.items():
        name, place = key.name, f"{id}: {key.name}"
        if reason := _why_skip(live):
            found.say("skipped", place, reason)
        elif isinstance(spec := live.spec, Association):
            found.rows.append(row(place, principal=spec.role_arn, spec=spec, service_account=name))
        elif isinstance(spec, Entry):
            found.rows.append(row(place, principal=name, spec=spec, created=live.created))
        else:
            message = f"`import` does not read this kind of resource: {key.kind}."
            found.say("skipped", place, Reason("not-carried-over", message))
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
