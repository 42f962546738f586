"""Add-ons, and the associations that they own."""

import uuid

from eksid.sandbox.aws import moto_services
from eksid.sandbox.aws.call import Json
from eksid.sandbox.aws.eks import associations
from eksid.sandbox.aws.eks.state import Context, in_use, invalid, not_found, now, timestamps

_NAMESPACES = {
    "adot": "opentelemetry-operator-system",
    "amazon-cloudwatch-observability": "amazon-cloudwatch",
    "cert-manager": "cert-manager",
    "external-dns": "external-dns",
}


def create(ctx: Context) -> Json:
    """Answers CreateAddon."""
    cluster, name = ctx.writable_cluster(), ctx.params["addonName"]
    if name in cluster.addons:
        raise in_use("Addon already exists.")
    arn = cluster.child_arn("addon", name, str(uuid.uuid4()))
    namespace = ctx.params.get("namespaceConfig", {}).get("namespace")
    namespace = namespace or _NAMESPACES.get(name, "kube-system")
    wanted = ctx.params.get("podIdentityAssociations", [])
    if len({each["serviceAccount"] for each in wanted}) < len(wanted):
        raise invalid("A service account may appear only once in podIdentityAssociations.")
    # All are checked before any is stored, so that a refusal leaves nothing behind.
    owned = [
        associations.checked(ctx, cluster, {**each, "namespace": namespace, "ownerArn": arn})
        for each in wanted
    ]
    associations.store(ctx, cluster, owned)
    doc = cluster.addons[name] = cluster.taggable[arn] = {
        "addonName": name,
        "addonArn": arn,
        "clusterName": cluster.name,
        "status": "CREATING",
        "addonVersion": "v1.0.0-eksbuild.1",
        "health": {"issues": []},
        "namespaceConfig": {"namespace": namespace},
        **({"podIdentityAssociations": [a["associationArn"] for a in owned]} if owned else {}),
        "tags": {},
        **timestamps(),
        **ctx.given("addonVersion", "serviceAccountRoleArn", "configurationValues", "tags"),
    }
    ctx.clock.after(0, lambda: doc.update(status="ACTIVE"))
    return {"addon": doc}


def describe(ctx: Context) -> Json:
    """Answers DescribeAddon."""
    return {"addon": _find(ctx)}


def update(ctx: Context) -> Json:
    """Answers UpdateAddon. New configuration values replace all the old ones."""
    cluster, doc = ctx.writable_cluster(), _find(ctx)
    if "podIdentityAssociations" in ctx.params:
        raise moto_services.not_implemented(ctx.call)
    changes = ctx.given("addonVersion", "serviceAccountRoleArn", "configurationValues")
    doc.update(changes, modifiedAt=now())
    id = str(uuid.uuid4())
    cluster.updates[id] = {
        "id": id,
        "status": "Successful",
        "type": "AddonUpdate",
        "createdAt": now(),
    }
    return {"update": cluster.updates[id]}


def list_all(ctx: Context) -> Json:
    """Answers ListAddons."""
    return ctx.page("addons", ctx.cluster().addons, lambda doc: doc["addonName"])


def delete(ctx: Context) -> Json:
    """Answers DeleteAddon."""
    cluster, doc = ctx.writable_cluster(), _find(ctx)
    del cluster.addons[doc["addonName"]], cluster.taggable[doc["addonArn"]]
    for arn in doc.get("podIdentityAssociations", ()):
        if not (association := cluster.taggable.get(arn)):
            continue
        if ctx.params.get("preserve"):
            del association["ownerArn"]
        else:
            associations.remove(cluster, association)
    return {"addon": doc | {"status": "DELETING"}}


def _find(ctx: Context) -> Json:
    cluster, name = ctx.cluster(), ctx.params["addonName"]
    if doc := cluster.addons.get(name):
        return doc
    raise not_found(f"No addon: {name} found in cluster: {cluster.name}")
