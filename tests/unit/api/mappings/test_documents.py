import pytest
import yaml

from eksid.api.mappings import FileErrors, Problem, documents
from eksid.api.mappings.documents import MAX_BYTES, MAX_DEPTH, decode, load_yaml


@pytest.fixture(autouse=True, params=[documents._PARSER, yaml.SafeLoader], ids=["best", "python"])
def _either_parser(request, monkeypatch):
    monkeypatch.setattr(documents, "_PARSER", request.param)


def load(text):
    return load_yaml(text, "f.yaml")


def test_scalars_stay_as_they_were_typed():
    assert load("[no, 0123, 1.10, 1:30, 2027-01-31, 'null', !!str null, null, ~]").data == [
        *["no", "0123", "1.10", "1:30", "2027-01-31", "null", "null"],
        *[None, None],
    ]


def test_own_fields_beat_merged_ones_and_earlier_merges_beat_later_ones():
    document = load("[&a {x: a, y: a}, &b {x: b, y: b, z: b}, {x: own, <<: [*a, *b]}]")
    assert document.data[2] == {"x": "own", "y": "a", "z": "b"}
    assert document.problems == ()


def test_the_first_of_very_many_merges_wins():
    text = "".join(f"<<: {{k{n}: a, same: {n}}}\n" for n in range(3000))
    data = load(text).data
    assert (len(data), data["same"]) == (3001, "0")


def test_a_merged_field_is_reported_where_it_was_written():
    assert load("a: &a\n  x: 1\nb:\n  <<: *a\n").problem(("b", "x"), "!") == Problem(2, "b.x", "!")


def test_an_absent_field_is_reported_at_its_parent():
    assert load("a:\n- x\n- y: 1\n").problem(("a", 1, "z"), "!") == Problem(3, "a[1].z", "!")


def test_every_duplicate_key_is_a_problem():
    problems = load("a: 1\n'a': 2\nb: {c: 1, c: 1}").problems
    assert [(problem.line, problem.field) for problem in problems] == [(2, "a"), (3, "b.c")]


def test_empty_documents_around_the_real_one_are_ignored():
    assert load("---\n# header\n---\na: b\n---\n").data == {"a": "b"}


def test_nesting_up_to_the_limit_is_read():
    assert str(load("[" * MAX_DEPTH + "a" + "]" * MAX_DEPTH).data).count("[") == MAX_DEPTH


def chain(first, copies, levels):
    links = (f"- &a{n + 1} [{', '.join([f'*a{n}'] * copies)}]\n" for n in range(levels))
    return f"- &a0 {first}\n" + "".join(links)


REFUSED = [
    ("a:\n\tb: 1", 2, "spaces, not tabs"),
    ("a: 1\nb: *\n", 2, "quotes around a value that starts with *"),
    ("a: 1\nb: *-prod\n", 2, "quotes around a value that starts with *"),
    ("a:\u00a01\nb: 2", 2, "Line 1 has a no-break space"),
    ("```yaml\na: 1\n```", 1, "Markdown fence"),
    ('a: "\\U99999999"', 1, "escape"),
    ("a: [1\nb: 2", 2, "from line 1"),
    ("a: 1\nb: {{SessionName}}", 2, "Quote a value"),
    ("a: 1\nb: \x00", 2, "does not allow the character"),
    ("a: 1\n---\nb: 2", 3, "second document"),
    ("a: !Ref Role", 1, "tag '!Ref'"),
    ("a: !!python/name:print ''", 1, "means nothing here"),
    ("a: {<<: text}", 1, "<< merges fields"),
    ("a: &a [*a]", 1, "no earlier, finished anchor"),
    ("[" * 100_000, 1, "limit of 32 levels"),
    (chain("x", 1, 100), 33, "limit of 32 levels"),
    (chain("x", 10, 12), 7, "1,000,000 values"),
    (chain("a " * 2000, 2000, 1), 2, "1,000,000 values"),
    (chain("x" * 100_000, 10, 3), 4, "32,000,000 characters"),
]


@pytest.mark.parametrize(("text", "line", "advice"), REFUSED, ids=[case[2] for case in REFUSED])
def test_what_cannot_be_loaded_is_refused_at_its_line(text, line, advice):
    with pytest.raises(FileErrors) as caught:
        load(text)
    (problem,) = caught.value.problems
    assert problem.line == line
    assert advice in problem.message


def test_a_file_over_the_size_limit_is_refused():
    assert len(decode(b"#" * MAX_BYTES, "f.yaml")) == MAX_BYTES
    with pytest.raises(FileErrors, match="over the limit of 16 MiB"):
        decode(b"#" * (MAX_BYTES + 1), "f.yaml")


def test_a_legacy_encoding_is_refused_at_its_line_and_not_guessed():
    with pytest.raises(FileErrors, match=r"f\.yaml:2: .* Save the file as UTF-8"):
        decode("a: 1\nb: équipe".encode("cp1252"), "f.yaml")


def test_a_field_may_be_named_null_as_iams_condition_operator_is():
    assert load_yaml("Null: {key: null}", "").data == {"Null": {"key": None}}
