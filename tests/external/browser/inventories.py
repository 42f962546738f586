"""Inventories built directly, with no sandbox."""

from datetime import UTC, datetime
from itertools import product
from random import Random

from eksid.api.access.inventory import Inventory, ListedCluster
from eksid.api.access.model import Access, Origin
from eksid_core.model.clusters import ClusterId
from tests.support.fleet import arn

NOW = datetime(2027, 1, 31, 18, tzinfo=UTC)
ACCOUNT = "123456789012"
TAGGED = Origin("tags", "payments-team", None, arn("alice", "user"), "TagRole", "id", NOW)
TEAMS = ("billing", "data", "identity", "payments", "search")


def way(role, cluster, kind, subject, namespace=None, owner="eksid", dead=None):
    more = {"dead": dead, "grants": (TAGGED,) if owner == "eksid" else ()}
    return Access(ACCOUNT, "eu-west-1", cluster, arn(role), kind, subject, namespace, owner, **more)


def inventory(ways, unread=(), aws_auth=(), failures=()):
    clusters = [
        ListedCluster(id.account, id.region, id.name, id not in unread, id in aws_auth)
        for id in sorted({each.cluster_id for each in ways} | set(unread))
    ]
    return Inventory(NOW, ways, clusters, list(failures))


def large():
    """200 roles on 50 clusters, one of them unread."""
    random = Random(1)
    names = [f"{e}-{t}-{n}" for e, t, n in product(("prod", "staging"), TEAMS, range(1, 6))]
    ids = [ClusterId(ACCOUNT, "eu-west-1", name) for name in names]
    unread = ids.pop(17)
    sso = "aws-reserved/sso.amazonaws.com/eu-west-1/AWSReservedSSO_OnCall_0123456789abcdef"
    ways = [way(sso, id.name, "access", "cluster-admin", "*", "other") for id in ids]
    for number in range(199):
        team = TEAMS[number % 5]
        gives = random.choice(
            [("pod-identity", f"{team}/app", team)] * 4
            + [("access", f"{policy}@{team}", team) for policy in ("view", "edit", "admin")]
            + [("access", "cluster-admin", "*"), ("group", "deployer", None)]
        )
        owner = "other" if random.random() < 0.2 else "eksid"
        dead = "The role was deleted." if random.random() < 0.04 else None
        part = random.choice([team, team, f"prod-{team}", "staging", ""])
        role = f"apps/{team}/service-{number:03}"
        ways += [way(role, id.name, *gives, owner, dead=dead) for id in ids if part in id.name]
    failure = f"{unread}: ListAccessEntries failed with AccessDeniedException"
    return inventory(ways, unread=[unread], aws_auth=ids[2:30:9], failures=[failure])
