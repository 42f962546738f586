"""Whatever a release stored, queued, printed or offered still works with today's code."""

import json
import re
import zlib
from collections import defaultdict
from datetime import UTC, datetime

import jsonschema
import pytest
import yaml

from eksid.api import Installation as Eksid
from eksid.sandbox import REGION
from tests.releases import interfaces, internals
from tests.releases.comparing import losses, lost_fields, without
from tests.releases.installation import (
    HERE,
    Release,
    body_of,
    digests_in,
    is_write,
    put,
    restored,
    scan,
    type_of,
)
from tests.support.fleet import arn

# Sentences for people, which may be reworded.
PROSE = {"reason", "detail"}
# These print what is stored, so their values must stay as well as their fields.
SAME_VALUES = {"status", "history", "files", "rbac", "approve", "wait"}
SAME_VALUES_WITH = {"--list": ("grant", "revoke"), "--at": ("who",)}

RELEASES = [Release(folder) for folder in sorted(HERE.glob("[0-9]*"))]
# Those with revocations, temporary grants, sets, a frozen cluster and every kind of hold.
SINCE_0_2 = [each for each in RELEASES if each.folder.name != "0.1.0"]

# What approving does, by the held row's cluster and kind.
APPROVED = {
    ("ops", "access"): lambda hub: "admin" not in hub.entries("ops"),
    ("bulk", "pod-identity"): lambda hub: hub.associations("bulk") == {},
    ("edge", "oidc-provider"): lambda hub: hub.issuer("edge") not in hub.providers(),
    ("edge", "node"): lambda hub: "edge-nodes" not in hub.entries("edge"),
    ("dev", "access"): lambda hub: hub.entries("dev").get("phoenix") == {"View"},
    ("strict", "entry"): lambda hub: hub.entries("strict").keys() == {"break-glass"},
}
ON_CALL = "aws-reserved/sso.amazonaws.com/AWSReservedSSO_OnCall_0123456789abcdef"


def version_of(release):
    return release.folder.name


since_0_2 = pytest.mark.parametrize("release", SINCE_0_2, ids=version_of)


@pytest.fixture(params=RELEASES, ids=version_of)
def release(request):
    return request.param


@pytest.fixture
def updated(fleet, release):
    with restored(fleet, release) as installation:
        yield installation


def stored(sandbox, item_type):
    return [item for item in scan(sandbox) if type_of(item) == item_type]


def send(sandbox, *messages):
    for each in messages:
        sandbox.client("sqs").send_message(
            QueueUrl=sandbox.outputs["QueueUrl"], MessageBody=json.dumps(each)
        )
    sandbox.settle()


def sweep_both_ways(hub):
    hub.sweep()
    hub.sweep(deep=True)


def writes(sandbox):
    return [action for action in sandbox.calls() if is_write(action)]


def holds_in(rows):
    return {(row["cluster"], row["kind"], row["hold"]) for row in rows if row["state"] == "held"}


# The table now remembers every principal that has asked, and has one pin for each, whatever
# number of files name it. The tests of holds show that neither change loses one.
# A trust write's `without` counted for five minutes. The share itself now says that it is leaving.
SUPERSEDED = {"asked_for_admin", "pins", "without"}


def test_each_principal_keeps_the_pin_that_could_hold_it(release):
    items = [item for item in release.items() if type_of(item) == "principal"]
    pinned = [item for item in items if (body_of(item)["principal"] or {}).get("pins")]
    assert pinned
    for item in pinned:
        old, new = body_of(item)["principal"], internals.reread_item("principal", item)["principal"]
        outdated = set(old["pins"].values()) - {(old["identity"] or {}).get("id")}
        assert set(new["pins"].values()) == (outdated or set(old["pins"].values()))


def test_every_stored_item_is_read_whole(release):
    recorded = release.items() + release.items("passing.jsonl")
    items, chunks = [("digest", item) for item in digests_in(recorded)], defaultdict(list)
    for item in recorded:
        if type_of(item) == "revision":
            chunks[item["pk"]["S"], item["sk"]["S"].partition("#")[0]].append(item)
        elif type_of(item) != "lease":
            items.append((type_of(item), item))
    for (_, part), pieces in chunks.items():
        text = zlib.decompress(b"".join(each["body"]["B"] for each in pieces)).decode()
        if part != "text":
            item_type = {"model": "revision", "apply": "apply"}[part]
            items.append((item_type, pieces[0] | {"body": {"S": text}}))
    assert [
        loss
        for item_type, item in items
        for loss in losses(
            without(body_of(item), SUPERSEDED),
            internals.reread_item(item_type, item),
            item_type,
        )
    ] == []


def test_every_queued_message_is_read_whole(release):
    messages = [each for each in release.read("queue.jsonl") if each["job"] != "file"]
    reread = [internals.reread_message(json.dumps(each)) for each in messages]
    assert [loss for pair in zip(messages, reread, strict=True) for loss in losses(*pair)] == []


def test_sweeps_finish_the_releases_work_and_change_nothing(updated):
    hub, sandbox = updated.hub, updated.hub.sandbox
    grants, objects = hub.rows(), json.dumps(updated.kubernetes)
    history = stored(sandbox, "history")

    hub.sweep(deep=True)
    assert stored(sandbox, "work") == stored(sandbox, "cursor") == []
    assert f"{REGION}#old" not in [item["sk"]["S"] for item in stored(sandbox, "cluster")]
    hub.sweep()  # the first only listed IAM from the cursor on

    calls = sandbox.calls()
    assert calls["eks:DescribeAccessEntry"]
    assert [action for action in calls if is_write(action)] == []
    assert json.dumps(updated.kubernetes) == objects
    # The first pass notes what is ending, and gives what invalid tags keep its time.
    lasting = [without(row, {"expires"}) if row["state"] == "invalid" else row for row in grants]
    assert losses(without(lasting, PROSE | {"code", "ending_since"}), hub.rows()) == []
    assert hub.rows(code="unknown") == []  # 0.1.0 stored no codes, and a sweep fills them in
    # 0.1.0 kept no record of others' access, so the first sweep writes one.
    added = [body_of(item) for item in stored(sandbox, "history") if item not in history]
    expected = set() if updated.release in SINCE_0_2 else {"foreign"}
    assert {entry["action"] for entry in added} == expected
    assert hub.errors() == []


def test_a_routine_sweep_and_then_a_deep_one_write_nothing(updated):
    hub = updated.hub
    sweep_both_ways(hub)
    assert (writes(hub.sandbox), hub.errors()) == ([], [])


@pytest.mark.parametrize("swept", [False, True], ids=["at once", "after sweeps"])
def test_every_open_hold_keeps_its_id_and_approving_it_lets_only_that_go(updated, swept):
    hub, holds = updated.hub, holds_in(updated.release.output("status")["grants"])
    assert len(holds) == (len(APPROVED) if updated.release in SINCE_0_2 else 1)
    if swept:
        sweep_both_ways(hub)
    for cluster, kind, hold in sorted(holds):
        assert holds_in(hub.rows()) == holds
        assert not APPROVED[cluster, kind](hub), hold
        assert updated.run(["approve", hold]).code == 0, hold
        assert APPROVED[cluster, kind](hub), hold
        holds.remove((cluster, kind, hold))
    assert (holds_in(hub.rows()), hub.errors()) == (set(), [])


@since_0_2
def test_revocations_stay_in_force_until_they_are_lifted(updated):
    hub = updated.hub
    hub.tag("leaked", clusters="dev prod")
    hub.eks().create_access_entry(clusterName="prod", principalArn=arn("leaver", "user"))
    sweep_both_ways(hub)
    for cluster in ("dev", "prod", "iced"):
        assert hub.entries(cluster).keys() & {"leaked", "leaver"} == set()
        assert "pay/leaked" not in hub.associations(cluster)
    assert hub.entries("dev")["cleared"] == {"View"}  # the release had reinstated it
    listed = hub.run("revoke", "--list", "--json").json
    assert losses(updated.release.output("revoke --list"), listed) == []

    assert updated.run(["reinstate", "leaked", "--yes"]).code == 0
    assert hub.entries("dev")["leaked"] == {"View", "Edit@pay"}
    assert hub.associations("prod")["pay/leaked"] == "leaked"


@since_0_2
def test_temporary_grants_stay_in_force_and_end_on_time(updated):
    hub, recorded = updated.hub, updated.release.output("grant --list")
    ends = sorted(datetime.fromisoformat(each["expires"]) for each in recorded["grants"])

    def access_at(time):
        updated.clock.move_to(time)
        hub.sandbox.fire("ExpirySweep")
        hub.settle()
        entries = hub.entries("dev")
        return entries.get("responder"), entries[ON_CALL]

    sweep_both_ways(hub)
    assert losses(recorded, hub.run("grant", "--list", "--json").json) == []
    assert hub.entries("dev")["visitor"] == {"View"}  # the release had ended its grant
    assert access_at(ends[0].timestamp() - 1) == ({"View", "Edit@pay"}, {"View", "Edit@pay"})
    assert access_at(ends[-1].timestamp() + 1) == (None, {"View"})
    assert hub.run("grant", "--list", "--json").json["grants"] == []


@since_0_2
def test_invalid_tags_a_bare_name_and_a_freeze_keep_their_access(updated):
    hub = updated.hub
    sweep_both_ways(hub)
    entries = hub.entries("dev")
    assert entries["typo"] == entries["teams/data/analyst"] == {"View"}
    assert hub.entries("iced") == {"skater": {"View"}}

    hub.retag("iced", **{"eksid/ignore": "false"})
    hub.settle()
    assert hub.entries("iced") == {}


@since_0_2
def test_the_releases_apply_can_be_rolled_back_and_its_set_pruned(updated):
    hub = updated.hub
    assert updated.run(["rollback", "--yes"]).code == 0  # the last apply pruned `edge`
    assert {row["state"] for row in hub.rows(cluster="edge")} == {"active"}

    assert updated.run(["apply", "edge.yaml", "--set", "teams", "--prune", "--yes"]).code == 0
    assert "teams/data/analyst" not in hub.entries("dev")
    assert hub.rows(cluster="strict", state="held") == []
    assert "ci" in hub.entries("prod")  # its file is in no set


def test_a_time_before_the_update_still_shows_what_was_revoked_after_it(updated):
    hub, before = updated.hub, datetime.now(UTC)
    live = {(w.cluster, w.principal, w.subject) for w in Eksid().who().access if w.grants}
    updated.clock.shift(180)
    hub.untag("api", "pod_identity")
    hub.settle()

    past = Eksid().who_at(before)
    assert "pay/api" not in hub.associations("prod")
    assert {(w.cluster, w.principal, w.subject) for w in past.access if w.grants} == live
    assert past.failures == []


def test_what_the_release_granted_is_still_revoked(updated):
    hub, sandbox = updated.hub, updated.hub.sandbox
    # During an update, one of the release's workers may still be at work.
    put(sandbox, [each for each in updated.release.items("passing.jsonl") if "holder" in each])
    hub.untag("api", "pod_identity")
    sandbox.run_ready()
    assert "pay/api" in hub.associations("prod")
    updated.clock.shift(180)  # it dies, its lease ends, and its message comes back
    send(sandbox, updated.release.read("queue.jsonl")[0])
    assert hub.associations("prod") == {"bi/reports": "reports"}
    assert trusted(hub, "api") == [{"Service": "ec2.amazonaws.com"}]

    assert updated.run(["files", "delete", "platform", "--yes"]).code == 0
    assert hub.associations("prod") == {}
    assert hub.entries("prod").keys() & {"ci", "karpenter", "apps/api"} == {"apps/api"}
    assert trusted(hub, "backups") == [{"Service": "ec2.amazonaws.com"}]
    assert hub.iam.list_attached_role_policies(RoleName="workers")["AttachedPolicies"] == []
    held = {hub.issuer("edge")} if updated.release in SINCE_0_2 else set()
    assert (hub.providers(), updated.kubernetes) == (held, {})
    assert not sandbox.client("s3").list_objects_v2(Bucket=sandbox.outputs["IssuerBucket"])[
        "KeyCount"
    ]
    assert "manual" in hub.entries("dev")  # it was released, so it is not eksid's


def test_each_queued_message_is_carried_out(updated):
    hub, member, sandbox = updated.hub, updated.member, updated.hub.sandbox
    with hub.events_lost():
        hub.eks().delete_access_entry(clusterName="prod", principalArn=arn("ci"))
        hub.tag("typo", access="edit@pay")
        member.role("late")
        member.untag("web", "access")
    effects = {
        "cluster": lambda: "ci" in hub.entries("prod"),
        "principal": lambda: hub.entries("dev")["typo"] == {"Edit@pay"},
        "expire": lambda: "visitor" not in hub.entries("dev"),
        "apply": lambda: "late" in member.entries("shop"),
        "sweep": lambda: "web" not in member.entries("shop"),
    }

    messages = updated.release.read("queue.jsonl")
    if updated.release not in SINCE_0_2:
        del effects["apply"]
        messages = [each for each in messages if each["job"] != "file"]
    for job, is_done in effects.items():
        first = next(each for each in messages if each["job"] == job)
        messages.remove(first)
        if job == "expire":
            updated.clock.shift(4 * 3600)
        assert not is_done(), job
        send(sandbox, first)
        assert is_done(), job
    send(sandbox, *messages)
    assert hub.errors() == []


def test_a_job_that_is_no_longer_known_is_dropped_and_a_sweep_does_its_work(updated):
    hub, member, sandbox = updated.hub, updated.member, updated.hub.sandbox
    hub.sweep()
    with hub.events_lost():
        member.role("late")
    old = next(m for m in updated.release.read("queue.jsonl") if m["job"] in ("file", "apply"))
    send(sandbox, old | {"job": "file"})
    assert (hub.metric("MalformedEvents"), sandbox.dead_letters()) == ([1], [])
    sandbox.logs.clear()
    hub.sweep()
    assert "late" in member.entries("shop")


def test_commands_and_events_keep_their_fields_and_the_hold_can_be_approved(updated):
    assert "admin" in updated.hub.entries("ops")
    lost = []
    for old in updated.release.read("commands.jsonl"):
        arguments, ran = old["arguments"], updated.run(old["arguments"])
        assert ran.out, (arguments, ran.err)
        found = lost_fields(old["output"], ran.json) + losses(old["code"], ran.code, "exit code")
        if prints_what_is_stored(arguments):
            # The `unknown` of `who --at` says when the sandbox's stack was installed.
            found += losses(without(old["output"], PROSE | {"unknown"}), ran.json)
        lost += [f"eksid {' '.join(arguments)}: {each}" for each in found]
    assert lost == []
    assert "admin" not in updated.hub.entries("ops")

    old, new = updated.release.read("events.jsonl"), updated.hub.sandbox.published
    assert lost_fields(old, new) == []
    # A rollback's cause names the apply before it, which has a new id in each run.
    old, new = json.loads(re.sub(r"rollback [0-9a-f]{32}", "rollback ID", json.dumps([old, new])))
    for detail in (event["detail"] for event in old):
        if (detail.get("source", "")[:6], detail.get("code")) == ("grant/", "not-asked"):
            detail["code"] = "grant-ended"  # the true cause, since 0.3.0
    assert losses(without(old, {"id", "eventId", "reason"}), new) == []


def test_the_releases_spoke_works_with_todays_hub(updated):
    hub, member = updated.hub, updated.member
    member.cluster("new", env="new")
    member.role("batch", clusters="new", pod_identity="pay/batch", access="edit@pay")
    hub.settle()
    assert member.associations("new") == {"pay/web": "web", "pay/batch": "batch"}
    assert member.entries("new") == {"web": {"View"}, "batch": {"Edit@pay"}}

    member.untag("web", "clusters", "pod_identity", "access")
    hub.settle()
    assert (member.associations("shop"), member.entries("shop")) == ({}, {})

    with hub.events_lost():
        member.tag("batch", clusters="shop")
    hub.sweep(deep=True)
    assert (member.associations("new"), member.entries("new")) == ({}, {})
    assert member.associations("shop") == {"pay/batch": "batch"}
    assert (hub.errors(), hub.sandbox.dead_letters()) == ([], [])


def test_commands_flags_templates_file_fields_and_python_names_are_all_still_there(
    release, sandbox
):
    recorded = release.read("interfaces.json")
    del recorded["python"]["handlers"]  # only the functions in the same release import them
    lost = losses(recorded, interfaces.describe(sandbox, recorded))
    # Requiring nothing any more breaks nobody.
    assert [
        each for each in lost if not re.search(r"\.required was .*, and is '\[\]'$", each)
    ] == []


def test_the_releases_files_fit_todays_schema(release):
    schema = json.loads((interfaces.ROOT / "docs/eksid.schema.json").read_text())
    files = [yaml.safe_load(path.read_text()) for path in (release.folder / "files").iterdir()]
    validator = jsonschema.Draft202012Validator(schema)
    assert files
    assert [error.message for each in files for error in validator.iter_errors(each)] == []


def prints_what_is_stored(arguments):
    if any(arguments[0] in SAME_VALUES_WITH.get(each, ()) for each in arguments):
        return True
    return arguments[0] in SAME_VALUES and "--yes" not in arguments


def trusted(fleet, role):
    policy = fleet.iam.get_role(RoleName=role)["Role"]["AssumeRolePolicyDocument"]
    return [statement["Principal"] for statement in policy["Statement"]]
