"""An account in memory, for testing decisions. Its methods are named like those of `Fleet`.

It runs the pure stages of a pass. It has no events, drivers or permissions, and writes nothing
into a role's trust policy. Those need the sandbox.
"""

from dataclasses import replace
from datetime import UTC, datetime, timedelta

from eksid.api.mappings.reader import read_mappings_file
from eksid.sandbox import ACCOUNT, REGION
from eksid_core.kinds import RULES
from eksid_core.model.asks import ADMIN
from eksid_core.model.causes import Cause
from eksid_core.model.clusters import Cluster, ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.mappings import AppliedFiles, Overrides
from eksid_core.model.principals import Identity, permission_set_of, principal_key
from eksid_core.model.reasons import Reason
from eksid_core.model.requests import AccessRequest, request_id
from eksid_core.model.revocations import parse_target
from eksid_core.model.selectors import parse_selector
from eksid_core.model.settings import Settings
from eksid_core.planning.foreign import removal_start
from eksid_core.planning.history import HistoryEntry, history_of, with_causes
from eksid_core.planning.outcome import after_steps
from eksid_core.planning.principals import Reading, claimants, observed
from eksid_core.planning.questions import Answers
from eksid_core.planning.resources import Live
from eksid_core.planning.results import Failure, Result
from eksid_core.planning.stages import (
    Inputs,
    Observation,
    Sighting,
    decide_with,
    make_plan,
    to_describe,
    with_unclaimed,
)
from eksid_core.planning.work import Scope, Work
from eksid_core.planning.world import Unreadable, World
from eksid_core.store.requests import StoredRequests
from tests.support.fleet import OPEN_GUARDRAIL, eksid_tags, trusting, write_file

INSTALLATION = "0123456789ab"
MOST_PASSES = 6
THROTTLED = Failure("pending", Reason("waiting", "Rate exceeded."))


class MemoryFleet:
    """Methods that change something do not settle, unless they say so."""

    def __init__(self, folder):
        self.folder = folder
        self.now = datetime.now(UTC)
        self.settings = Settings("aws", ACCOUNT, REGION, (REGION,))
        # What AWS has. `live` is by cluster name and then by resource key, and so is `records`.
        self.iam, self.clusters, self.live = {}, {}, {}
        self.dependents = []  # what relies on a resource that is going; or, as text, AWS's error
        self.throttled = False  # whether AWS puts every write off
        # What the table has.
        self.files, self.principals, self.records = {}, {}, {}
        self.approvals, self.history = set(), []
        self.unreadable = Unreadable()
        self.complete = True  # whether IAM answers all that a pass asks
        self.steps, self.overrides = [], Overrides()
        self.requests = {}  # by source, with those that are over

    # ---- What users do ----

    def configure(self, **settings):
        self.settings = replace(self.settings, **settings)

    def apply(self, name="platform", **fields):
        """Applies a file, and settles."""
        self.files[name], _ = read_mappings_file(write_file(self.folder, name, **fields))
        self.settle(f"apply {name}")

    def allow_everything(self):
        self.apply("guardrails", guardrails=[OPEN_GUARDRAIL])

    def approve(self):
        """Approves the only hold, and settles."""
        self.approvals.add(self.hold())
        self.settle()

    def revoke(self, *principals, foreign=False):
        """Puts these revocations in force, and no others. Settles."""
        orders = (replace(parse_target(p), reason="Leaked", foreign=foreign) for p in principals)
        self.overrides = Overrides(tuple(orders))
        self.settle("revoke")

    def request(self, caller, role, *asks, clusters="all", minutes=60, **fields):
        """Stores a request between two roles, whatever the guardrails say. Settles."""
        caller, role = (self.iam[principal_key("role", name)].identity for name in (caller, role))
        selector, end = parse_selector(clusters), self.now + timedelta(minutes=minutes)
        id = request_id(caller, role, selector, asks)
        made = AccessRequest(id, caller, role, selector, asks, self.now, end, "PR", Cause("grant"))
        self.requests[made.source] = replace(made, **fields)
        self.settle("grant")
        return made.source

    def role(self, name, trust=None, **tags):
        arn = self._create("role", name, trust=trust or trusting())
        self.tag(name.rpartition("/")[2], **tags)
        return arn

    def user(self, name, *groups):
        arn = self._create("user", name)
        self.set_groups(name, *groups)
        return arn

    def _create(self, kind, name, **fields):
        self.now += timedelta(seconds=1)
        arn = f"arn:{self.settings.partition}:iam::{ACCOUNT}:{kind}/{name}"
        identity = Identity(arn, f"ID{self.now:%H%M%S}", self.now)
        member_of = tuple(filter(None, [permission_set_of(arn)]))
        key = principal_key(kind, name.rpartition("/")[2])
        self.iam[key] = Reading(identity, member_of=member_of, **fields)
        return arn

    def edit_role(self, name, **fields):
        key = principal_key("role", name)
        self.iam[key] = replace(self.iam[key], **fields)

    def delete_role(self, name):
        del self.iam[principal_key("role", name)]

    def tag(self, role, **tags):
        added = {tag["Key"]: tag["Value"] for tag in eksid_tags(tags)}
        tags = self.iam[principal_key("role", role)].tags | added
        self.edit_role(role, tags={key: value for key, value in tags.items() if value is not None})

    def untag(self, role, *names):
        self.tag(role, **dict.fromkeys(names))

    def set_groups(self, user, *groups):
        key, member_of = principal_key("user", user), (principal_key("group", g) for g in groups)
        self.iam[key] = replace(self.iam[key], member_of=tuple(member_of))

    def cluster(self, name, **tags):
        region = self.settings.region
        arn = f"arn:{self.settings.partition}:eks:{region}:{ACCOUNT}:cluster/{name}"
        id, issuer = ClusterId(ACCOUNT, region, name), f"https://oidc.eks.example/id/{name}"
        self.clusters[name] = Cluster(id, arn, self.now, tags=tags, issuer=issuer)
        self.live[name], self.records[name] = {}, {}

    def edit_cluster(self, name, **fields):
        self.clusters[name] = replace(self.clusters[name], **fields)

    def retag(self, cluster, **tags):
        self.edit_cluster(cluster, tags=self.clusters[cluster].tags | tags)

    def retag_seen(self, cluster, traits):
        """Gives the cluster these traits and no others, as the stack's read would. Settles."""
        self.clusters[cluster] = self.clusters[cluster].after_retag(traits, self.now)
        self.settle("retag")

    def by_hand(self, cluster, kind, name, spec, **more):
        """Makes a resource that is someone else's."""
        self.live[cluster][ResourceKey.of(kind, name)] = Live(spec, created=self.now, **more)

    def in_minutes(self, minutes):
        return (self.now + timedelta(minutes=minutes)).isoformat(timespec="seconds")

    # ---- What the stack does ----

    def settle(self, cause="sweep"):
        """Reads every principal, and passes over each whole cluster until nothing changes."""
        applied = self._applied()
        node_roles = {arn for each in self.clusters.values() for arn in each.node_roles.values()}
        read = {key: replace(reading, time=self.now) for key, reading in self.iam.items()}
        seen = {
            key: observed(key, self.principals.get(key), read.get(key), applied, node_roles)
            for key in {*self.iam, *self.principals, *applied.named}
            if not key.startswith("arn:")
        }
        self.principals = {key: principal for key, principal in seen.items() if principal}
        work = Work(Cause(cause), whole=True)
        for cluster in self.clusters:
            assert not all(self._pass(cluster, work) for _ in range(MOST_PASSES)), "It never ends."

    def minutes_pass(self, minutes):
        """As the expiry sweep does, passes once over the resources that are then due."""
        self.now += timedelta(minutes=minutes)
        for cluster, records in self.records.items():
            due = tuple(key for key, each in records.items() if each.due and each.due <= self.now)
            self._pass(cluster, Work(Cause("expiry"), keys=due))

    def _applied(self):
        files = tuple(self.files[name] for name in sorted(self.files))
        stored = StoredRequests(self.now, self.requests)
        overrides = replace(self.overrides, ended=self.overrides.ended | stored.over(self.now))
        applied = AppliedFiles(ACCOUNT, files, overrides, requests=stored.in_force(self.now))
        return applied.with_clusters(cluster.id for cluster in self.clusters.values())

    def _pass(self, name, work):
        """Returns whether it changed anything."""
        self.now += timedelta(seconds=1)
        applied, records, live = self._applied(), self.records[name], self.live[name]
        before, steps = dict(records), len(self.steps)
        cluster, principals = self.clusters[name], self.principals
        world = World(
            RULES,
            self.settings,
            INSTALLATION,
            applied,
            cluster,
            principals,
            self.approvals,
            self.now,
            self.unreadable,
        )
        stored = {key: each for key, each in records.items() if work.covers(key)}
        asking = claimants(stored, stored.values(), applied)
        asking |= {*principals, *applied.mappings} if work.whole else set()
        inputs = Inputs(world, Scope((work,)), stored, asking, self.complete)
        decision = decide_with(inputs, Answers())
        decision = decide_with(inputs, self._answers(live, decision.questions))
        due = to_describe(decision, {kind.name: None for kind in RULES})
        if work.whole:
            seen = {each.key for each in due} | {key for key in stored if stored[key].seen}
            listed = {key for key in live if RULES.of(key).gives_access}
            decision, unclaimed = with_unclaimed(decision, listed - seen)
            due += unclaimed
            self.edit_cluster(name, removing_foreign_since=removal_start(world))
        sightings = {each.key: Sighting(live.get(each.key)) for each in due}

        base = HistoryEntry(self.now, "changed", work.cause, ACCOUNT, cluster.id.region, name)
        for planned in make_plan(Observation(decision, sightings)).changes:
            change, old = planned.change, records.pop(planned.change.key, None)
            new, done = planned.record_predicted(world), change.steps if planned.applies else ()
            if done and self.throttled:
                result, done = Result(change.live, failure=THROTTLED, certain=False), ()
                new = after_steps(change, planned.record_before(world), result, world)
            new = with_causes(old, new, work.cause)
            self.steps += done
            self.history += history_of(base, old, new, world, [step.text for step in done])
            if not new.empty:
                records[change.key] = new
            if done and change.want:
                live[change.key] = new.seen
            elif done:
                del live[change.key]
        return records != before or len(self.steps) > steps

    def _answers(self, live, questions):
        admins = {
            key
            for key, each in live.items()
            if key.kind == "entry" and each.spec.policies.get(ADMIN.policy) == ()
        }
        return Answers(
            another_admin=bool(admins - (questions.admin_besides or set())),
            dependents=dict.fromkeys(questions.dependents_of, self.dependents),
        )

    # ---- What is there ----

    def specs(self, cluster, kind):
        return {key.name: each.spec for key, each in self.live[cluster].items() if key.kind == kind}

    def associations(self, cluster):
        """Role names, with their paths, by service account."""
        specs = self.specs(cluster, "association")
        return {name: spec.role_arn.partition("/")[2] for name, spec in specs.items()}

    def entries(self, cluster):
        """Like {"api": {"Edit@payments", "View", "group:deployer"}}."""
        found = {}
        for principal, entry in self.specs(cluster, "entry").items():
            has = found[principal.partition("/")[2]] = {f"group:{g}" for g in entry.groups}
            for policy, namespaces in entry.policies.items():
                name = policy.removeprefix("AmazonEKS").removesuffix("Policy")
                has |= {f"{name}@{namespace}" for namespace in namespaces} or {name}
        return found

    def grants(self, cluster=None, kind=None, subject=None, **only):
        return [
            grant
            for name, records in self.records.items()
            for key in sorted(records)
            for grant in records[key].grants
            if cluster in (None, name)
            and kind in (None, grant.ask.kind)
            and subject in (None, grant.ask.subject)
            and all(getattr(grant, name) == value for name, value in only.items())
        ]

    def grant(self, **only):
        (grant,) = self.grants(**only)
        return grant

    def verdicts(self, **only):
        """Like {("active", ""), ("held", "last-admin")}: each state, with its reason's code."""
        return {(grant.state, grant.reason.code) for grant in self.grants(**only)}

    def hold(self):
        (id,) = {grant.hold for grant in self.grants(state="held")}
        return id

    def writes(self):
        """The action of each step since this was last asked."""
        steps, self.steps = self.steps, []
        return [step.action for step in steps]
