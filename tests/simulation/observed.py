"""What is really in the sandbox, read from its state: no lag, no faults and no calls."""

import json
from dataclasses import dataclass, field

from moto.s3.models import s3_backends

from eksid.sandbox.aws.iam.directory import backend
from tests.simulation.asked import EXISTS, HUB, MEMBER
from tests.support.issuers import DISCOVERY, KEYS

OWNER = "eksid/owner"
OWNERS_SID = "AdmitsPayOld"  # of the statement that a role's owner writes for IRSA
_POLICIES = {"View": "view", "Edit": "edit", "ClusterAdmin": "cluster-admin"}


@dataclass(frozen=True)
class Found:
    id: str  # differs between two resources that had the same name
    facts: frozenset[str]
    detail: str = field(repr=False)
    works: bool = True
    for_nodes: bool = False
    tagged: bool = True  # false if it could have an owner tag, and has none


def observe(sandbox):
    """Every resource, by the model's name for it."""
    found, principals = dict(_documents(sandbox.outputs)), set()
    for account in (HUB, MEMBER):
        iam = backend(account, "aws")
        principals |= {each.id for each in (*iam.roles.values(), *iam.users.values())}
        found.update(_providers(iam))
        for role in iam.roles.values():
            if not role.name.startswith("eksid"):
                found.update(_in_role(account, role))
    for cluster in _clusters(sandbox):
        found.update(_in_cluster(cluster, principals))
    return found


def alarm_metrics(sandbox):
    """The names of eksid's metrics for which an alarm goes off at any value above zero."""
    alarms = sandbox._wiring.deployment.template.of_type("AWS::CloudWatch::Alarm")
    return {
        alarm["MetricName"]
        for alarm in (each.properties for each in alarms)
        if (alarm.get("Namespace"), alarm["ComparisonOperator"], alarm["Threshold"])
        == ("eksid", "GreaterThanThreshold", 0)
    }


def role_id(account, name):
    (role,) = (each for each in backend(account, "aws").roles.values() if each.name == name)
    return role.id


def issuer_of(sandbox, name):
    (cluster,) = (each for each in _clusters(sandbox) if each.name == name)
    return cluster.doc["identity"]["oidc"]["issuer"]


def _clusters(sandbox):
    return (each for place in sandbox.aws._eks._regions.values() for each in place.values())


def admitted_by_owners():
    """The IRSA facts that statements of the roles' owners give."""
    return {
        (
            (f"https://{each['Principal']['Federated'].partition('/')[2]}", "trust", role.name),
            "pay/old",
        )
        for account in (HUB, MEMBER)
        for role in backend(account, "aws").roles.values()
        if OWNERS_SID in role.assume_role_policy_document
        for each in json.loads(role.assume_role_policy_document)["Statement"]
        if each.get("Sid") == OWNERS_SID
    }


def trust_of(account, name):
    (role,) = (each for each in backend(account, "aws").roles.values() if each.name == name)
    return json.loads(role.assume_role_policy_document)["Statement"]


def _in_cluster(cluster, principals):
    if (identity := cluster.doc.get("identity")) is None:
        return
    issuer = identity["oidc"]["issuer"]
    for name, doc in cluster.associations.items():
        facts = frozenset([doc["roleArn"].rpartition("/")[2]])
        found = Found(doc["associationArn"], facts, repr(doc), tagged=OWNER in doc["tags"])
        yield (issuer, "association", name), found
    for arn, entry in cluster.entries.items():
        facts, works = frozenset([EXISTS, *_access(entry)]), entry.principal_id in principals
        id, tagged = entry.doc["accessEntryArn"], OWNER in entry.doc["tags"]
        found = Found(id, facts, repr(entry), works, entry.for_nodegroup, tagged)
        yield (issuer, "entry", arn.rpartition("/")[2]), found


def _access(entry):
    for group in entry.doc["kubernetesGroups"]:  # eksid:POLICY:NAMESPACE is a custom policy's
        yield "@".join(group.split(":")[1:]) if group.startswith("eksid:") else group
    for arn, policy in entry.policies.items():
        name = _POLICIES[arn.rpartition("/AmazonEKS")[2].removesuffix("Policy")]
        namespaces = policy["accessScope"].get("namespaces")
        yield from [f"{name}@{namespace}" for namespace in namespaces] if namespaces else [name]


def _providers(iam):
    for arn, provider in iam.open_id_providers.items():
        issuer = "https://" + arn.partition("/")[2]
        detail = repr((provider.client_id_list, provider.thumbprint_list, provider.tags))
        yield (
            (issuer, "provider", ""),
            Found(arn, frozenset([EXISTS]), detail, tagged=OWNER in detail),
        )


def _in_role(account, role):
    for arn in role.managed_policies:
        yield (account, "node policy", role.name), Found(role.id + arn, frozenset([EXISTS]), "")
    statements = json.loads(role.assume_role_policy_document)["Statement"]
    theirs = [each for each in statements if not each.get("Sid", "").startswith("eksid")]
    detail = str(sorted(json.dumps(each, sort_keys=True) for each in theirs))  # order means nothing
    yield (account, "their trust", role.name), Found(role.id, frozenset(), detail)
    for statement in (each for each in statements if each not in theirs):
        if provider := statement["Principal"].get("Federated"):
            host = provider.partition("/")[2]
            subjects = statement["Condition"]["StringEquals"][f"{host}:sub"]
            subjects = [subjects] if isinstance(subjects, str) else subjects
            facts = frozenset("/".join(each.split(":")[2:]) for each in subjects)
            yield (f"https://{host}", "trust", role.name), Found(role.id + host, facts, "")


def _documents(outputs):
    if not outputs.get("IssuerBucket"):
        return
    objects = s3_backends[HUB]["aws"].buckets[outputs["IssuerBucket"]].keys
    discovery, keys = (getattr(objects.get(name), "value", b"") for name in (DISCOVERY, KEYS))
    facts = {each["kid"] for each in json.loads(keys)["keys"]} if keys else set()
    if facts := facts | ({"discovery"} if discovery else set()):
        issuer = f"{outputs['IssuerUrl']}/lab"
        yield (issuer, "documents", ""), Found(f"{issuer} documents", frozenset(facts), "")
