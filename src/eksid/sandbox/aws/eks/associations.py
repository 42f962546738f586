"""Pod Identity associations."""

import json
import re
import uuid
from fnmatch import fnmatchcase
from urllib.parse import unquote

from eksid.sandbox.aws.call import AwsError, Json, listed
from eksid.sandbox.aws.eks.state import (
    Cluster,
    Context,
    in_use,
    invalid,
    not_found,
    now,
    over_limit,
    timestamps,
)
from eksid.sandbox.aws.iam import Principal

_MUTABLE = ("roleArn", "disableSessionTags", "targetRoleArn", "policy", "workloadIdentityConfig")
_SUMMARY = (
    "clusterName",
    "namespace",
    "serviceAccount",
    "associationArn",
    "associationId",
    "ownerArn",
)
_LABEL = r"[a-z0-9]([-a-z0-9]*[a-z0-9])?"


def create(ctx: Context) -> Json:
    """Answers CreatePodIdentityAssociation."""
    cluster = ctx.writable_cluster()
    doc = checked(ctx, cluster, ctx.given("namespace", "serviceAccount", "tags", *_MUTABLE))
    store(ctx, cluster, [doc])
    return {"association": doc}


def describe(ctx: Context) -> Json:
    """Answers DescribePodIdentityAssociation."""
    return {"association": _find(ctx, ctx.readable_cluster())}


def list_all(ctx: Context) -> Json:
    """Answers ListPodIdentityAssociations."""
    namespace, name = ctx.params.get("namespace"), ctx.params.get("serviceAccount")
    return ctx.page(
        "associations",
        ctx.readable_cluster().associations,
        lambda doc: {field: doc[field] for field in _SUMMARY if field in doc},
        prefix=f"{namespace}/{name or ''}" if namespace else "",
        keep=lambda doc: not name or doc["serviceAccount"] == name,
    )


def update(ctx: Context) -> Json:
    """Answers UpdatePodIdentityAssociation."""
    doc = _find(ctx, ctx.writable_cluster())
    new = _without_blanks(doc | ctx.given(*_MUTABLE))
    if identity := ctx.params.get("workloadIdentityConfig"):  # an omitted member keeps its value
        merged = doc.get("workloadIdentityConfig", {}) | identity
        new["workloadIdentityConfig"] = _without_blanks(merged)
    if new == doc:
        raise invalid("At least one parameter must be changed to update an association.")
    if "roleArn" in ctx.params:
        _check_role(ctx, ctx.params["roleArn"])
    _check_options(new)
    doc.clear()
    doc.update(_with_external_id(ctx, new), modifiedAt=now())
    return {"association": doc}


def delete(ctx: Context) -> Json:
    """Answers DeletePodIdentityAssociation."""
    cluster = ctx.writable_cluster()
    doc = _find(ctx, cluster)
    remove(cluster, doc)
    return {"association": doc | {"modifiedAt": now()}}


def checked(ctx: Context, cluster: Cluster, fields: Json) -> Json:
    """Validates a new association, and returns its document without storing it."""
    namespace, name = fields["namespace"], fields["serviceAccount"]
    if len(namespace) > 63 or not re.fullmatch(_LABEL, namespace):
        raise invalid(
            "The parameter namespace contains invalid characters. "
            f'It should conform to the regular expression "^{_LABEL}$"'
        )
    if len(name) > 253 or not re.fullmatch(rf"{_LABEL}(\.{_LABEL})*", name):
        raise invalid("The parameter serviceAccount contains invalid characters.")
    _check_role(ctx, fields["roleArn"])
    fields = _without_blanks(fields)
    _check_options(fields)
    if existing := cluster.associations.get(_key(fields)):
        raise in_use(f"Association already exists: {existing['associationId']}")
    association_id = f"a-{uuid.uuid4().hex[-17:]}"
    return {
        "clusterName": cluster.name,
        "associationId": association_id,
        "associationArn": cluster.child_arn("podidentityassociation", association_id),
        "disableSessionTags": False,
        "tags": {},
        **timestamps(),
        **_with_external_id(ctx, fields),
    }


def store(ctx: Context, cluster: Cluster, docs: list[Json]) -> None:
    """Adds associations to the cluster, unless they would exceed its quota."""
    limit = ctx.quotas.associations_per_cluster
    if len(cluster.associations) + len(docs) > limit:
        raise over_limit(limit, "Pod Identity associations per cluster")
    for doc in docs:
        cluster.associations[_key(doc)] = doc
        cluster.associations_by_id[doc["associationId"]] = doc
        cluster.taggable[doc["associationArn"]] = doc


def remove(cluster: Cluster, doc: Json) -> None:
    """Removes an association from the cluster."""
    del cluster.associations[_key(doc)]
    del cluster.associations_by_id[doc["associationId"]]
    del cluster.taggable[doc["associationArn"]]


def _find(ctx: Context, cluster: Cluster) -> Json:
    if doc := cluster.associations_by_id.get(ctx.params["associationId"]):
        return doc
    raise not_found(
        f"No service account role association found for ID: {ctx.params['associationId']}"
    )


def _with_external_id(ctx: Context, doc: Json) -> Json:
    """Returns the document with an external id if it has a target role, and otherwise without."""
    id = f"{ctx.call.region}/{ctx.call.account}/{ctx.cluster_name}/{_key(doc)}"
    return _without_blanks(doc | {"externalId": id if "targetRoleArn" in doc else ""})


def _key(doc: Json) -> str:
    return f"{doc['namespace']}/{doc['serviceAccount']}"


def _without_blanks(doc: Json) -> Json:
    """Drops the empty strings, with which a client clears a field."""
    return {field: value for field, value in doc.items() if value != ""}


def _check_options(doc: Json) -> None:
    identity = doc.get("workloadIdentityConfig", {})
    if identity.get("enabled") and not {"templateArn", "providerArn"} <= identity.keys():
        raise invalid("Workload identity needs both templateArn and providerArn.")
    if "targetRoleArn" in doc:
        target = Principal.from_arn(doc["targetRoleArn"])
        if not target or target.kind != "role":
            raise invalid("The parameter targetRoleArn is not a valid role ARN.")
        if identity.get("enabled"):
            raise invalid("workloadIdentityConfig cannot be used with targetRoleArn.")
    if "policy" in doc:
        if not doc.get("disableSessionTags"):
            raise invalid("When policy is specified, disableSessionTags must be set to true.")
        try:
            json.loads(doc["policy"])["Statement"]
        except (ValueError, KeyError, TypeError):
            raise invalid("The parameter policy is not a valid policy document.") from None


def _check_role(ctx: Context, arn: str) -> None:
    who = Principal.from_arn(arn)
    if not who or who.kind != "role":
        raise invalid("The parameter roleArn is not a valid role ARN.")
    if who.account != ctx.call.account:
        raise AwsError("AccessDeniedException", "Cross-account pass role is not allowed.", 403)
    if not (role := ctx.visible_principal(arn)):
        raise invalid("Role provided in the request does not exist.")
    statements = listed(json.loads(unquote(role["AssumeRolePolicyDocument"]))["Statement"])
    # AWS may excuse TagSession when session tags are off. Nothing says so, so this does not.
    if not all(_pods_may(statements, action) for action in ("sts:assumerole", "sts:tagsession")):
        raise invalid(
            "Trust policy of the role provided is invalid. "
            "Follow the official documentation to resolve the issue."
        )


def _pods_may(statements: list[Json], action: str) -> bool:
    """Returns whether the role trusts Pod Identity. With no pod to judge, conditions pass."""
    effects = {
        statement["Effect"]
        for statement in statements
        if isinstance(statement.get("Principal"), dict)
        and "pods.eks.amazonaws.com" in listed(statement["Principal"].get("Service", []))
        and any(fnmatchcase(action, each.lower()) for each in listed(statement["Action"]))
        and (statement["Effect"] == "Allow" or "Condition" not in statement)
    }
    return effects == {"Allow"}
