"""A repeated note is printed once, with its count. JSON keeps each."""

from eksid.api.repeats import items_once, lines_once
from eksid.sandbox.aws import AwsError
from tests.support.fleet import mapping
from tests.support.pods import write_kubeconfig
from tests.support.waiting import while_waiting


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


def test_a_note_that_names_its_own_cluster_is_printed_once_with_a_command_that_works(
    fleet, monkeypatch, tmp_path
):
    while_waiting(monkeypatch, fleet.sandbox)
    monkeypatch.setenv(
        "KUBECONFIG", write_kubeconfig(tmp_path / "config", {"x": "http://127.0.0.1:9"})
    )
    fleet.cluster("blue"), fleet.cluster("green"), fleet.cluster("red", "eu-west-1")
    fleet.role("api")
    fleet.store(mappings=[mapping("api", podIdentity=["pay/api"], access=["cluster-admin"])])
    for command, words in (
        ("doctor", "create-addon"),
        ("wait --role api", "create-addon"),
        ("explain api", "create-addon"),
        ("pods", "update-kubeconfig"),
        ("revoke api --reason x --dry-run", "create-access-entry"),
    ):
        ran = fleet.run(*command.split())
        said = ran.out + ran.err
        assert (said.count(words), "The same for 2 more (" in said) == (1, True), said
        assert f"{words} --region eu-west-1 --" in said or f"{words} --region us-east-1 --" in said
        assert all(name in said for name in ("blue", "green", "red"))
        assert fleet.run(*command.split(), "--json").out.count(words) == 3


def test_grants_on_namespaces_that_are_named_as_their_clusters_are_not_the_same(fleet):
    fleet.role("api"), fleet.cluster("dev"), fleet.cluster("prod")
    asks = [mapping("api", name=n, clusters=n, access=f"edit@{n}") for n in ("dev", "prod")]
    fleet.store(mappings=asks)
    out = fleet.run("explain", "api").out
    assert ("edit@dev on dev" in out, "edit@prod on prod" in out) == (True, True)


def test_a_note_that_names_its_own_role_or_mapping_is_printed_once(fleet):
    fleet.cluster("prod")
    asks = [mapping(name, clusters="all not:gone", access=["view"]) for name in ("ab", "cd", "ef")]
    out = fleet.run("plan", fleet.file(mappings=asks)).out
    assert (out.count("blocked  role/"), out.count("does not exist")) == (3, 1)
    assert "For these 3, each by its own name: The role ef does not exist" in out
    assert (out.count("excludes no cluster"), "mapping cd of the file" in out) == (1, True)


def test_a_gap_in_the_plan_is_not_printed_again_with_the_result(fleet):
    fleet.cluster("prod"), fleet.cluster("dev"), fleet.role("api")
    file = fleet.file(mappings=[mapping("api", access=["view"])])

    def deny(call, proceed):
        own = call.action == "eks:ListAccessEntries" and ":user/" in call.caller
        if own and call.params["clusterName"] == "dev":
            raise AwsError("AccessDeniedException", "Not you.", 403)
        return proceed()

    fleet.sandbox.aws.middleware.append(deny)
    for command in (
        ("apply", file),
        ("apply", file, "--json"),
        ("release", "--all"),
        ("files", "delete", "platform"),
        ("rollback",),
    ):
        assert fleet.run(*command, "--yes").err.count("Not you.") == 1, command
        fleet.settle()
