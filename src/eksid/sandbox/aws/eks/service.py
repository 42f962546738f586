"""Routes an EKS call, and answers a repeated request token with the first reply."""

from __future__ import annotations

import base64
import copy
import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

from sortedcontainers import SortedDict
from werkzeug import Response

from eksid.sandbox.aws import moto_services, wire
from eksid.sandbox.aws.call import AwsError, Call, Json
from eksid.sandbox.aws.clock import Clock
from eksid.sandbox.aws.eks import (
    access_policies,
    addons,
    associations,
    capabilities,
    clusters,
    entries,
    fargate,
    nodegroups,
    tags,
)
from eksid.sandbox.aws.eks.state import Cluster, Context, invalid, now
from eksid.sandbox.aws.iam import Directory, Principal
from eksid.sandbox.aws.quotas import Quotas

_OPERATIONS: dict[str, Callable[[Context], Json]] = {
    "CreateCluster": clusters.create,
    "DescribeCluster": clusters.describe,
    "ListClusters": clusters.list_all,
    "UpdateClusterConfig": clusters.update_config,
    "UpdateClusterVersion": clusters.update_version,
    "DescribeUpdate": clusters.describe_update,
    "ListUpdates": clusters.list_updates,
    "DeleteCluster": clusters.delete,
    "CreateNodegroup": nodegroups.create,
    "DescribeNodegroup": nodegroups.describe,
    "ListNodegroups": nodegroups.list_all,
    "DeleteNodegroup": nodegroups.delete,
    "CreateFargateProfile": fargate.create,
    "DescribeFargateProfile": fargate.describe,
    "ListFargateProfiles": fargate.list_all,
    "DeleteFargateProfile": fargate.delete,
    "CreateAddon": addons.create,
    "DescribeAddon": addons.describe,
    "ListAddons": addons.list_all,
    "UpdateAddon": addons.update,
    "DeleteAddon": addons.delete,
    "CreateCapability": capabilities.create,
    "DescribeCapability": capabilities.describe,
    "ListCapabilities": capabilities.list_all,
    "DeleteCapability": capabilities.delete,
    "CreatePodIdentityAssociation": associations.create,
    "DescribePodIdentityAssociation": associations.describe,
    "ListPodIdentityAssociations": associations.list_all,
    "UpdatePodIdentityAssociation": associations.update,
    "DeletePodIdentityAssociation": associations.delete,
    "CreateAccessEntry": entries.create,
    "DescribeAccessEntry": entries.describe,
    "ListAccessEntries": entries.list_all,
    "UpdateAccessEntry": entries.update,
    "DeleteAccessEntry": entries.delete,
    "AssociateAccessPolicy": access_policies.associate,
    "DisassociateAccessPolicy": access_policies.disassociate,
    "ListAssociatedAccessPolicies": access_policies.list_associated,
    "ListAccessPolicies": access_policies.list_all,
    "TagResource": tags.tag,
    "UntagResource": tags.untag,
    "ListTagsForResource": tags.list_all,
}


class Eks:
    """EKS in every account and region."""

    def __init__(
        self,
        clock: Clock,
        quotas: Quotas,
        iam: Directory,
        transition_seconds: Callable[[], float],
        emit: Callable[[Json], None],
    ) -> None:
        self._clock = clock
        self._quotas = quotas
        self._iam = iam
        self._transition_seconds = transition_seconds
        self._emit = emit
        self._regions: dict[tuple[str, str], SortedDict[str, Cluster]] = defaultdict(SortedDict)
        self._last_creation = 0.0

    def handle(self, call: Call) -> Response:
        if call.operation not in _OPERATIONS:
            raise moto_services.not_implemented(call)
        if problem := wire.invalid_params(call) or tags.problem(call.params.get("tags", {})):
            about_tags = "resourceArn" in call.params
            raise AwsError("BadRequestException", problem) if about_tags else invalid(problem)
        ctx = Context(
            # Documents keep parts of the request, and must not share them with the middleware.
            replace(call, params=copy.deepcopy(call.params)),
            self._regions[call.account, call.region],
            self._iam,
            self._quotas,
            self._clock,
            self._transition_seconds(),
            self._emit,
            self._creation_time,
        )
        return wire.json_reply(_once(ctx))

    def copy(self) -> Eks:
        """Returns an EKS with the same resources, which later calls to this one do not change."""
        other = copy.copy(self)
        other._regions = copy.deepcopy(self._regions)
        return other

    def entry_works(self, account: str, region: str, cluster_name: str, principal_arn: str) -> bool:
        cluster = self._regions[account, region].get(cluster_name)
        entry = cluster.entries.get(principal_arn) if cluster else None
        who = Principal.from_arn(principal_arn)
        if not entry or not who:
            return False
        return entry.principal_id is None or self._iam.has_id(who, entry.principal_id)

    def set_endpoint(self, account: str, region: str, name: str, url: str, authority: str) -> None:
        doc = self._regions[account, region][name].doc
        doc["endpoint"] = url
        doc["certificateAuthority"] = {"data": base64.b64encode(authority.encode()).decode()}

    def _creation_time(self) -> float:
        """Returns a time that tells a cluster from its namesakes, even with the clock frozen."""
        self._last_creation = max(now(), round(self._last_creation + 0.001, 3))
        return self._last_creation


def _once(ctx: Context) -> str:
    """Runs an operation once for each request token. A repeat gets the first reply."""
    operation, token = _OPERATIONS[ctx.call.operation], ctx.params.get("clientRequestToken")
    if token is not None and not 33 <= len(token) <= 126:
        raise invalid("The client request token parameter must be between 33 and 126 characters.")
    if token is None or operation is associations.update:  # which takes a token, and ignores it
        return json.dumps(operation(ctx))
    key, cluster = (ctx.call.operation, token), ctx.clusters.get(ctx.cluster_name)
    if cluster and key in cluster.replies:
        return cluster.replies[key]
    body = json.dumps(operation(ctx))
    ctx.cluster().replies[key] = body
    return body
