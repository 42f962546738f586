"""What someone other than eksid does to the resources that eksid makes."""

import json
from contextlib import suppress

from botocore.exceptions import ClientError

from tests.simulation.asked import key_of
from tests.simulation.inputs import ROLES
from tests.simulation.observed import OWNER, OWNERS_SID, observe, trust_of
from tests.support.fleet import POLICY, arn
from tests.support.issuers import DISCOVERY, KEYS

# ---- Entries and associations ----


def act_on(history, act, cluster, role, account):
    if not history.is_ready(cluster):
        return
    resource = resource_of(history.model.clusters[cluster].now.issuer, role, account)
    if act == "strip the tag":
        if not history.judge.may_be_stripped(resource):
            return
    else:
        history.model.disturbed(resource)
    history.needs_deep_sweep |= act not in ("make", "delete") or resource in history.touched
    history.touched.add(resource)
    with history.judge.behind_eksids_back(resource):
        fleet = history.fleet_of(cluster)
        lives = [each for each in history.model.principals[key_of(fleet.account, role)].all if each]
        meddle(fleet, act, cluster, role, account, lives[-1].path if lives else "/")
    if act in ("make", "replace"):
        # EKS has no conditional writes, so a stale read would turn eksid on the new resource.
        history.faults.eks_replicas.clear()


def resource_of(issuer, role, account):
    return (issuer, "association", account) if account else (issuer, "entry", role)


def meddle(fleet, act, cluster, role, account, path="/"):
    found = observe(fleet.sandbox).get(resource_of(fleet.issuer(cluster), role, account))
    with suppress(ClientError):  # the role may not exist, or the resource may already
        _act(fleet, act, cluster, path[1:] + role, account, found)


def _act(fleet, act, cluster, role, account, found):
    eks, on = fleet.eks(cluster), {"clusterName": cluster}
    entry = {**on, "principalArn": fleet.arn(role)}
    association = found and {**on, "associationId": found.id.rpartition("/")[2]}
    if found and act in ("delete", "replace"):
        if account:
            eks.delete_pod_identity_association(**association)
        else:
            eks.delete_access_entry(**entry)
    if act in ("make", "replace") and account:
        namespace, name = account.split("/")
        eks.create_pod_identity_association(
            **on, namespace=namespace, serviceAccount=name, roleArn=fleet.arn(role)
        )
    elif act in ("make", "replace"):
        eks.create_access_entry(**entry, kubernetesGroups=["theirs"])
    elif found and act == "edit" and account:
        eks.update_pod_identity_association(**association, roleArn=fleet.arn(role))
    elif found and act == "edit":
        eks.update_access_entry(**entry, kubernetesGroups=["theirs"])
        scope = {"type": "namespace", "namespaces": ["theirs"]}
        eks.associate_access_policy(**entry, policyArn=POLICY.format("Edit"), accessScope=scope)
    elif found and act == "strip the tag":
        eks.untag_resource(resourceArn=found.id, tagKeys=[OWNER])


# ---- IAM ----


def make_provider(history, cluster, audience, replacing):
    if not (known := history.model.clusters[cluster].now):
        return
    iam, resource = history.fleet_of(cluster).iam, (known.issuer, "provider", "")
    if found := observe(history.sandbox).get(resource):
        if not replacing:
            return
        iam.delete_open_id_connect_provider(OpenIDConnectProviderArn=found.id)
        history.needs_deep_sweep = True
    made = iam.create_open_id_connect_provider(Url=known.issuer, ClientIDList=[audience])
    history.model.disturbed(resource)
    history.judge.ours.discard(made["OpenIDConnectProviderArn"])  # one of ours had the same ARN


def strip_providers_tag(history, cluster):
    known = history.model.clusters[cluster].now
    if known and history.judge.may_be_stripped(resource := (known.issuer, "provider", "")):
        id = observe(history.sandbox)[resource].id
        iam = history.fleet_of(cluster).iam
        iam.untag_open_id_connect_provider(OpenIDConnectProviderArn=id, TagKeys=[OWNER])
        history.needs_deep_sweep = True


def remove(history, resource):
    """Deletes an entry or issuer documents, or detaches a node policy."""
    _, kind, name = resource
    fleet = history.fleets[history.model.account_of(resource)]
    if resource not in observe(history.sandbox):
        return
    history.model.disturbed(resource)
    history.judge.meddled[resource] = []
    if kind == "node policy":
        fleet.iam.detach_role_policy(RoleName=name, PolicyArn=fleet.arn("nodes/dns", "policy"))
    elif kind == "entry":
        cluster = history.model.cluster_of(resource[0]).name
        eks, on = fleet.eks(cluster), {"clusterName": cluster}
        arns = eks.list_access_entries(**on)["accessEntries"]
        (arn,) = (each for each in arns if each.endswith(f"/{name}"))
        eks.delete_access_entry(**on, principalArn=arn)
    else:
        bucket = history.sandbox.outputs["IssuerBucket"]
        for key in (DISCOVERY, KEYS):
            history.sandbox.client("s3").delete_object(Bucket=bucket, Key=key)


def federated(sid, provider, subject="deploy"):
    return {
        "Sid": sid,
        "Effect": "Allow",
        "Principal": {"Federated": provider},
        "Action": "sts:AssumeRoleWithWebIdentity",
        "Condition": {"StringEquals": {f"{provider.partition('/')[2]}:sub": subject}},
    }


def edit_trust(history, key, cluster=None, *, overwriting=False):
    """Adds or removes a statement for a cluster's provider, or else for another provider.

    With `overwriting`, it drops eksid's statements, as Terraform would.
    """
    if not (role := history.model.principals[key].now):
        return
    fleet = history.fleets[role.account]
    host = "ci.example.com"
    if known := cluster and history.model.clusters[cluster].now:
        host = known.issuer.removeprefix("https://")
        history.judge.trust.trusted.add(known.issuer)
    statement = federated(known.name if known else "Theirs", fleet.arn(host, "oidc-provider"))
    old = trust_of(role.account, role.name)
    kept = [each for each in old if each.get("Sid") != statement["Sid"]]
    new = kept if kept != old else [*old, statement]
    if overwriting:
        new = [each for each in new if not each.get("Sid", "").startswith("eksid")]
    _write_trust(history, role, new)


def admit_pods(history, key, cluster):
    """The role's owner writes the statement that `irsa pay/old` needs on the cluster."""
    role, known = history.model.principals[key].now, history.model.clusters[cluster].now
    if not (role and known and role.account == known.account):
        return
    provider = arn(known.issuer.removeprefix("https://"), "oidc-provider", role.account)
    statement = federated(OWNERS_SID, provider, "system:serviceaccount:pay:old")
    history.judge.trust.trusted.add(known.issuer)
    history.model.disturbed((known.issuer, "trust", role.name))
    _write_trust(history, role, [*_without_owners(role), statement])


def stop_admitting_pods(history):
    for role in (each.now for each in history.model.principals.values()):
        if (
            role
            and role.name in ROLES
            and _without_owners(role) != trust_of(role.account, role.name)
        ):
            _write_trust(history, role, _without_owners(role))


def _without_owners(role):
    return [each for each in trust_of(role.account, role.name) if each.get("Sid") != OWNERS_SID]


def _write_trust(history, role, statements):
    fleet, before = history.fleets[role.account], observe(history.sandbox)
    document = json.dumps({"Version": "2012-10-17", "Statement": statements})
    try:
        fleet.iam.update_assume_role_policy(RoleName=role.name, PolicyDocument=document)
    except fleet.iam.exceptions.LimitExceededException:
        return  # the policy is full, so the edit does not happen
    event = history.sandbox.events[-1]["detail"]["eventID"]
    history.judge.trust.made(before[role.account, "their trust", role.name], event)
    history.model.edited_roles.add(before[role.account, "their trust", role.name].id)
    for resource in before.keys() - observe(history.sandbox).keys():
        history.model.disturbed(resource)
        history.judge.meddled[resource] = []
