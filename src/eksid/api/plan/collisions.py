"""Finds the resources that both a Terraform plan and eksid would make."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from pydantic import Field

from eksid.api.plan.dry_run import ClusterPreview
from eksid.api.plan.planned import GENERATED, TerraformResource
from eksid.api.plan.providers import Providers
from eksid.api.plan.references import References
from eksid.api.terraform import Part, Resource, TerraformPlan
from eksid_core.kinds.agent.rules import AGENT
from eksid_core.model.arns import Arn
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import cluster_labels, short, some
from eksid_core.model.principals import key_of_arn, principal_key
from eksid_core.model.text import matches_any
from eksid_core.planning.grants import Grant
from eksid_core.planning.resources import Record

_ANY = "*"
_CLUSTER, _POLICY = "aws_eks_cluster", "aws_eks_access_policy_association"
_PROVIDERS = ("aws_iam_openid_connect_provider", "awscc_iam_oidc_provider")
_ASSOCIATIONS = ("aws_eks_pod_identity_association", "awscc_eks_pod_identity_association")
_ADDONS = ("aws_eks_addon", "awscc_eks_addon")
# The attribute that names the principal of the entry which Terraform, or EKS for it, makes.
_ENTRIES = {
    "aws_eks_access_entry": "principal_arn",
    "awscc_eks_access_entry": "principal_arn",
    "aws_eks_node_group": "node_role_arn",
    "aws_eks_fargate_profile": "pod_execution_role_arn",
    "aws_eks_capability": "role_arn",
    _POLICY: "principal_arn",
}
_PRINCIPALS = ("aws_iam_role", "aws_iam_user", "aws_iam_roles", "aws_iam_session_context")


class _Change(Part):
    actions: list[str] = Field(default_factory=list)
    before: dict[str, Any] = Field(default_factory=dict)
    after: dict[str, Any] = Field(default_factory=dict)
    after_unknown: dict[str, Any] = Field(default_factory=dict)


def terraform_resources(
    plan: TerraformPlan, references: References, providers: Providers
) -> list[TerraformResource]:
    """Returns what the plan makes or keeps, of the kinds that eksid makes too."""
    reader, types = _Reader(plan, references, providers), (*_PROVIDERS, *_ASSOCIATIONS, *_ADDONS)
    return [
        found
        for resource in plan.resource_changes
        if resource.mode == "managed" and resource.type in (*types, *_ENTRIES, _CLUSTER)
        if resource.change.get("after") is not None
        for found in reader.resources(resource)
    ]


class _Reader:
    def __init__(self, plan: TerraformPlan, references: References, providers: Providers) -> None:
        self._references, self._providers = references, providers
        self._new = [
            resource
            for resource in plan.resource_changes
            if resource.type == _CLUSTER and "create" in _Change.read(resource.change).actions
        ]

    def resources(self, resource: Resource) -> Iterator[TerraformResource]:
        change = _Change.read(resource.change)
        for kind, names, why in self._made(resource, change):
            # An add-on may gain an association, and a cluster Auto Mode, by an update.
            was = _Change(after=change.before)
            gained = "update" in change.actions and (
                (kind, names, why) not in self._made(resource, was)
            )
            creates = ("create" in change.actions or gained) and resource.type != _POLICY
            if why and not creates and resource.type != _POLICY:
                continue  # EKS makes an entry once, and Terraform does not keep it
            clusters = self._clusters(resource, change.after)
            yield TerraformResource(resource.address, clusters, kind, names, creates, why)

    def _made(
        self, resource: Resource, change: _Change
    ) -> Iterator[tuple[str, tuple[str, ...], str]]:
        """Yields each resource's kind, the names that it may have, and why it is made."""
        values = change.after
        if attribute := _ENTRIES.get(resource.type):
            why = "" if attribute == "principal_arn" else "EKS makes it for this role."
            why = (
                "eksid removes other policies from its entries."
                if resource.type == _POLICY
                else why
            )
            yield "entry", self._principals(resource, attribute, values.get(attribute)), why
        elif resource.type in _PROVIDERS:
            yield "provider", (str(values.get("url") or _ANY).removeprefix("https://"),), ""
        elif resource.type in _ASSOCIATIONS:
            yield "association", (_service_account(values.get("namespace"), values),), ""
        elif resource.type in _ADDONS:
            if values.get("addon_name", AGENT) == AGENT:
                yield "agent", ("",), ""
            namespace = _block(values, "namespace_config").get("namespace")
            for association in _blocks(
                values, "pod_identity_association", "pod_identity_associations"
            ):
                yield "association", (_service_account(namespace, association),), ""
        else:
            yield from self._made_with_cluster(resource, change)

    def _made_with_cluster(
        self, resource: Resource, change: _Change
    ) -> Iterator[tuple[str, tuple[str, ...], str]]:
        flag = "bootstrap_cluster_creator_admin_permissions"
        access = _block(change.after, "access_config") or {flag: True}  # EKS's default
        if "create" in change.actions and access.get(flag):
            caller = self._providers.of(resource).caller or _ANY
            yield "entry", (caller,), f"EKS makes it for the cluster's creator, as {flag} is true."
        role = _block(change.after, "compute_config").get("node_role_arn")
        if role or _block(change.after_unknown, "compute_config").get("node_role_arn"):
            roles = self._principals(resource, "compute_config", role)
            yield "entry", roles, "EKS makes it for Auto Mode's nodes."

    def _principals(self, resource: Resource, attribute: str, arn: object) -> tuple[str, ...]:
        if arn:
            return (str(arn),)
        sources = self._references.sources(resource, attribute, _PRINCIPALS)
        return tuple(sorted(set(map(_principal, sources)))) or (_ANY,)

    def _clusters(self, resource: Resource, values: dict[str, Any]) -> tuple[ClusterId, ...]:
        """Returns the clusters that the resource may be on. A part that is unknown is empty."""
        if resource.type in _PROVIDERS and values.get("url"):
            return (ClusterId(self._providers.of(resource).account or "", "", _ANY),)
        if resource.type == _CLUSTER or values.get("cluster_name"):
            return (self._cluster(resource),)
        attribute = "url" if resource.type in _PROVIDERS else "cluster_name"
        sources = self._references.sources(resource, attribute, (_CLUSTER,))
        return tuple(map(self._cluster, sources or self._new))

    def _cluster(self, resource: Resource) -> ClusterId:
        change, provider = _Change.read(resource.change), self._providers.of(resource)
        arns = (change.before.get(name) for name in ("arn", "access_entry_arn", "association_arn"))
        arn = Arn.parse(str(next(filter(None, arns), "")))
        region = change.after.get("region") or arn.region or provider.region
        name = change.after.get("name" if resource.type == _CLUSTER else "cluster_name")
        return ClusterId(arn.account or provider.account or "", str(region or ""), str(name or ""))


def _blocks(values: dict[str, Any], *names: str) -> list[dict[str, Any]]:
    found = [values.get(name) for name in names]
    return [b for each in found if isinstance(each, list) for b in each if isinstance(b, dict)]


def _block(values: dict[str, Any], name: str) -> dict[str, Any]:
    return next(iter(_blocks(values, name)), {})


def _service_account(namespace: object, values: dict[str, Any]) -> str:
    return f"{namespace or _ANY}/{values.get('service_account') or _ANY}"


def _principal(source: Resource) -> str:
    """Returns the key of a principal that has no ARN yet. No mapping can know a random name."""
    values = _Change.read(source.change).after
    name = values.get("name") or f"{values.get('name_prefix') or ''}{GENERATED}"
    if source.mode == "data" and not values.get("name"):
        return _ANY
    return principal_key("user" if source.type == "aws_iam_user" else "role", str(name))


def collisions(
    resources: Iterable[TerraformResource], previews: Sequence[ClusterPreview], account: str
) -> list[str]:
    """Returns a line for each resource that eksid would make too, or has made.

    `account` is that of the clusters whose account the plan does not tell.
    """
    labels = cluster_labels(preview.cluster.id for preview in previews)
    lines = []
    for resource in resources:
        for preview in previews:
            id = preview.cluster.id
            if any(
                (at.account or account) == id.account
                and at.region in ("", id.region)
                and at.name in (_ANY, id.name)
                for at in resource.clusters
            ):
                lines += [
                    _line(resource, record, preview, labels[id])
                    for record in preview.records
                    if _collides(resource, record, preview)
                ]
    return list(dict.fromkeys(lines))


def _collides(resource: TerraformResource, record: Record, preview: ClusterPreview) -> bool:
    if record.key.kind != resource.kind:
        return False
    name, names, account = record.key.name, resource.names, preview.cluster.id.account
    if resource.kind == "entry":
        name = key_of_arn(name, account)
        names = tuple(key_of_arn(n, account) if n.startswith("arn:") else n for n in names)
    wanted = any(grant.wanted for grant in record.grants)
    # What is Terraform's already stays so, and eksid never changes an add-on that it installed.
    ours = record.claim is not None and not preview.world.rules.of(record.key).permanent
    return (ours or (wanted and resource.creates)) and matches_any(names, name)


def _line(resource: TerraformResource, record: Record, preview: ClusterPreview, on: str) -> str:
    name = {"entry": f"of {short(record.key.name)}", "association": record.key.name}
    what = f"{preview.world.rules.of(record.key).title} {name.get(resource.kind, '')}".strip()
    askers = some(sorted({_asker(grant) for grant in record.grants if grant.wanted}), "mapping")
    doubt = len(resource.clusters) > 1 or (resource.kind == "entry" and len(resource.names) > 1)
    doubt |= resource.kind == "entry" and resource.names == (_ANY,)
    parts = (
        f"{resource.address}: Terraform and eksid {'may' if doubt else 'would'} both make",
        f"the {what} on {on}.",
        resource.why,
        f"Take it out of Terraform, or out of {askers}." if askers else "Take it out of Terraform.",
    )
    return " ".join(filter(None, parts))


def _asker(grant: Grant) -> str:
    return f"the tags of {short(grant.arn)}" if grant.from_tags else grant.source
