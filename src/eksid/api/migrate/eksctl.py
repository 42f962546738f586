"""Reads an eksctl ClusterConfig."""

import re
from collections.abc import Iterator
from dataclasses import replace

from eksid.api.mappings.syntax.sections import FieldPath
from eksid.api.migrate import aws_auth
from eksid.api.migrate.rows import Found, SourceCluster, SourceRow
from eksid.api.migrate.values import Fields, Input, policies
from eksid_core.kinds.association.spec import Association
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.asks import Irsa
from eksid_core.model.reasons import Reason
from eksid_core.model.text import Invalid

_IN_A_ROW = (
    *("namespace", "serviceAccountName", "roleARN", "roleName", "targetRoleARN"),
    *("disableSessionTags", "policy"),
)
_ASSOCIATION = (
    *_IN_A_ROW,
    *("createServiceAccount", "tags", "wellKnownPolicies"),
    *("permissionsBoundaryARN", "permissionPolicy", "permissionPolicyARNs", "permissionPolicyName"),
)
_ENTRY = ("principalARN", "type", "kubernetesGroups", "kubernetesUsername", "accessPolicies")
# The fields that are carried over, by where they are. Any other that is about identity is named.
_CARRIED: dict[str, tuple[str, ...]] = {
    "": ("iamIdentityMappings",),
    "iam": ("withOIDC",),
    "iam.podidentityassociations": _IN_A_ROW,
    "iam.serviceaccounts": ("attachRoleARN", "roleName"),
    "accessconfig": ("accessEntries",),
}
_ABOUT_IDENTITY = re.compile(
    "iam|role|(?<!upgrade)polic|permission|identit|oidc|instanceprofile|serviceaccount", re.I
)
_FREE_TEXT = ("tags", "labels", "annotations", "taints", "metadata")


def read(given: Input, named: SourceCluster | None) -> Found:
    """Returns the rows to import from a ClusterConfig, with notes on the rest."""
    found, config = Found("eksctl", given.where), Fields(given.data)
    cluster = _cluster(config.fields("metadata"), named)

    def each(*path: str) -> Iterator[tuple[str, object]]:
        with found.trying(given.place(path)):
            section = config.fields(path[0]) if path[1:] else config
            for index, item in enumerate(section.items(path[-1])):
                yield given.place((*path, index)), item

    entries: set[str] = set()
    for path, row_of in (
        (("iam", "podIdentityAssociations"), _association),
        (("iam", "serviceAccounts"), _irsa),
        (("accessConfig", "accessEntries"), _entry),
    ):
        for place, item in each(*path):
            with found.trying(place):
                entries.add(aws_auth.principal_of(Fields(item).text("principalARN")))
                found.rows.append(row_of(place, cluster, Fields(item)))
    mapped: list[aws_auth.AwsAuthRow] = []
    for place, item in each("iamIdentityMappings"):
        with found.trying(place):
            if config.fields("accessConfig").text("authenticationMode") == "API":
                raise Invalid("In the mode API, EKS ignores this row. If it should count, map it.")
            mapped.append(_identity_mapping(place, item, mapped))
    aws_auth.carry(found, mapped, cluster, entries)
    for at, names in _left_behind(given.data, ()):
        message = f"Not carried over: {', '.join(names)}. eksctl keeps that."
        found.say("skipped", given.place(at), Reason("not-carried-over", message))
    with found.trying(given.place(("iam", "withOIDC"))):
        if config.fields("iam").flag("withOIDC"):
            found.oidc_provider = cluster
    return found


def _left_behind(value: object, path: FieldPath) -> Iterator[tuple[FieldPath, list[str]]]:
    """Yields the fields about identity that no row carries, by the object that holds them."""
    for index, item in enumerate(value if isinstance(value, list) else ()):
        yield from _left_behind(item, (*path, index))
    if not isinstance(value, dict):
        return
    section = _section(path)
    carried = {name.lower() for name in _CARRIED.get(section, ())}
    # In a section that is all about identity, a field counts whatever its name.
    all_count = bool(section) and (section in _CARRIED or section.endswith(".iam"))
    names = []
    for key, each in value.items():
        if not each or key.lower() in carried or key.lower() in _FREE_TEXT:
            continue
        is_section = key.lower() == "iam" or _section((*path, key)) in _CARRIED
        if not is_section and (all_count or _ABOUT_IDENTITY.search(key)):
            names.append(key)
        else:
            yield from _left_behind(each, (*path, key))
    if names:
        yield path or (names[0],), names


def _section(path: FieldPath) -> str:
    return ".".join(step.lower() for step in path if isinstance(step, str))


def _cluster(metadata: Fields, named: SourceCluster | None) -> SourceCluster:
    if not metadata.text("name"):
        raise Invalid("This has no metadata.name. Add the cluster's name there.")
    cluster = SourceCluster("", metadata.text("region"), metadata.text("name"))
    if named is None:
        return cluster
    region = cluster.region or named.region
    if named.name != cluster.name or named.region not in ("", region):
        raise Invalid(f"This is for {cluster}, not {named}. Correct --cluster, or leave it out.")
    return replace(named, region=region)


def _role(fields: Fields, arn_field: str, subject: str) -> str:
    if role := fields.text(arn_field) or fields.text("roleName"):
        return role
    then = "--live" if arn_field == "roleARN" else "the cluster's service accounts"
    raise Invalid(
        f"eksctl makes the role for {subject}, under a name that is not in this file. "
        f"Add its {arn_field}, or import {then}."
    )


def _association(place: str, cluster: SourceCluster, fields: Fields) -> SourceRow:
    fields.only(_ASSOCIATION)
    subject = f"{fields.required('namespace')}/{fields.required('serviceAccountName')}"
    role = _role(fields, "roleARN", subject)
    spec = Association(
        role,
        fields.text("targetRoleARN") or None,
        fields.flag("disableSessionTags"),
        fields.text("policy") or None,
    )
    return SourceRow(place, cluster, role, spec, subject)


def _irsa(place: str, cluster: SourceCluster, fields: Fields) -> SourceRow:
    metadata = fields.fields("metadata")
    subject = f"{metadata.text('namespace') or 'default'}/{metadata.required('name')}"
    return SourceRow(place, cluster, _role(fields, "attachRoleARN", subject), Irsa(subject))


def _entry(place: str, cluster: SourceCluster, fields: Fields) -> SourceRow:
    fields.only(_ENTRY)
    attached = map(Fields, fields.items("accessPolicies"))
    spec = Entry(
        fields.text("kubernetesUsername"),
        tuple(sorted(set(fields.texts("kubernetesGroups")))),
        policies((each.required("policyARN"), each.fields("accessScope")) for each in attached),
        fields.text("type").upper() or "STANDARD",
    )
    return SourceRow(place, cluster, fields.required("principalARN"), spec)


def _identity_mapping(
    place: str, item: object, earlier: list[aws_auth.AwsAuthRow]
) -> aws_auth.AwsAuthRow:
    fields = Fields(item)
    if fields.get("account"):
        raise Invalid(aws_auth.WHOLE_ACCOUNT)
    if fields.get("serviceName"):
        raise Invalid("This maps a service-linked role, which EKS refuses. Leave it in aws-auth.")
    arn = fields.required("arn")
    if fields.flag("noDuplicateARNs") and any(each.arn == arn for each in earlier):
        raise Invalid(f"With noDuplicateARNs, eksctl did not add this second row for {arn}.")
    return aws_auth.AwsAuthRow(place, arn, item)
