"""A repeated note is printed once, with its count. JSON keeps each."""

from eksid.api.repeats import items_once, lines_once
from eksid.sandbox.aws import AwsError
from tests.support.fleet import mapping


def test_only_equal_notes_are_folded():
    lines = ["a: no", "It is so: no", "b: no", "c: yes", "It is so: no", "a: no", "no"]
    assert [*lines_once(lines)] == ["2 places (a, b): no", "2 times: It is so: no", "c: yes", "no"]
    items = [("held", "a", "why", "x"), ("held", "b", "why", "y"), ("held", "c", "why", "x")]
    assert [*items_once(items)] == [
        ("held", "a"),
        ("held", "c", "For these 2: why", "x"),
        ("held", "b", "why", "y"),
    ]


def test_a_note_on_many_clusters_is_printed_once(fleet):
    fleet.sandbox.drop_events = 1.0
    for index in range(11):
        fleet.cluster(f"c{index:02}", mode="API_AND_CONFIG_MAP")
    ran = fleet.run("import", "--live")
    (shown,), (kept,) = (
        [line for line in text.splitlines() if "in force too" in line]
        for text in (ran.err, ran.out)
    )
    assert "11 places (" in shown
    assert "/c09, ...): " in shown
    assert "/c09, 123456789012/us-east-1/c10): " in kept
    notes = fleet.run("import", "--live", "--json").json["notes"]
    assert len({note["place"] for note in notes if note["code"] == "import-separately"}) == 11

    def deny(call, proceed):
        if call.action == "eks:ListAccessEntries":
            raise AwsError("AccessDeniedException", "Not you.", 403)
        return proceed()

    fleet.sandbox.aws.middleware.append(deny)
    ran = fleet.run("who")
    assert (ran.code, ran.err.count("Not you."), "read 11 places (" in ran.err) == (1, 1, True)
    assert len(fleet.run("who", "--json").json["failures"]) == 11


def test_a_reason_of_many_grants_is_printed_once(fleet):
    names = ["api", "web", "batch"]
    for name in names:
        fleet.role(name)
    file = fleet.file(mappings=[mapping(n, clusters="env=none", access=["view"]) for n in names])
    for command in (["plan", file], ["apply", file, "--yes"], ["status"]):
        out = fleet.run(*command).out
        fleet.settle()
        assert (out.count("pending  role/"), out.count("For these 3: ")) == (3, 1), out
    assert ["env=none" in row["reason"] for row in fleet.rows()] == [True] * 3
