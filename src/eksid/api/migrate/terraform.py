"""Imports a Terraform state, and writes the blocks that make Terraform forget what came over."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from eksid.api.escaping import printable
from eksid.api.migrate.rows import Found, SourceCluster, SourceRow
from eksid.api.migrate.values import Fields, Input, policies
from eksid.api.terraform import TerraformState
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.arns import Arn
from eksid_core.model.clusters import ClusterId
from eksid_core.model.names import count, names_cluster
from eksid_core.model.reasons import Reason
from eksid_core.model.text import Invalid, moment
from eksid_core.planning.trust.statements import ANNOTATION

_ASSOCIATION = "aws_eks_pod_identity_association"
_ENTRY = "aws_eks_access_entry"
_POLICY = "aws_eks_access_policy_association"
# For each type, the attributes that are carried over or that grant nothing.
_EVERYWHERE = ("id", "cluster_name", "region", "tags", "tags_all", "timeouts", "modified_at")
_KNOWN = {
    _ASSOCIATION: (
        *("namespace", "service_account", "role_arn", "target_role_arn", "disable_session_tags"),
        *("policy", "association_arn", "association_id", "external_id"),
    ),
    _ENTRY: (
        *("principal_arn", "type", "user_name", "kubernetes_groups"),
        *("access_entry_arn", "created_at"),
    ),
    _POLICY: ("principal_arn", "policy_arn", "access_scope", "associated_at"),
}
# For other types, the attributes about identity. They stay with Terraform.
_LEFT_BEHIND = {
    "aws_eks_addon": ("pod_identity_association", "service_account_role_arn"),
    "aws_eks_capability": ("role_arn",),
    "aws_eks_cluster": ("access_config",),
    "aws_eks_fargate_profile": ("pod_execution_role_arn",),
    "aws_eks_identity_provider_config": ("oidc",),
    "aws_eks_node_group": ("node_role_arn",),
    "aws_iam_openid_connect_provider": ("url",),
    "awscc_eks_access_entry": ("principal_arn",),
    "awscc_eks_addon": ("pod_identity_associations", "service_account_role_arn"),
    "awscc_eks_pod_identity_association": ("role_arn",),
}
_RESOURCE = re.compile(r"(module\.[\w-]+\.)*\w+\.[\w-]+")
_REMOVED = """\
removed {{
  from = {}

  lifecycle {{
    destroy = false
  }}
}}
"""


@dataclass(frozen=True)
class _Instance:
    place: str
    address: str
    resource: str  # the address of its block
    module: str
    type: str
    values: Fields
    depends_on: tuple[str, ...]
    doomed: bool

    @property
    def warnings(self) -> tuple[Reason, ...]:
        fix = "If it narrows the grant, remove this from the file."
        return tuple(
            Reason("not-carried-over", f"Not carried over: {name}.", fix)
            for name in self.values.others((*_EVERYWHERE, *_KNOWN[self.type]))
        )

    @property
    def entry_key(self) -> tuple[str, str]:
        return str(self.values.get("cluster_name")), str(self.values.get("principal_arn"))

    @property
    def cluster(self) -> SourceCluster:
        # Only the ARN says which account and region the resource's provider was for.
        arn = self.values.required("access_entry_arn" if self.type == _ENTRY else "association_arn")
        parts = Arn.parse(arn)
        if parts.service != "eks" or not all(parts):
            raise Invalid(f"{arn!r} is not an EKS ARN. Refresh the state, and show it again.")
        return SourceCluster(parts.account, parts.region, self.values.required("cluster_name"))


def read(given: Input, only: str | None) -> Found:
    """Returns the state's associations and entries, on all clusters or `only` those named."""
    found = Found("terraform", given.where)
    instances = list(_instances(found, TerraformState.read(given.data)))
    for each in instances:
        found.instances.setdefault(each.resource, []).append(each.address)
    attached, doubtful = _attach(found, instances)
    for each in instances:
        if each.type == _POLICY:
            continue
        parts = [each, *attached[each.address]]
        addresses = tuple(part.address for part in parts)
        place = f"{given.where}: {', '.join(addresses)}"
        with found.trying(place):
            cluster = each.cluster
            if not names_cluster(only, ClusterId(cluster.account, cluster.region, cluster.name)):
                message = f"It is on {cluster}, which --cluster leaves out."
                found.say("skipped", place, Reason("other-cluster", message))
            elif any(part.doomed for part in parts):
                raise Invalid("Terraform is about to replace this. Run `terraform apply` first.")
            elif each.address in doubtful:
                raise Invalid("Its policies cannot be told from another entry's. Use --live.")
            elif each.type == _ASSOCIATION:
                found.rows.append(_association(place, each))
            elif (each.values.text("type") or "STANDARD") != "STANDARD":
                message = "eksid adopts no node entry, so Terraform keeps it."
                found.say("skipped", place, Reason("node-entry", message))
            else:
                found.rows.append(_entry(place, each, parts[1:]))
    return found


def _instances(found: Found, state: TerraformState) -> Iterator[_Instance]:
    """Yields the resources that eksid imports, and notes the others that bear on access."""
    for module, resource in state.root.walk():
        type, address = resource.type, resource.address
        place = f"{found.where}: {address}"
        if resource.mode == "data":
            continue
        values = Fields(resource.values, "values")
        if type in _KNOWN:
            if not _RESOURCE.fullmatch(resource.block):
                raise Invalid(f"{address!r} is not a Terraform address. Show the state again.")
            doomed = resource.tainted or bool(resource.deposed_key)
            yield _Instance(
                place, address, resource.block, module, type, values, resource.depends_on, doomed
            )
        elif type in _LEFT_BEHIND:
            if left := ", ".join(filter(values.get, _LEFT_BEHIND[type])):
                message = f"Not carried over: {left}. Terraform keeps that."
                found.say("skipped", place, Reason("not-carried-over", message))
        elif type.startswith("kubernetes_config_map"):
            names = (Fields(m).get("name") for m in values.items("metadata"))
            if "aws-auth" in names:
                message = "Import aws-auth itself, as kubectl prints it."
                found.say("refused", place, Reason("import-separately", message))
        elif type.startswith(("kubernetes_", "kubectl_", "helm_")):
            if ANNOTATION in str(resource.values):
                reason = f"Not carried over: {ANNOTATION}. Import the service accounts."
                found.say("skipped", place, Reason("import-separately", reason))
            elif re.search("map(Roles|Users)", str(resource.values)):
                message = "Not carried over: aws-auth. Import that itself."
                found.say("skipped", place, Reason("import-separately", message))


def _attach(
    found: Found, instances: list[_Instance]
) -> tuple[dict[str, list[_Instance]], set[str]]:
    """Returns each entry's policies, and the entries for which that is in doubt.

    A policy's state names no account, and before version 6 of the provider no region.
    """
    entries = defaultdict(list)
    for each in instances:
        if each.type == _ENTRY:
            entries[each.entry_key].append(each)
    attached: dict[str, list[_Instance]] = defaultdict(list)
    doubtful: set[str] = set()
    for policy in (each for each in instances if each.type == _POLICY):
        region = policy.values.get("region")
        fits = [e for e in entries[policy.entry_key] if e.values.get("region") in (region, None)]
        fits = [e for e in fits if e.resource in policy.depends_on] or fits
        fits = [e for e in fits if e.module == policy.module] or fits
        if len(fits) == 1:
            attached[fits[0].address].append(policy)
            continue
        doubtful.update(each.address for each in fits)
        why = "could be on several clusters of one name" if fits else "is not in this state"
        message = f"Its access entry {why}. Use --live."
        found.say("refused", policy.place, Reason("no-entry", message))
    return attached, doubtful


def _association(place: str, instance: _Instance) -> SourceRow:
    values = instance.values
    role = values.required("role_arn")
    spec = Association(
        role,
        values.text("target_role_arn") or None,
        values.flag("disable_session_tags"),
        values.text("policy") or None,
    )
    subject = f"{values.required('namespace')}/{values.required('service_account')}"
    return SourceRow(
        place,
        instance.cluster,
        role,
        spec,
        subject,
        addresses=(instance.address,),
        warnings=instance.warnings,
    )


def _entry(place: str, instance: _Instance, attached: list[_Instance]) -> SourceRow:
    values = instance.values
    spec = Entry(
        values.text("user_name"),
        tuple(sorted(values.texts("kubernetes_groups"))),
        policies((each.values.required("policy_arn"), _scope(each)) for each in attached),
    )
    created = values.text("created_at")
    return SourceRow(
        place,
        instance.cluster,
        values.required("principal_arn"),
        spec,
        # The state drops fractions of a second, which must not put an entry before its role.
        created=moment(created) + timedelta(seconds=1) if created else None,
        addresses=tuple(each.address for each in (instance, *attached)),
        warnings=tuple(warning for each in (instance, *attached) for warning in each.warnings),
    )


def _scope(policy: _Instance) -> Fields:
    return Fields(next(iter(policy.values.items("access_scope")), None), "access_scope")


def forgetting(found: Found) -> str:
    """Returns HCL that makes Terraform forget exactly the rows that are left in `found`."""
    carried = {address for row in found.rows for address in row.addresses}
    blocks = []
    for resource, addresses in sorted(found.instances.items()):
        moving = [address for address in addresses if address in carried]
        if len(moving) == len(addresses):
            blocks.append(_REMOVED.format(resource))
        elif moving:
            reason = (
                f"Only {len(moving)} of its {count(len(addresses), 'instance')} came over, and a "
                "removed block would cover them all. Use `terraform state rm` on those that did."
            )
            found.say("warning", f"{found.where}: {resource}", Reason("partly-imported", reason))
            lines = [f"{resource}: {reason}"]
            lines += [f"  terraform state rm {shlex.quote(address)}" for address in moving]
            blocks.append("".join(f"# {printable(line)}\n" for line in lines))
    return "\n".join(blocks)
