"""Generates tags, files and guardrails, and writes them as a user would."""

import json
from datetime import UTC, datetime, timedelta

from tests.simulation.asked import ANY_TEAMS_ROLE, AUTO, LEGACY, LONGEST, TEAM, File, Request
from tests.support.fleet import arn
from tests.support.keys import as_jwk, key

START = datetime(2030, 1, 1, tzinfo=UTC)
REGIONS = {"blue": "us-east-1", "green": "eu-west-1"}
ROLES = ("api", "job")
USER = "ann"
CALLER = "ci"  # a role that makes requests
PERMISSION_SET = "OnCall"
# Two provisionings of the permission set, and one of another whose name starts alike.
SSO_ROLES = tuple(
    f"AWSReservedSSO_{name}_{digit * 16}"
    for name, digit in (("OnCall", "1"), ("OnCall", "2"), ("OnCall_Old", "3"))
)
NODE_ROLES = ("workers", "spares")
FILES = ("platform", "team")
ENVS = ("prod", "dev")
ACCESS = ("access view", "access edit@pay", "access edit@ops", "access cluster-admin")
CUSTOM = ("access istio@pay", "access certs")
FOR_PODS = ("pod-identity pay/api", "pod-identity ops/job", "irsa pay/old")
ASKS = (*FOR_PODS, *ACCESS, "groups deployer")
EVERYTHING = Request("all", frozenset(ASKS))
OPEN = (("*", EVERYTHING),)
# A role's team is the next of these each time that it is created.
TEAMS = {"api": ("pay", "pay", "ops"), "job": ("ops", "pay", "pay-ments")}
CALLERS_TEAMS = ("pay", "pay", "ops")
TEAMS_GROUPS = ("groups pay-ments-ci", "groups ops-ci")
FOR_ANY_TEAM = (
    *("pod-identity {team}/*", "irsa {team}/*"),
    *("access edit@{team}", "access view", "groups {team}-*"),
)
BY_MARK = (f"all not:{LEGACY}", f"env=prod not:{LEGACY}", f"all not:{AUTO}", LEGACY, AUTO)
EXCLUDING = ("all not:env=prod", "all not:blue", "env=prod not:green")
ACTS = ("make", "replace", "delete", "edit", "strip the tag")
SERVICE_ACCOUNTS = (None, "pay/api", "ops/job")  # None is for an access entry


class Generator:
    """Draws inputs, which use only the areas that are on."""

    def __init__(self, dice, areas=()):
        self.dice, self.areas = dice, areas
        self.asks = ASKS + CUSTOM * ("custom policies" in areas) + TEAMS_GROUPS * ("teams" in areas)
        self.open = (("*", Request("all", frozenset(self.asks))),)
        if "teams" in areas:
            self.open = ((ANY_TEAMS_ROLE, Request("all", frozenset(FOR_ANY_TEAM))),)

    def one_of(self, *choices):
        return self.dice.choice(choices)

    def chance(self, share, area=None):
        return (area is None or area in self.areas) and self.dice.random() < share

    def selector(self):
        if self.chance(0.6, "exclusions"):
            return self.one_of(*BY_MARK, *EXCLUDING)
        return self.one_of("all", "all", "env=prod", "blue", "env=dev")

    def request(self, for_pods=True):
        asks = [each for each in self.asks if for_pods or each not in FOR_PODS]
        chosen = self.dice.sample(asks, self.one_of(1, 1, 2, 3))
        if self.chance(0.5, "custom policies"):
            chosen.append(self.one_of(*CUSTOM))
        if self.chance(0.7, "teams"):
            chosen += self.dice.sample(("access edit@pay", "access edit@ops", *TEAMS_GROUPS), 2)
        if for_pods and (self.chance(0.6, "self-managed") or self.chance(0.7, "trust edits")):
            chosen.append("irsa pay/old")
        return Request(self.selector(), frozenset(chosen), self.one_of(None, None, None, 0, 1))

    def mapping(self):
        who = self.one_of(*ROLES, USER, "group")
        who = PERMISSION_SET if self.chance(0.6, "permission sets") else who
        return who, self.request(for_pods=who in ROLES)

    def guardrail(self):
        if self.chance(0.7, "teams"):
            asks = self.dice.sample(FOR_ANY_TEAM, self.dice.randint(2, 5))
            return ANY_TEAMS_ROLE, Request(self.selector(), frozenset(asks))
        but = self.dice.sample(self.asks, self.dice.randint(0, 4))
        return self.one_of("*", *ROLES), Request(self.selector(), frozenset(self.asks) - {*but})

    def for_requests(self):
        """Most are wide, so that requests get something."""
        guardrails = self.open if self.chance(0.6) else self.some(self.guardrail)
        return tuple(
            (roles, allowed, self._requesters(TEAM if TEAM in roles else "pay"))
            for roles, allowed in guardrails
        )

    def _requesters(self, team):
        return f"role/ci/{self.one_of(team, team, team, '*', '*', 'ops')}/*"

    def some(self, make):
        return tuple(make() for _ in range(self.dice.randint(0, 2)))

    def foreign(self):
        return self.selector(), self.one_of("remove", "remove", "report")

    def lab(self):
        return self.one_of(*ENVS), self.one_of("key-1", "key-2")

    def file(self, name="platform"):
        return File(
            self.some(self.mapping),
            self.open if self.chance(0.5) else self.some(self.guardrail),
            for_requests=self.for_requests() if self.chance(0.9, "requests") else (),
            providers=self.selector() if self.chance(0.3) else None,
            everywhere=self.chance(0.7, "members"),
            node_policy=self.selector() if self.chance(0.7, "node policies") else None,
            lab=self.lab() if name == "platform" and self.chance(0.8, "self-managed") else None,
            foreign=self.foreign() if self.chance(0.7, "foreign access") else None,
            allow_foreign=self.one_of(*ROLES) if self.chance(0.3, "foreign access") else None,
        )


def path_of(role, areas, earlier=0):
    """`earlier` is how many roles have had the name before."""
    if role == CALLER:
        return f"/ci/{CALLERS_TEAMS[earlier % len(CALLERS_TEAMS)]}/"
    if "teams" in areas and role in TEAMS:
        return f"/apps/{TEAMS[role][earlier % len(TEAMS[role])]}/"
    if role.startswith("AWSReservedSSO_"):
        return "/aws-reserved/sso.amazonaws.com/"
    return "/apps/" if role == "job" and "paths" in areas else "/"


def subjects(request, kind):
    return sorted(ask.split()[1] for ask in request.asks if ask.startswith(kind))


def ending(request):
    return START + timedelta(days=request.last_day + 1)


def as_tags(request):
    tags = {kind: " ".join(subjects(request, kind)) for kind in {a.split()[0] for a in ASKS}}
    tags |= {
        "clusters": request.clusters,
        "expires": request.last_day is not None and ending(request).isoformat(),
    }
    return {key: tags[key] for key in sorted(tags) if tags[key]}


def as_document(name, file, custom=False):
    document = {
        "version": 1,
        "name": name,
        "mappings": list(_mappings(file)),
        "guardrails": list(_guardrails(file)),
        "clusterSettings": list(_settings(file)),
    }
    if file.everywhere:
        document["accounts"] = "all"
    if custom:
        document["accessPolicies"] = {each: {"clusterRole": each} for each in ("istio", "certs")}
    if file.lab:
        env, id = file.lab
        public = json.dumps(as_jwk(key("P-256", id)) | {"kid": id})
        cluster = {"name": "lab", "tags": {"env": env}, "publicKeys": [public]}
        document["selfManagedClusters"] = [cluster]
    return document


def _mappings(file):
    others = {
        "group": {"iamGroup": "devs"},
        USER: {"user": USER},
        PERMISSION_SET: {"permissionSet": PERMISSION_SET},
    }
    for index, (who, request) in enumerate(file.mappings):
        fields = {k.replace("pod-i", "podI"): value for k, value in as_tags(request).items()}
        yield {"name": f"m{index}", **others.get(who, {"role": who}), **fields}


def _guardrails(file):
    # One for each ask, since a guardrail allows every kind that it lists in all its namespaces.
    for index, (who, allowed, *callers) in enumerate((*file.guardrails, *file.for_requests)):
        for number, ask in enumerate(sorted(allowed.asks)):
            kind, subject = ask.split()
            policy, _, namespace = subject.partition("@")
            fields = {"groups": [subject]}
            if "/" in subject:
                namespace = subject.partition("/")[0]
                fields = {kind.replace("pod-i", "podI"): True, "namespaces": [namespace]}
            elif kind == "access":
                fields = {"access": [policy], "namespaces": [namespace]}
                fields = fields if namespace else {"clusterAccess": [policy]}
            scope = {"roles": [who], "clusters": allowed.clusters, "editTrust": kind == "irsa"}
            scope |= {"requesters": callers, "maxDuration": f"{LONGEST}d"} if callers else {}
            yield {"name": f"g{index}-{number}", **scope, **fields}


def _settings(file):
    if file.providers:
        yield {"clusters": file.providers, "oidcProvider": True}
    if file.node_policy:
        policy = arn("nodes/dns", "policy", "{account}")
        yield {"clusters": file.node_policy, "nodePolicies": [{"policy": policy}]}
    if file.foreign:
        allowed = {"allowForeign": [f"role/{file.allow_foreign}"]} if file.allow_foreign else {}
        yield {"clusters": file.foreign[0], "foreignAccess": file.foreign[1], **allowed}
