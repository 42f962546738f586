"""`who --at` gives what EKS and IAM really held, at every moment of random histories.

The truth is read from the sandbox's own state, after each action. The questions are asked only at
the end, with the operator's policy, once the table has dropped what is past its retention.
"""

import json
import os
import random
from collections import Counter
from datetime import UTC, datetime, timedelta

import boto3
import pytest
import time_machine
from botocore.exceptions import ClientError

from eksid.api import Installation, InvalidInput
from eksid.sandbox import ACCOUNT
from eksid.sandbox.aws.iam.directory import backend
from tests.support.fleet import OPEN_GUARDRAIL, POLICY, arn, in_minutes

HISTORIES = int(os.environ.get("SIMULATION_PASTS", "2"))
SEED = os.environ.get("SIMULATION_SEED", "0")
ACTIONS = 30
RETENTION = timedelta(days=30)
CLUSTERS, ROLES = ("blue", "green"), ("api", "web", "ci")
SELECTORS = ("all", "all", "env=prod", "blue")
ACCESS = ("view", "edit@pay", "view@pay edit@web", "edit@pay edit", "cluster-admin")
NAMES = {"View": "view", "Edit": "edit", "ClusterAdmin": "cluster-admin"}
TARGET = arn("data", account="999999999999")


def truth(sandbox):
    """Each way in, as (cluster, principal, kind, subject, target role, whether it is eksid's)."""
    found, issuers = set(), {}
    for cluster in (c for place in sandbox.aws._eks._regions.values() for c in place.values()):
        name = issuers[cluster.doc["identity"]["oidc"]["issuer"]] = cluster.name
        for subject, doc in cluster.associations.items():
            ours = "eksid/owner" in doc.get("tags", {})
            found.add(
                (name, doc["roleArn"], "pod-identity", subject, doc.get("targetRoleArn"), ours)
            )
        for principal, entry in cluster.entries.items():
            parts = [("group", group) for group in entry.doc["kubernetesGroups"]]
            for policy_arn, policy in entry.policies.items():
                short = NAMES[policy_arn.rpartition("/AmazonEKS")[2].removesuffix("Policy")]
                scopes = [f"@{each}" for each in policy["accessScope"].get("namespaces", ())]
                parts += [("access", short + scope) for scope in scopes or [""]]
            parts = parts or [("username", entry.doc["username"])]
            ours = "eksid/owner" in entry.doc.get("tags", {})
            found |= {(name, principal, *part, None, ours) for part in parts}
    for role in backend(ACCOUNT, "aws").roles.values():
        for statement in json.loads(role.assume_role_policy_document)["Statement"]:
            host = statement["Principal"].get("Federated", "").partition("/")[2]
            if name := issuers.get(f"https://{host}"):
                subjects = statement["Condition"]["StringEquals"][f"{host}:sub"]
                for each in [subjects] if isinstance(subjects, str) else subjects:
                    found.add((name, role.arn, "irsa", "/".join(each.split(":")[2:]), None, True))
    return found


class History:
    """Each method named `do_` is one thing that can happen. AWS or eksid may refuse it."""

    def __init__(self, fleet, clock, dice):
        self.fleet, self.clock, self.dice, self.pick = fleet, clock, dice, dice.choice
        self.eksid = Installation()
        self.moments = []  # time, truth, and whether eksid had missed an event
        self.told = []
        self.seen = Counter()

    def begin(self):
        fleet = self.fleet
        fleet.iam.create_group(GroupName="devs")
        fleet.iam.create_user(UserName="dana")
        fleet.store("guardrails", guardrails=[OPEN_GUARDRAIL | {"irsa": True, "editTrust": True}])
        for name in CLUSTERS:
            fleet.cluster(name, env="prod")
        for name in ROLES:
            fleet.role(name, clusters=self.pick(SELECTORS), access=self.pick(ACCESS))
        self.do_membership()
        self.do_file()
        fleet.settle()

    def run(self):
        actions = [name for name in dir(self) if name.startswith("do_")] + ["do_tag", "do_file"]
        self.begin()
        for step in range(ACTIONS):
            # One long pause, so that what began before it outlives its history.
            self.wait(RETENTION * 1.2 if step == 6 else timedelta(minutes=self.pick((1, 20, 300))))
            action = self.pick(actions)
            self.told.append(f"{datetime.now(UTC)} {action}")
            try:
                getattr(self, action)()
            except (ClientError, InvalidInput) as error:
                self.told.append(f"    refused: {error}")
                self.fleet.sandbox.drop_events = 0.0
            else:
                self.seen[action] += 1
            self.fleet.settle()
            self.note()

    def wait(self, time):
        self.clock.shift(time)
        self.note()  # what has expired is still there
        self.fleet.sandbox.fire("ExpirySweep")
        self.fleet.settle()
        self.note()

    def note(self, missed=False):
        self.clock.shift(2)
        self.moments.append((datetime.now(UTC), truth(self.fleet.sandbox), missed))
        self.clock.shift(2)

    def forget(self):
        """Does what DynamoDB's time to live would."""
        now, items = datetime.now(UTC).timestamp(), self.fleet.table()
        dynamodb, table = self.fleet.sandbox.client("dynamodb"), self.fleet.sandbox.outputs
        for item in (each for each in items if "ttl" in each and int(each["ttl"]["N"]) < now):
            key = {"pk": item["pk"], "sk": item["sk"]}
            dynamodb.delete_item(TableName=table["TableName"], Key=key)
            self.seen["items expired"] += 1

    def living(self):
        return self.fleet.eks().list_clusters()["clusters"]

    def cluster(self):
        return self.pick(self.living() or CLUSTERS)

    def do_tag(self):
        asks = {"access": self.pick(ACCESS), "pod_identity": "pay/app", "irsa": "web/app"}
        asks |= {"expires": in_minutes(self.pick((10, 400))), "clusters": self.pick(SELECTORS)}
        self.fleet.tag(self.pick(ROLES), **dict(self.dice.sample(sorted(asks.items()), 2)))

    def do_untag(self):
        self.fleet.untag(self.pick(ROLES), self.pick(("access", "pod_identity", "irsa", "expires")))

    def do_file(self):
        pod = {"namespace": "pay", "serviceAccount": "app"}
        pod |= self.pick(({}, {"targetRoleArn": TARGET}))
        mappings = [
            {"iamGroup": "devs", "access": self.pick(ACCESS).split(), "groups": ["devs"]},
            {"role": self.pick(ROLES), "podIdentity": [pod], "irsa": ["pay/batch"]},
            {"role": self.pick(ROLES), "access": self.pick(ACCESS).split()},
        ]
        chosen = enumerate(self.dice.sample(mappings, self.pick((1, 2, 3))))
        self.fleet.store(
            mappings=[{"name": f"m{n}", "clusters": self.pick(SELECTORS)} | m for n, m in chosen]
        )

    def do_membership(self):
        iam = self.fleet.iam
        member = iam.get_group(GroupName="devs")["Users"]
        change = iam.remove_user_from_group if member else iam.add_user_to_group
        change(GroupName="devs", UserName="dana")

    def do_recreate_role(self):
        name = self.pick(ROLES)
        self.fleet.iam.delete_role(RoleName=name)
        if self.pick((True, False)):
            self.fleet.settle()
            self.note()
        self.clock.shift(2)
        self.fleet.role(name, clusters="all", access=self.pick(ACCESS))

    def do_retag_cluster(self):
        tags = self.pick(({"env": "prod"}, {"env": "dev"}))
        self.fleet.retag(self.cluster(), **tags, **{"eksid/ignore": self.pick(("true", "", ""))})

    def do_delete_or_create_cluster(self):
        if (name := self.pick(CLUSTERS)) in self.living():
            self.fleet.eks().delete_cluster(name=name)
        else:
            self.fleet.cluster(name, env="prod", creator=self.pick((True, False)))

    def do_replace_cluster_unheard(self):
        name = self.cluster()
        with self.fleet.events_lost():
            self.fleet.eks().delete_cluster(name=name)
        self.note(missed=True)
        if self.pick((True, False)):
            with self.fleet.events_lost():
                self.fleet.cluster(name, env="prod")
            self.note()
        self.fleet.sweep()
        if not self.living():
            self.note()
            self.fleet.cluster(name, env="prod")

    def do_revoke_or_reinstate(self):
        if revoked := self.eksid.revocations().revocations:
            self.eksid.reinstate(self.eksid.plan_reinstatement(revoked[0].principal))
        else:
            plan = self.eksid.plan_revocation(f"role/{self.pick(ROLES)}", reason="incident")
            self.eksid.revoke(plan, timeout=0)

    def do_grant_or_end(self):
        if (grants := self.eksid.temporary_grants().grants) and self.pick((True, False)):
            self.eksid.end_grant(grants[0].id)
        else:
            asked = {"clusters": "all", "access": "edit@ops", "duration": "4h", "reason": "on call"}
            self.eksid.grant(self.eksid.plan_grant(role=self.pick(ROLES), **asked))

    def do_release(self):
        self.eksid.release(self.eksid.plan_release(principal=self.pick(ROLES)))

    def do_adopt(self):
        self.eksid.adopt(self.eksid.plan_adoption(prune=True))

    def do_approve(self):
        for hold in sorted({row.hold for row in self.eksid.status().grants if row.hold}):
            self.eksid.approve(hold)
            self.seen["holds"] += 1

    def do_by_hand(self):
        eks = self.fleet.eks()
        entry = {"clusterName": self.cluster(), "principalArn": arn(self.pick(ROLES))}
        listed = eks.list_access_entries(clusterName=entry["clusterName"])["accessEntries"]
        if entry["principalArn"] not in listed:
            eks.create_access_entry(**entry)
        elif self.pick((True, False)):
            eks.delete_access_entry(**entry)
            return
        eks.associate_access_policy(
            **entry, policyArn=POLICY.format("Edit"), accessScope={"type": "cluster"}
        )

    def do_by_hand_unheard(self):
        with self.fleet.events_lost():
            self.fleet.eks().create_pod_identity_association(
                clusterName=self.cluster(),
                namespace="theirs",
                serviceAccount=f"app-{len(self.moments)}",
                roleArn=arn(self.pick(ROLES)),
            )
        self.note()
        self.fleet.sweep(deep=True)


@pytest.mark.parametrize("number", range(HISTORIES))
def test_the_past_is_what_eks_and_iam_held(bench, fleet, number):
    with time_machine.travel(datetime(2031, 3, 1, tzinfo=UTC)) as clock:
        bench.reset({"ManageTrustPolicies": "true", "HistoryRetentionDays": str(RETENTION.days)})
        history = History(fleet, clock, random.Random(f"{SEED} {number}"))
        history.run()
        history.forget()
        assert history.seen["items expired"]

        keys = bench.credentials(bench.outputs["OperatorPolicyArn"])
        operator = Installation(session=boto3.Session(*keys.values(), region_name=bench.region))
        for time, real, missed in history.moments:
            if time < datetime.now(UTC) - RETENTION:
                with pytest.raises(InvalidInput, match="goes back only to"):
                    operator.who_at(time)
                continue
            answer = operator.who_at(time)
            listed = {
                (w.cluster, w.principal, w.kind, w.subject, w.target_role, w.owner == "eksid"): w
                for w in answer.access
            }
            excused = {key for key, way in listed.items() if missed and way.code == "uncertain"}
            story = "\n".join([f"At {time}, after:", *history.told])
            assert (listed.keys() - real - excused, real - listed.keys()) == (set(), set()), story
            assert not answer.failures
            assert "earlier-release" not in {each.code for each in answer.unknown}, story
            history.seen.update({"moments": 1, "ways": len(real)})
            history.seen["ways older than the history"] += sum(
                any(not origin.granted for origin in way.grants) for way in answer.access
            )
    print(f"Covered: {json.dumps(history.seen, sort_keys=True)}")
