"""What users ask for, and which access the docs say that it gives. It imports nothing from eksid.

A fact is one piece of access, as (resource, what). A resource is (place, kind, name). The place is
a cluster's issuer, or an account for what its clusters share.
"""

from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import lru_cache

HUB, MEMBER = "123456789012", "222222222222"
EXISTS = "exists"
ADMIN = "cluster-admin"
TAGS, REQUEST = "tags", "request"
SHARED = "pod-identity pay/old"  # only requests ask for it, while others ask for IRSA there
LONGEST = 60  # days: the maxDuration of every guardrail that has requesters
TEAM, ANY_TEAMS_ROLE = "{team}", "apps/{team}/*"
LEGACY, AUTO = "tier=legacy", "compute:auto"


@dataclass(frozen=True)
class Cluster:
    name: str
    issuer: str  # differs between two EKS clusters that had the same name
    env: str
    account: str = HUB
    nodes: str | None = None  # the role of its node group
    key: str | None = None  # only a self-managed cluster has one
    marks: frozenset[str] = frozenset()  # LEGACY is a tag that comes and goes, and so is Auto Mode

    @property
    def traits(self):
        """What a retag changes, as the terms that match it."""
        return {f"env={self.env}", *self.marks}


@dataclass(frozen=True)
class Request:
    clusters: str
    # Like "pod-identity pay/api", "irsa pay/old", "access edit@pay" or "groups deployer".
    asks: frozenset[str]
    last_day: int | None = None

    def __repr__(self):
        until = "" if self.last_day is None else f" until day {self.last_day}"
        return f"<{', '.join(sorted(self.asks))} on {self.clusters}{until}>"


@dataclass(frozen=True)
class Principal:
    name: str
    request: Request | None = None  # a role's tags
    mistyped: bool = False  # it also has a misspelt access tag
    in_group: bool = False
    account: str = HUB
    path: str = "/"
    id: str = ""  # tells it from the other roles that have had its name


@dataclass(frozen=True)
class File:
    # Each for a principal's name, a permission set's name, or "group".
    mappings: tuple[tuple[str, Request], ...] = ()
    guardrails: tuple[tuple[str, Request], ...] = ()  # each for a role's name, or a pattern
    for_requests: tuple[tuple[str, Request, str], ...] = ()  # guardrails, with their requesters
    providers: str | None = None  # a selector
    everywhere: bool = False  # it says `accounts: all`
    node_policy: str | None = None  # a selector
    lab: tuple[str, str] | None = None  # the self-managed cluster's env and key
    foreign: tuple[str, str] | None = None  # a selector, and "report" or "remove"
    allow_foreign: str | None = None  # a role's name

    def __repr__(self):
        return f"File({', '.join(f'{k}={v}' for k, v in vars(self).items() if v)})"


@dataclass(frozen=True)
class Revocation:
    name: str
    account: str | None = None
    foreign: bool = False

    def covers(self, account, name):
        return self.account in (None, account) and self.name in (name, permission_set_of(name))


@dataclass(frozen=True)
class Temporary:
    id: str
    who: str
    request: Request
    accounts: tuple[str, ...]


@dataclass(frozen=True)
class TeamRequest:
    """What a caller without an administrator's rights has asked for with `grant`."""

    id: str
    caller: Principal
    role: Principal
    request: Request
    day: int  # on which it was made, or last renewed
    lost: frozenset[tuple[str, str]] = frozenset()  # a cluster's name, and an ask


@dataclass(frozen=True)
class Orders:
    """What `revoke` and `grant` have put in force."""

    revocations: tuple[Revocation, ...] = ()
    grants: tuple[Temporary, ...] = ()
    requests: tuple[TeamRequest, ...] = ()  # those whose callers exist


@dataclass(frozen=True)
class Parameters:
    """Those of the stack that a history changes. Recovery puts these values back."""

    mode: str = "enforce"
    edits_trust: bool = True
    unpassable: str | None = None  # the name of a role outside PassableRoles
    member: str = "in"  # or "excluded", or "left" the organization


def facts_in(resources):
    return {(resource, what) for resource, each in resources.items() for what in each.facts}


def key_of(account, name):
    """Tells namesakes apart, as "api" and "member/api"."""
    return name if account == HUB else f"member/{name}"


def account_and_name(key):
    return MEMBER if "/" in key else HUB, key.rpartition("/")[2]


def permission_set_of(name):
    prefix = "AWSReservedSSO_"
    return name.removeprefix(prefix).rpartition("_")[0] if name.startswith(prefix) else None


def names(who, principal):
    return who in (principal.name, permission_set_of(principal.name)) or (
        who == "group" and principal.in_group
    )


def selects(selector, cluster):
    """No generated selector has two terms of one kind, which would be alternatives."""
    true = {"all", cluster.name, *cluster.traits}
    return all(
        term[4:] not in true if term.startswith("not:") else term in true
        for term in selector.split()
    )


def team_of(principal):
    match principal.path.strip("/").split("/"):
        case ["apps", team]:
            return team
    return None


def fits(text, pattern, team):
    """A team whose name holds the character after `{team}` gets nothing by that pattern."""
    after = pattern.partition(TEAM)[2][:1]
    if TEAM in pattern and (team is None or (after and after in team)):
        return False
    return fnmatchcase(text, pattern.replace(TEAM, team or ""))


def within(roles, allowed, principal, asks):
    """Those of the asks that a guardrail for these roles allows the principal."""
    team = team_of(principal)
    if not fits(principal.path[1:] + principal.name, roles, team):
        return set()
    return {ask for ask in asks if any(fits(ask, pattern, team) for pattern in allowed.asks)}


def covering(files, cluster):
    """`files` are pairs of a name and a file."""
    return [file for _, file in files if file.everywhere or cluster.account == HUB]


def provider(cluster):
    return (cluster.issuer, "provider", ""), EXISTS


def facts_of(ask, cluster, name):
    kind, subject = ask.split()
    if kind == "irsa":
        return {((cluster.issuer, "trust", name), subject), provider(cluster)}
    if cluster.key:
        return set()
    if kind == "pod-identity":
        return {((cluster.issuer, "association", subject), name)}
    entry = (cluster.issuer, "entry", name)
    return {(entry, EXISTS), (entry, subject)}


@lru_cache(maxsize=10_000)
def grants(cluster, principal, files, orders, day):
    """Each fact that these inputs give a reason for, with its source."""
    if cluster is None:
        return frozenset()
    files = covering(files, cluster)
    found = set(_settings(cluster, files))
    if principal and principal.account == cluster.account:
        revoked = any(each.covers(cluster.account, principal.name) for each in orders.revocations)
        for source, asks in () if revoked else _asks(cluster, principal, files, orders, day):
            found |= {(f, source) for ask in asks for f in facts_of(ask, cluster, principal.name)}
    return frozenset(found)


def _settings(cluster, files):
    if cluster.key:
        documents = (cluster.issuer, "documents", "")
        facts = (provider(cluster), (documents, "discovery"), (documents, cluster.key))
        yield from ((fact, "declared") for fact in facts)
    for file in files:
        if file.providers and selects(file.providers, cluster):
            yield provider(cluster), "setting"
        if cluster.nodes and file.node_policy and selects(file.node_policy, cluster):
            yield ((cluster.account, "node policy", cluster.nodes), EXISTS), cluster.issuer


def _asks(cluster, principal, files, orders, day):
    def applies(request):
        live = request.last_day is None or day <= request.last_day
        return live and selects(request.clusters, cluster)

    # The source leaves out which file, so access must stay when one apply moves its mapping.
    for who, request in (each for file in files for each in file.mappings):
        if names(who, principal) and applies(request):
            yield f"the mapping of {who}", request.asks
    for each in orders.grants:
        if cluster.account in each.accounts and names(each.who, principal):
            yield f"grant {each.id}", each.request.asks if applies(each.request) else ()
    limited = [each for file in files for each in file.for_requests if applies(each[1])]
    if principal.request and applies(principal.request):
        guardrails = [each for file in files for each in file.guardrails if applies(each[1])]
        # No generated tag expires later than LONGEST allows.
        for roles, allowed, *_ in guardrails + limited * (principal.request.last_day is not None):
            yield TAGS, within(roles, allowed, principal, principal.request.asks)
    for each in orders.requests:
        if each.role.id == principal.id and not is_revoked(each, orders.revocations):
            yield f"{REQUEST} {each.id}", allowed_of(each, cluster, files, day)


def is_revoked(made, revocations):
    parties = (made.caller, made.role)
    return any(it.covers(each.account, each.name) for it in revocations for each in parties)


def allowed_of(made, cluster, files, day):
    """The asks that a team's request gets on the cluster. `files` are those that cover it."""
    request, caller, found = made.request, f"role{made.caller.path}{made.caller.name}", set()
    if day <= request.last_day < made.day + LONGEST and selects(request.clusters, cluster):
        for roles, allowed, callers in (each for file in files for each in file.for_requests):
            if selects(allowed.clusters, cluster) and fits(caller, callers, team_of(made.role)):
                # A guardrail allows a namespace, and files and tags ask for pay/api there.
                shared = {SHARED} if "pod-identity pay/api" in allowed.asks else set()
                wider = replace(allowed, asks=allowed.asks | shared)
                found |= within(roles, wider, made.role, request.asks)
    return {ask for ask in found if (cluster.name, ask) not in made.lost}


def is_request(source):
    return source.startswith(REQUEST)


def foreign_settings(cluster, files):
    return [f for f in covering(files, cluster) if f.foreign and selects(f.foreign[0], cluster)]


def removes_foreign(cluster, files):
    return any(each.foreign[1] == "remove" for each in foreign_settings(cluster, files))
