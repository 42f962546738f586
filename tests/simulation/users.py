"""What users do to IAM and to clusters. Each change is made in AWS and in the model."""

import json
from contextlib import contextmanager
from dataclasses import replace

from tests.simulation.asked import AUTO, LEGACY, Cluster, Principal, Request, account_and_name
from tests.simulation.inputs import NODE_ROLES, USER, as_tags, path_of
from tests.simulation.observed import issuer_of, role_id
from tests.simulation.outsiders import federated
from tests.support.fleet import arn, trusting

NODE_POLICY = {
    "Version": "2012-10-17",
    "Statement": [{"Effect": "Allow", "Action": "route53:Get*", "Resource": "*"}],
}


def from_today(history, request):
    if request is None or request.last_day is None:
        return request
    return replace(request, last_day=request.last_day + history.model.day)


# ---- Clusters ----


def set_cluster(history, name, env, seconds=0):
    """Creates or retags it, or with no `env` deletes it. `seconds` is how long EKS takes."""
    versions, fleet = history.model.clusters[name], history.fleet_of(name)
    history.wait_for(name)
    if versions.now and env:
        fleet.retag(name, env=env)
        versions.add(replace(versions.now, env=env))
    elif versions.now:
        set_nodes(history, name, None)
        history.frozen.discard(name)
        old = versions.now
        versions.add(None)
        versions.add(old)  # while it is being deleted, eksid may take it as there or as gone
        with _taking(history, name, seconds, lambda: versions.add(None)):
            fleet.eks(name).delete_cluster(name=name)
    elif env:

        def made():
            issuer = issuer_of(history.sandbox, name)
            versions.add(Cluster(name, issuer, env, fleet.account))

        with _taking(history, name, seconds, made):
            fleet.cluster(name, history.regions[name], env=env)


@contextmanager
def _taking(history, name, seconds, done):
    """Calls `done` once the transition that the block starts has ended."""
    aws = history.sandbox.aws

    def listen(event):
        if event["detail-type"].endswith("Succeeded") and event["resources"][0].endswith(name):
            aws.listeners.remove(listen)
            history.in_transition.remove(name)
            done()

    history.faults.seen["slow clusters"] += seconds > 0
    history.in_transition.add(name)
    aws.listeners.append(listen)
    aws.create_seconds = seconds
    yield
    aws.create_seconds = 0


def toggle_mark(history, name, mark):
    """Puts the tag on the cluster or takes it off, or does so with Auto Mode."""
    if not history.is_ready(name):
        return
    versions, fleet = history.model.clusters[name], history.fleet_of(name)
    on, (key, value) = mark not in versions.now.marks, LEGACY.split("=")
    if mark == AUTO:
        fleet.eks(name).update_cluster_config(
            name=name,
            computeConfig={"enabled": on},
            kubernetesNetworkConfig={"elasticLoadBalancing": {"enabled": on}},
            storageConfig={"blockStorage": {"enabled": on}},
        )
    elif on:
        fleet.retag(name, **{key: value})
    else:
        fleet.eks(name).untag_resource(resourceArn=fleet.describe(name)["arn"], tagKeys=[key])
    versions.add(replace(versions.now, marks=versions.now.marks ^ {mark}))


def freeze(history, name, frozen):
    if history.is_ready(name):
        history.fleet_of(name).retag(name, **{"eksid/ignore": str(frozen).lower()})
        (history.frozen.add if frozen else history.frozen.discard)(name)


def prepare_for_nodes(fleet):
    fleet.iam.create_policy(
        PolicyName="dns", Path="/nodes/", PolicyDocument=json.dumps(NODE_POLICY)
    )
    for role in NODE_ROLES:
        fleet.role(role, trusting("ec2.amazonaws.com"))


def set_nodes(history, name, role):
    """Replaces the cluster's node group with one of the same name."""
    versions, fleet = history.model.clusters[name], history.fleet_of(name)
    if not history.is_ready(name):
        return
    if versions.now.nodes:
        fleet.eks(name).delete_nodegroup(clusterName=name, nodegroupName="main")
        versions.add(replace(versions.now, nodes=None))
    if role:
        fleet.node_group(name, "main", role)
        versions.add(replace(versions.now, nodes=role))


# ---- Principals ----


def set_role(history, key, request):
    """Creates the role, or replaces its tags."""
    account, name = account_and_name(key)
    versions, fleet = history.model.principals[key], history.fleets[account]
    old, request = versions.now, from_today(history, request)
    tags = as_tags(request) if request else {}
    if old is None:
        trust = json.loads(trusting())
        trust["Statement"].append(federated("Theirs", arn("ci.example.com", "oidc-provider")))
        path = path_of(name, history.areas, earlier=versions.all.count(None) - 1)
        fleet.role(path[1:] + name, json.dumps(trust), **tags)
        id = role_id(account, name)
        versions.add(Principal(name, request, account=account, path=path, id=id))
        return
    if tags:
        fleet.tag(name, **tags)
    if tags and old.request:  # IAM has no call that replaces tags, so both show for a moment
        replaced = {ask for ask in old.request.asks if ask.split()[0] in tags}
        days = (request.last_day, old.request.last_day)
        both = Request(
            request.clusters,
            request.asks | (old.request.asks - replaced),
            next((day for day in days if day is not None), None),
        )
        versions.add(replace(old, request=both))
    if gone := (as_tags(old.request).keys() if old.request else set()) - tags.keys():
        fleet.untag(name, *sorted(gone))
    versions.add(replace(old, request=request))


def toggle_typo(history, key):
    versions = history.model.principals[key]
    if old := versions.now:
        fleet = history.fleets[old.account]
        fleet.untag(old.name, "acess") if old.mistyped else fleet.tag(old.name, acess="x")
        versions.add(replace(old, mistyped=not old.mistyped))


def set_user(history, in_group):
    versions, iam = history.model.principals[USER], history.fleet.iam
    if versions.now is None:
        iam.create_user(UserName=USER)
        versions.add(Principal(USER))
    if in_group != versions.now.in_group:
        move = iam.add_user_to_group if in_group else iam.remove_user_from_group
        move(GroupName="devs", UserName=USER)
        versions.add(Principal(USER, in_group=in_group))


def delete_principal(history, key):
    versions = history.model.principals[key]
    if (old := versions.now) is None:
        return
    if key == USER:
        set_user(history, in_group=False)
        history.fleet.iam.delete_user(UserName=USER)
    else:
        history.fleets[old.account].iam.delete_role(RoleName=old.name)
    versions.add(None)
