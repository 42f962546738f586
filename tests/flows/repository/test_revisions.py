"""Rollback, the cleaning up of revisions, and the repair of damaged ones."""

import pytest

from eksid.api import Installation, InvalidInput
from eksid.api.mappings.files import past_applies
from eksid.api.mappings.proposals import propose, store, to_roll_back
from eksid.sandbox import ACCOUNT
from eksid_core.model.mappings import MappingsFile
from eksid_core.model.text import Invalid
from eksid_core.store.files import APPLIES_KEPT, HEAD, Content
from tests.flows.repository.memory import Killed, MemoryTable, files_in, in_memory
from tests.releases.installation import HERE, Release, restored, type_of
from tests.support.fleet import OPEN_GUARDRAIL, mapping

RELEASE = Release(HERE / "0.1.0")
FILES, REVISIONS = f"input#files#{ACCOUNT}#global", f"revisions#{ACCOUNT}#global#"
A_DAY = 24 * 60 + 1


def change(connection, **texts):
    stack = connection.stack
    changes = {name: text and Content(MappingsFile(name), text) for name, text in texts.items()}
    id = store(connection, propose(stack, "apply", changes, stack.store.files.catalog())).event_id
    stack.store.files.clean_up()
    return id


def kept_texts(table):
    ids = [pk.removeprefix(REVISIONS) for pk, of in table.partitions.items() if "text#00000" in of]
    return set(files_in(table).texts(ids).values())


def released_table():
    table = MemoryTable()
    table.write(item for item in RELEASE.items() if type_of(item) in ("file", "revision"))
    return table


def test_revisions_go_once_no_rollback_reaches_them_and_never_before(sandbox, minutes_pass):
    table = MemoryTable()
    connection = in_memory(table)
    change(connection, lone="in force")
    first = change(connection, a="first", gone="deleted")
    change(connection, a="second", gone=None)
    table.dies_after = table.writes + 2
    with pytest.raises(Killed):
        change(connection, a="killed")
    ids = [change(connection, a=str(number)) for number in range(APPLIES_KEPT)]
    reachable = {"in force", "second", *map(str, range(APPLIES_KEPT))}
    assert kept_texts(table) == reachable | {"first", "deleted", "killed"}  # each may be in use

    minutes_pass(A_DAY)
    connection.stack.store.files.clean_up()
    assert kept_texts(table) == reachable
    assert table.count(f"{REVISIONS}index") == len(reachable)
    assert [to_roll_back(connection.stack, id).changes["a"].text for id in ids] == [
        "second",
        *map(str, range(APPLIES_KEPT - 1)),
    ]
    with pytest.raises(Invalid, match=f"lists the last {APPLIES_KEPT}"):
        to_roll_back(connection.stack, first)


def test_a_damaged_earlier_apply_hides_no_other_and_stops_the_cleaning(sandbox, minutes_pass):
    table = MemoryTable()
    connection = in_memory(table)
    ids = [change(connection, a=text) for text in "123"]
    del table.partitions[REVISIONS + ids[1]]["apply#00000"]
    minutes_pass(A_DAY)
    change(connection, a="4")
    past = past_applies(connection.stack, None)
    assert [ids[1] in gap for gap in past.failures] == [True]
    shown = [each.what for each in past.applies]
    assert (shown, kept_texts(table)) == (["apply", "apply", "(unreadable)", "apply"], {*"1234"})


def test_a_rollback_without_an_id_passes_over_the_selftest(sandbox):
    connection = in_memory(MemoryTable())
    stack, id = connection.stack, change(connection, a="bad")
    for content in (Content(MappingsFile("test"), ""), None):
        proposal = propose(stack, "selftest", {"test": content}, stack.store.files.catalog())
        store(connection, proposal, "selftest")
    assert to_roll_back(stack, None).what == f"rollback {id}"


def test_the_releases_revisions_are_kept_in_force_and_cleaned_up_later(sandbox, minutes_pass):
    table = released_table()
    connection, before = in_memory(table), files_in(table).current()
    texts = kept_texts(table)
    revision = files_in(table).catalog().pointers["platform"].revision
    (replaced,) = files_in(table).texts([revision]).values()
    for number in range(APPLIES_KEPT + 1):
        change(connection, platform=str(number))
        assert (replaced in kept_texts(table)) == (number < APPLIES_KEPT)
        minutes_pass(A_DAY)
    assert texts - kept_texts(table) == {replaced}
    assert files_in(table).current() == before | {"platform": MappingsFile("platform")}


def test_the_released_cli_meets_a_format_that_it_refuses(sandbox):
    """It starts each command on files by reading this whole partition."""
    table = released_table()
    (released,) = {item["format"]["N"] for item in table.query(FILES)}
    change(in_memory(table), new="text")
    (head,) = table.query(FILES)
    assert int(head["format"]["N"]) > int(released)


def test_a_reader_that_the_first_apply_overtakes_misses_no_file(sandbox):
    table = released_table()
    connection, names, query = in_memory(table), files_in(table).current().keys(), table.query

    def overtaken(*arguments):
        table.query = query
        items = query(*arguments)
        yield next(items)
        change(connection, new="text")
        yield from items

    table.query = overtaken
    assert files_in(table).current().keys() == names | {"new"}


def test_a_file_of_the_release_can_be_rolled_back_to(fleet):
    with restored(fleet, RELEASE):
        eksid = Installation()
        text, access = eksid.file("guardrails").text, fleet.associations("prod")
        with pytest.raises(InvalidInput, match="no apply to roll back"):
            eksid.plan_rollback()
        fleet.apply("guardrails")
        assert fleet.associations("prod") != access
        eksid.apply(eksid.plan_rollback())
        fleet.settle()
        assert (eksid.file("guardrails").text, fleet.associations("prod")) == (text, access)


def remove_chunk(fleet, name, part="model"):
    (revision,) = [each.revision for each in Installation().files().files if each.name == name]
    fleet.sandbox.client("dynamodb").delete_item(
        TableName=fleet.sandbox.outputs["TableName"],
        Key={"pk": {"S": REVISIONS + revision}, "sk": {"S": f"{part}#00000"}},
    )


@pytest.mark.parametrize("part", ["model", "text"])
def test_applying_a_file_again_replaces_its_missing_chunk(fleet, part):
    path = fleet.file(guardrails=[OPEN_GUARDRAIL])
    fleet.run("apply", path, "--yes")
    remove_chunk(fleet, "platform", part)
    assert fleet.run("apply", path, "--yes", "--json").json["applied"]
    assert (fleet.run("files", "show", "platform").out, fleet.run("plan").code) == (
        path.read_text(),
        0,
    )
    assert "cannot be rolled back" in fleet.run("rollback", "--yes").err


def test_two_damaged_files_are_repaired_one_at_a_time(fleet):
    fleet.cluster("prod")
    fleet.role("a"), fleet.role("b"), fleet.role("tagged", clusters="all", access="view")
    a, _ = (fleet.file(name, mappings=[mapping(name, access=["view"])]) for name in "ab")
    fleet.file("guardrails", guardrails=[OPEN_GUARDRAIL])
    fleet.run("apply", fleet.folder, "--yes")
    fleet.settle()
    remove_chunk(fleet, "a")
    remove_chunk(fleet, "b")
    with fleet.events_lost():
        fleet.tag("tagged", access="edit@pay")

    unrelated = fleet.run("apply", fleet.file("c"), "--yes")
    assert (unrelated.code, "is damaged" in unrelated.err) == (1, True)
    deleted = fleet.run("files", "delete", "b", "--yes", "--json")
    assert "leaves out a, also damaged" in deleted.json["warnings"][-1]
    assert fleet.run("apply", a, "--yes").code == 0
    fleet.settle()
    assert fleet.entries("prod") == {"a": {"View"}, "tagged": {"Edit@pay"}}


def test_repair_replaces_only_a_list_that_is_lost_and_says_what_that_costs(fleet):
    path = fleet.file()
    fleet.run("apply", path, fleet.file("other"), "--yes")
    assert fleet.run("apply", path, "--repair", "--yes").code == 2
    damage = {"body": {"S": "{"}}
    fleet.restore([item | damage if item["sk"]["S"] == HEAD else item for item in fleet.table()])
    assert "--repair" in fleet.run("files").err
    (warning,) = fleet.run("apply", path, "--repair", "--yes", "--json").json["warnings"]
    assert "deletes every file that it lacks" in warning
    assert [each.name for each in Installation().files().files] == ["platform"]
