"""An apply is one step, however many files it has."""

from contextlib import suppress
from dataclasses import replace
from itertools import count

import pytest

from eksid.api import Failed, Installation, StalePlan
from eksid.api.connection import connect
from eksid.api.mappings.proposals import propose, store
from eksid.sandbox.aws import AwsError
from eksid_core.model.mappings import MappingsFile
from eksid_core.store.files import Content
from tests.flows.repository.memory import Killed, MemoryTable, files_in, in_memory
from tests.support.fleet import OPEN_GUARDRAIL, mapping

NAMES = [f"team-{number:03}" for number in range(500)]


def proposed(connection, text, names=NAMES):
    stack = connection.stack
    changes = {name: Content(MappingsFile(name), text) for name in names}
    return propose(stack, f"apply {text}", changes, stack.store.files.catalog())


def texts(table):
    """What a reader that has just started finds: how many files, and their texts."""
    files = files_in(table)
    pointers = files.catalog().pointers
    assert files.current().keys() == pointers.keys()
    return len(pointers), set(files.texts([each.revision for each in pointers.values()]).values())


def test_after_each_call_of_an_apply_of_500_files_there_is_all_of_it_or_none(sandbox):
    table = MemoryTable()
    connection = in_memory(table)
    store(connection, proposed(connection, "old"))
    proposal, states = proposed(connection, "new"), []
    table.after_write = lambda: states.append(table.copy())  # what a kill there would leave
    store(connection, proposal)
    connection.stack.store.files.clean_up()

    *before, last = states
    assert len(before) > 1500 // 25
    assert {(*texts(each)[1], each.count("history#")) for each in before} == {("old", 1)}
    assert (texts(last), last.count("history#")) == ((500, {"new"}), 2)


def test_an_apply_that_was_killed_can_be_run_again(sandbox):
    for calls in count(1):
        table = MemoryTable(dies_after=calls)
        with suppress(Killed):
            connection = in_memory(table)
            store(connection, proposed(connection, "new", NAMES[:20]))
            break
        connection = in_memory(table)
        if (again := proposed(connection, "new", NAMES[:20])).changes:
            store(connection, again)
        assert (texts(table), table.count("history#")) == ((20, {"new"}), 20)
    assert calls > 3


@pytest.mark.parametrize(
    ("theirs", "outcome"), [(["other"], (501, {"ours", "theirs"})), (NAMES[-2:], (2, {"theirs"}))]
)
def test_of_two_racing_applies_both_succeed_unless_they_share_a_file(sandbox, theirs, outcome):
    table = MemoryTable()
    first, second = in_memory(table), in_memory(table)
    ours, rival = proposed(first, "ours"), proposed(second, "theirs", theirs)

    def get_in_first():
        table.after_write = lambda: None
        store(second, rival)

    table.after_write = get_in_first
    with suppress(StalePlan):
        store(first, ours)
    assert texts(table) == outcome
    assert table.revisions_written == 500 + len(theirs)  # a second attempt repeats none of them


def test_a_file_that_joins_a_set_meanwhile_stops_its_pruning(sandbox):
    connection = in_memory(MemoryTable())
    pruning = replace(proposed(connection, "ours", ["a"]), pruned_set="repo")
    joining = {"b": Content(MappingsFile("b"), "", "repo")}
    store(connection, propose(connection.stack, "apply b", joining, pruning.catalog))
    with pytest.raises(StalePlan, match="changed b after"):
        store(connection, pruning)


def test_the_second_of_two_racing_definitions_of_a_policy_is_refused(fleet):
    def defining(name, role):
        return fleet.file(name, accessPolicies={"ops": {"clusterRole": role}})

    eksid = Installation()
    waiting = eksid.plan(defining("team-b", "view"))
    agreeing = eksid.plan(defining("team-c", "cluster-admin"))
    eksid.apply(eksid.plan(defining("team-a", "cluster-admin")))
    with pytest.raises(StalePlan, match=r"team-b.yaml:1: .*team-a declares ops differently"):
        eksid.apply(waiting)
    eksid.apply(agreeing)
    assert [each.name for each in eksid.files().files] == ["team-a", "team-c"]


def test_an_apply_killed_just_after_its_head_write_has_its_history_and_is_carried_out(fleet):
    fleet.cluster("prod")
    fleet.role("api")
    fleet.settle()

    def kill(call, proceed):
        reply = proceed()
        if "#head" in str(call.params.get("TransactItems")):
            raise Killed
        return reply

    eksid = Installation()
    plan = eksid.plan(fleet.file(mappings=[mapping("api", access=["view"])]))
    fleet.sandbox.aws.middleware.append(kill)
    with pytest.raises(Killed):
        eksid.apply(plan)
    fleet.sandbox.aws.middleware.remove(kill)
    assert "apply platform" in fleet.run("history").out
    assert [each.what for each in eksid.file_history().applies] == ["apply platform"]
    fleet.settle()
    assert fleet.entries("prod") == {"api": {"View"}}


@pytest.mark.parametrize("change", ["apply", "files delete platform", "rollback"])
def test_a_failure_after_the_head_write_says_that_the_change_is_applied(fleet, change):
    fleet.cluster("prod")
    fleet.role("api")
    fleet.apply(mappings=[mapping("api", access="view")])
    emptied = [fleet.file(mappings=[])] * (change == "apply")

    def no_queue(call, proceed):
        if call.service == "sqs" and ":user/" in call.caller:
            raise AwsError("AccessDenied", "Injected by the test.", 403)
        return proceed()

    fleet.sandbox.aws.middleware.append(no_queue)
    ran = fleet.run(*change.split(), *emptied, "--yes")
    fleet.settle()
    last = fleet.run("files", "history", "--json").json["applies"][0]["id"]
    assert (ran.code, f"is applied, as {last}" in ran.err, fleet.entries("prod")) == (1, True, {})


def test_moving_things_between_files_writes_nothing_even_with_passes_in_the_middle(fleet):
    fleet.cluster("prod")
    fleet.role("ci")
    fleet.role("api", clusters="all", pod_identity="pay/api")
    fleet.role("ops", clusters="all", access="ops@pay")
    things = {
        "mappings": [mapping("ci", access=["view", "ops"])],
        "guardrails": [OPEN_GUARDRAIL | {"access": ["ops"]}],
        "accessPolicies": {"ops": {"clusterRole": "view"}},
    }
    fleet.apply("a", **things)
    assert fleet.entries("prod").keys() == {"ci", "ops"}
    assert fleet.associations("prod") == {"pay/api": "api"}
    fleet.writes()

    fleet.file("a")
    fleet.file("b", **things)
    eksid = Installation()
    plan = eksid.plan(fleet.folder)
    events = plan.connection.stack.store.table.client.meta.events
    events.register("after-call.dynamodb.BatchWriteItem", lambda **_: fleet.sweep())
    eksid.apply(plan)
    fleet.sweep()
    assert (plan.changes, fleet.writes()) == ([], {})
    assert {row["source"] for row in fleet.rows(principal=fleet.arn("ci"))} == {"file/b/ci"}


def test_nothing_is_written_to_a_stack_that_is_older_than_the_cli(fleet):
    plan = Installation().plan(fleet.file())
    del plan.connection.outputs["TableFormat"]
    before = fleet.table()
    with pytest.raises(Failed, match="Upgrade the stack first"):
        Installation().apply(plan)
    assert fleet.table() == before
    assert connect("eksid").stack.store.files.current() == {}


def test_a_new_guardrail_waits_for_doubted_tags_and_other_changes_do_not(fleet):
    fleet.cluster("prod")
    fleet.role("api", clusters="all", access="cluster-admin")
    fleet.settle()
    with fleet.events_lost():
        fleet.tag("api", access="view")
    guardrails = fleet.file(guardrails=[OPEN_GUARDRAIL])
    assert "role/api have just changed" in fleet.run("apply", guardrails, "--yes").err
    elsewhere = fleet.file("other", guardrails=[OPEN_GUARDRAIL | {"roles": ["apps/*"]}])
    assert fleet.run("apply", elsewhere, "--yes").code == 0
    fleet.settle()
    assert fleet.entries("prod") == {}
    fleet.apply(guardrails=[OPEN_GUARDRAIL])
    assert fleet.entries("prod") == {"api": {"View"}}
