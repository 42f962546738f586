"""Generates a fleet from a seed, and checks the commands against each other and against AWS."""

import json
import random
from contextlib import suppress

import yaml

from tests.support.fleet import ACCOUNT, OPEN_GUARDRAIL, arn, in_minutes, trusting
from tests.support.requests import request

CLUSTERS = ("blue", "green", "ice")  # the last is frozen before things change
POLICIES = {"View": "view", "Edit": "edit", "ClusterAdmin": "cluster-admin"}
ADMIN = "arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy"
ASKS = ("pod-identity", "irsa", "view", "cluster-admin", "target")
SOURCES = ("tags", "file", "foreign", "orphan", "both", "request")
CHANGES = ("none", "expire", "recreate", "delete", "untag", "revoke", "distrust", "remove by hand")


def document(**statement):
    return json.dumps({"Version": "2012-10-17", "Statement": [{"Effect": "Allow", **statement}]})


class Generated:
    """One role for each change, with an ask and a source that the seed chooses."""

    def __init__(self, fleet, seed, minutes_pass):
        self.fleet, self.random, self.minutes_pass = fleet, random.Random(seed), minutes_pass
        self.roles = {}  # ARNs by name
        for name in CLUSTERS:
            fleet.cluster(name, mode="API_AND_CONFIG_MAP")
        root = {"name": "root", "role": self._role("root"), "access": ["cluster-admin"]}
        self.mappings = [root | {"clusters": "all"}]
        self.requests = {}  # sources by role
        tagged = OPEN_GUARDRAIL | {"irsa": True}
        asked = tagged | {"name": "asked", "requesters": ["role/ci/*"], "maxDuration": "1d"}
        fleet.store("guardrails", guardrails=[tagged, asked])
        asks, sources = (self.random.sample(each * 2, len(CHANGES)) for each in (ASKS, SOURCES))
        cases = list(zip(asks, sources, CHANGES, strict=True))
        self.cases = {f"r{number}": case for number, case in enumerate(cases)}
        for name, case in self.cases.items():
            self._ask(name, *case)
        self.setting = {"clusters": "all", "podIdentityAgent": True}
        fleet.store(mappings=self.mappings, clusterSettings=[self.setting])
        fleet.retag("ice", **{"eksid/ignore": "true"})
        fleet.settle()
        minutes_pass(10)
        for name, (_, _, change) in self.cases.items():
            self._change(name, change)
        fleet.settle()
        minutes_pass(self.random.choice((10, 30)))
        fleet.sweep(deep=True)

    def _role(self, name, trust=None):
        path = self.random.choice(("", "apps/"))
        self.roles[name] = self.fleet.role(path + name, trust)
        return self.roles[name]

    def _ask(self, name, ask, source, change):
        role, clusters = self._role(name), self.random.sample(CLUSTERS, self.random.choice((2, 3)))
        expires = {"expires": in_minutes(15)} if change == "expire" else {}
        pod = {"namespace": "pay", "serviceAccount": name}
        if ask == "target":
            pod["targetRoleArn"] = arn(f"{name}-target")
            trusted = document(Principal={"AWS": role}, Action=["sts:AssumeRole", "sts:TagSession"])
            if trust := self.random.choice((trusted, trusted, trusting(), None)):
                self.fleet.role(f"{name}-target", trust)
        if source in ("foreign", "orphan", "both") and ask != "irsa":
            for cluster in clusters[: 1 if source == "both" else None]:
                self._make_by_hand(cluster, role, ask, pod, orphan=source == "orphan")
            if source != "both":
                return
        field = {"irsa": "irsa", "pod-identity": "pod_identity"}.get(ask, "access")
        value = ask if field == "access" else f"pay/{name}"
        if source == "tags" and ask != "target":
            self.fleet.tag(name, clusters=" ".join(clusters), **{field: value}, **expires)
            return
        if source == "request" and ask != "target":
            self.fleet.role(f"ci/{name}-caller")
            more = {field: [value], "duration": "15m" if expires else "1d"}
            self.requests[name] = request(
                f"{name}-caller", name, clusters=" ".join(clusters), **more
            )
            return
        asked = {"podIdentity": [pod]} if ask in ("target", "pod-identity") else {field: [value]}
        self.mappings.append({"name": name, "role": role, "clusters": clusters, **asked, **expires})

    def _make_by_hand(self, cluster, role, ask, pod, orphan):
        eks, on = self.fleet.eks(cluster), {"clusterName": cluster}
        tags = {"tags": {"eksid/owner": self._owner()}} if orphan else {}
        if ask in ("target", "pod-identity"):
            eks.create_pod_identity_association(**on, roleArn=role, **pod, **tags)
            return
        eks.create_access_entry(**on, principalArn=role, **tags)
        policy = ADMIN if ask == "cluster-admin" else ADMIN.replace("ClusterAdmin", "View")
        scope = {"type": "cluster"}
        eks.associate_access_policy(**on, principalArn=role, policyArn=policy, accessScope=scope)

    def _owner(self):
        self.fleet.store(mappings=self.mappings[:1])
        return self.fleet.entry("blue", self.roles["root"])["tags"]["eksid/owner"]

    def _change(self, name, change):
        fleet, role = self.fleet, self.roles[name]
        if change in ("delete", "recreate"):
            fleet.iam.delete_role(RoleName=name)
        if change == "recreate":
            fleet.role(role.partition("/")[2])
        elif change == "untag" and name in self.requests:
            if self.random.choice((True, False)):
                fleet.iam.delete_role(RoleName=f"{name}-caller")
            else:
                assert fleet.run("grant", "--end", self.requests[name], "--yes").code == 0
        elif change == "untag":
            fleet.untag(name, "clusters", "pod_identity", "irsa", "access")
            self.mappings = [each for each in self.mappings if each["name"] != name]
            fleet.store(mappings=self.mappings, clusterSettings=[self.setting])
        elif change == "revoke":
            by_caller = name in self.requests and self.random.choice((True, False))
            whom = f"{name}-caller" if by_caller else self.name_of(name)
            fleet.run("revoke", whom, "--reason", "test", "--yes")
        elif change == "distrust":
            policy = trusting("ec2.amazonaws.com")
            fleet.iam.update_assume_role_policy(RoleName=name, PolicyDocument=policy)
        elif change == "remove by hand":
            for cluster in CLUSTERS:
                eks, on = fleet.eks(cluster), {"clusterName": cluster}
                with suppress(eks.exceptions.ResourceNotFoundException):
                    eks.delete_access_entry(**on, principalArn=role)
                if found := fleet.association_details(cluster).get(f"pay/{name}"):
                    eks.delete_pod_identity_association(**on, associationId=found["associationId"])

    def name_of(self, name):
        role, session = self.roles[name], f"arn:aws:sts::{ACCOUNT}:assumed-role/{name}/ann"
        forms = (name, name.upper(), f"role/{name}", role.partition("/")[2], role, arn(name))
        return self.random.choice((*forms, session))

    def cluster(self, name):
        forms = (name, f"us-east-1/{name}", f"{ACCOUNT}/us-east-1/{name}")
        return self.random.choice((*forms, f"arn:aws:eks:us-east-1:{ACCOUNT}:cluster/{name}"))


def true_access(fleet):
    """Whether each access in AWS works, by cluster, role, kind and subject. eksid is not asked."""
    roles = fleet.iam.list_roles()["Roles"]
    trust = {each["RoleName"]: json.dumps(each["AssumeRolePolicyDocument"]) for each in roles}
    found = {}
    for cluster in CLUSTERS:
        for path, policies in fleet.entries(cluster).items():
            for policy in policies & POLICIES.keys():
                key = (cluster, name_in(path), "access", POLICIES[policy])
                found[key] = fleet.entry_works(cluster, arn(path))
        for subject, each in fleet.association_details(cluster).items():
            name, target = name_in(each["roleArn"]), each.get("targetRoleArn")
            onward = not target or each["roleArn"] in trust.get(name_in(target), "")
            found[cluster, name, "pod-identity", subject] = onward and any(
                "pods.eks" in str(statement)
                and ("eks-cluster-" not in str(statement) or cluster in str(statement))
                for statement in json.loads(trust.get(name, "{}")).get("Statement", ())
            )
        issuer = fleet.issuer(cluster)
        for name, policy in trust.items():
            if f"{issuer.removeprefix('https://')}:sub" in policy:
                found[cluster, name, "irsa", f"pay/{name}"] = issuer in fleet.providers()
    return found


def name_in(arn):
    return (arn or "").rpartition("/")[2]


def key_of(each, cluster=None):
    return (cluster or each["cluster"], name_in(each["principal"]), each["kind"], each["subject"])


def is_ready(row):
    return row["state"] in ("active", "external") and not row["ending_since"]


def check_commands_agree(made):
    """Asks every command, by names that the seed chooses."""
    fleet = made.fleet
    truth, rows = true_access(fleet), fleet.rows()
    access = fleet.run("who", "--json").json["access"]
    gives = ("access", "pod-identity", "irsa")
    assert {key_of(a): not a["dead"] for a in access if a["kind"] in gives} == truth
    for row in rows:
        if row["kind"] in gives and is_ready(row):
            assert truth.get(key_of(row)), row
    recorded = {key_of(row) for row in rows}
    assert [a for a in access if a["grants"] and key_of(a) not in recorded] == []
    _check_review(made, truth)
    _check_diff(made, truth)
    for name in made.cases:
        _check_role(made, name, rows, access)
    _check_coverage(made, truth)


def _check_role(made, name, every_row, every_access):
    fleet, cluster = made.fleet, made.random.choice(CLUSTERS)
    rows = [row for row in every_row if name_in(row["principal"]) == name]
    access = [each for each in every_access if name_in(each["principal"]) == name]
    here = [row for row in rows if row["cluster"] == cluster]

    def ask(command, option):
        names = (option, made.name_of(name), "--cluster", made.cluster(cluster))
        return fleet.run(command, *names, "--json").json

    assert ask("status", "--principal")["grants"] == here
    assert ask("who", "--principal")["access"] == [a for a in access if a["cluster"] == cluster]

    answers = fleet.run("explain", made.name_of(name), "--json").json["answers"]
    explained = [(key_of(each, on["name"]), each) for each in answers for on in each["clusters"]]
    for row in rows:
        asked = row["source"].startswith(("tags", "file", "request"))
        if row["cluster"] and asked and row["kind"] != "trust":
            # There are two while a deleted role's access is ending, and its name is still mapped.
            same = [a for key, a in explained if (key, a["source"]) == (key_of(row), row["source"])]
            assert {bool(answer["broken"]) for answer in same} == {not is_ready(row)}, (row, same)
            assert row["ending_since"] or row["state"] in {a["state"] for a in same}, (row, same)
    for each in access:
        same = [
            answer
            for key, answer in explained
            if key == key_of(each) or (key[0], key[2]) == (each["cluster"], "access entry")
        ]
        assert same, (each, answers)
        assert not each["dead"] or all(answer["broken"] for answer in same), (each, same)

    waited = ask("wait", "--role")
    current = [row for row in here if row["code"] != "expired" or row["ending_since"]]
    grants = [row for row in current if not row["source"].startswith("foreign")]
    assert waited["ready"] == (bool(grants) and all(map(is_ready, grants))), (waited, here)


def _check_review(made, truth):
    findings = made.fleet.run("review", "--json").json["findings"]

    def named(wanted):
        return {name_in(who) for f in findings if wanted in f["code"] for who in f["principals"]}

    assert named("dead") == {key[1] for key, works in truth.items() if not works}
    admins = {key[1] for key, works in truth.items() if works and key[3] == "cluster-admin"}
    assert named("administrator") == admins


def _check_diff(made, truth):
    pair = made.random.sample(CLUSTERS, 2)
    result = made.fleet.run("diff", *map(made.cluster, pair), "--json").json
    first, second = ({key[1:] for key in truth if key[0] == c and truth[key]} for c in pair)
    sides = [
        {key_of(each, "any")[1:] for each in result[side]["only_here"]}
        for side in ("first", "second")
    ]
    # What both have is still listed if it is temporary on one of them.
    assert (sides[0] - sides[1], sides[1] - sides[0]) == (first - second, second - first)
    assert sides[0] & sides[1] <= first & second


def _check_coverage(made, truth):
    """A row is covered only by an entry that works, and still does after a thaw and two days."""
    fleet, path = made.fleet, made.fleet.folder / "aws-auth.yaml"
    rows = [{"rolearn": arn(name), "groups": ["system:masters"]} for name in made.roles]
    data = {"mapRoles": yaml.safe_dump(rows)}
    metadata = {"name": "aws-auth", "namespace": "kube-system"}
    path.write_text(yaml.safe_dump({"kind": "ConfigMap", "metadata": metadata, "data": data}))
    covered = set()
    for cluster in CLUSTERS:
        ran = fleet.run("import", path, "--check", "--cluster", made.cluster(cluster), "--json")
        names = {name_in(r["principal"]) for r in ran.json["rows"] if r["state"] == "covered"}
        assert "root" in names
        covered |= {(cluster, name, "access", "cluster-admin") for name in names}
    assert all(map(truth.get, covered))
    fleet.eks().untag_resource(resourceArn=fleet.describe("ice")["arn"], tagKeys=["eksid/ignore"])
    made.minutes_pass(2 * 24 * 60)
    fleet.sweep()
    assert all(map(true_access(fleet).get, covered))
