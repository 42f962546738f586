"""The matcher, against EventBridge's rules.

The cases are ours. The rules come from those that LocalStack recorded against AWS, and from the
source of Event Ruler, the matcher that AWS publishes.
"""

import pytest

from eksid.sandbox import ACCOUNT, StackError
from eksid.sandbox.stack.patterns import check, check_patterns, matches
from eksid.sandbox.stack.template import RULE, Place, default_template, resolve
from tests.external.deployed.support import SAMPLES, sample

MISSING = object()
TAGS = [{"key": "team", "value": "pay"}, {"key": "eksid/access", "value": "view"}, {"more": 1}]
ANY_CASE = "equals-ignore-case"


def judged(pattern, event):
    check(pattern)
    return matches(pattern, event)


def but(excluded):
    return {"anything-but": excluded}


@pytest.mark.parametrize(
    ("rules", "taken", "passed_over"),
    [
        (["TagRole", "Get"], ["Get", ["Put", "Get"]], ["get", "GetRole", ["Put"], [], MISSING]),
        (["*", "\\"], ["*", "\\"], ["Get"]),
        ([""], [""], [" ", None, MISSING]),
        ([None], [None], ["", "null", [], MISSING]),
        ([True], [True], [False, 1, "true"]),
        ([1], [1, 1.0], [2, "1", True]),
        ([{"exists": True}], ["", 0, None, ["a"]], [[], {"S": "a"}, MISSING]),
        ([{"exists": False}], [[], {"S": "a"}, MISSING], ["", None]),
        ([{"prefix": "Tag"}], ["Tag", "TagRole"], ["tagRole", "Untag", 1, None, MISSING]),
        ([{"suffix": "Role"}], ["TagRole"], ["Tagrole", "Roles"]),
        ([{"prefix": ""}], ["", "Get"], [MISSING]),
        ([{"suffix": ""}], ["", "Get"], [MISSING]),
        ([{"wildcard": ""}], [""], ["Get"]),
        ([{"prefix": {ANY_CASE: "TAG"}}], ["tagRole"], ["Untag"]),
        ([{"suffix": {ANY_CASE: "ROLE"}}], ["TagRole"], ["Roles"]),
        ([{ANY_CASE: "TAGROLE"}], ["TagRole"], ["TagRoles"]),
        ([{ANY_CASE: ""}], [""], ["a"]),
        ([{"wildcard": "role/*/a?.*"}], ["role/x/y/a?.", "role//a?.b"], ["role/x/ab.", "role/a?."]),
        ([{"numeric": [">", 0, "<=", 5]}], [0.5, 5], [0, 6, "3", True, None, MISSING]),
        ([{"numeric": ["=", 2.5e1]}], [25, 25.0], [24]),
        ([but("Get")], ["Put", None], ["Get", MISSING]),
        ([but(["Get", "Put"])], ["Tag", None], ["Put", MISSING]),
        ([but(0)], [7], [0]),
        ([but([1, 2])], [3], [2]),
        ([but({"prefix": "Get"})], ["Put", 7, None], ["GetRole", MISSING]),
        ([but({"prefix": ["Get", "List"]})], ["Put", 7, None], ["ListRoles", MISSING]),
        ([but({"suffix": ["Role", "User"]})], ["Put", None], ["GetUser", MISSING]),
        ([but({ANY_CASE: ["GET", "PUT"]})], ["Tag", None], ["Put", MISSING]),
        ([but({"wildcard": ["*/a/*", "b"]})], ["a/", 7, None], ["x/a/y", "b", MISSING]),
        ([but({"wildcard": ""})], ["a"], [""]),
        ([but("Get"), {"exists": False}], ["Put", MISSING], ["Get"]),
        ([{"numeric": [">", 9]}, but("10")], ["5"], ["10"]),
    ],
)
def test_a_field_is_matched_as_on_aws(rules, taken, passed_over):
    def is_taken(value):
        return judged({"field": rules}, {} if value is MISSING else {"field": value})

    assert list(filter(is_taken, [*taken, *passed_over])) == taken


@pytest.mark.parametrize(
    ("pattern", "event", "expected"),
    [
        ({"a": [1], "b": [2]}, {"a": 1, "b": 2, "c": 3}, True),
        ({"a": [1], "b": [2]}, {"a": 1, "b": 3}, False),
        ({"a": [1]}, {"A": 1}, False),
        ({"a": {"b": [1]}}, {"b": 1}, False),
        ({"a": {"b": [1]}}, {"a": '{"b": 1}'}, False),
        ({"a": {"b": [{"exists": False}]}}, {}, True),
        ({"a.b": [1]}, {"a": {"b": 1}}, True),
        ({"a.b": [1]}, {"a": {"b": 2}}, False),
        ({"a": {"b": [1]}}, {"a.b": 1}, True),
        ({"a": {"b": [{"exists": False}]}}, {"a.b": 1}, False),
        ({"a": {"$or": [{"b": [1]}, {"c": [2]}]}}, {"a": {"c": 2}}, True),
        ({"a": {"$or": [{"b": [1]}, {"c": [2]}]}}, {"a": {"c": 1}, "b": 1}, False),
        ({"$or": [{"a": [1]}, {"a": [2]}], "b": {"a": [3]}}, {"a": 1, "b": {"a": 3}}, True),
        ({"tags": {"more": [{"exists": True}]}}, {"tags": TAGS}, True),
        ({"tags": {"key": [{"prefix": "eksid/"}], "value": ["view"]}}, {"tags": TAGS}, True),
        ({"tags": {"key": ["env"]}}, {"tags": TAGS}, False),
    ],
)
def test_fields_are_found_as_on_aws(pattern, event, expected):
    assert judged(pattern, event) is expected


@pytest.mark.parametrize(
    "rule",
    [
        ["nested"],
        {},
        {"Exists": True},
        {"exists": "false"},
        {"prefix": "a", "suffix": "b"},
        *({kind: bad} for kind in ("prefix", "suffix", "wildcard", ANY_CASE) for bad in (7, ["a"])),
        {ANY_CASE: {"prefix": "a"}},
        {"wildcard": "a**"},
        *({"numeric": bad} for bad in ([">", 1, ">", 2], [">", 1, "<"], [">", "1"], ["!=", 1], 1)),
        *(but(bad) for bad in (None, True, [], ["a", None], ["a", 1], {"exists": True})),
        *(
            but({kind: bad})
            for kind in ("prefix", "suffix", "wildcard", ANY_CASE)
            for bad in (7, None, [], ["a", 7], ["a", None], {ANY_CASE: "a"})
        ),
        but({"prefix": ""}),
        but({"suffix": ["a", ""]}),
    ],
)
def test_a_rule_that_aws_refuses_is_refused(rule):
    with pytest.raises(StackError, match=r"^field has .*, which AWS does not take"):
        check({"detail": {"$or": [{"other": [1]}, {"field": ["fine", rule]}]}})


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        (["a"], "must be an object"),
        ({"a": {}}, "a must be an object with at least one field"),
        *(({"a": bad}, "a must be an object, or a list") for bad in ("text", 7, None, [])),
        ({"$or": [{"a": [1]}]}, "two or more"),
    ],
)
def test_a_pattern_that_aws_refuses_is_refused(pattern, message):
    with pytest.raises(StackError, match=message):
        check(pattern)


@pytest.mark.parametrize(
    "pattern",
    [
        {"a.b": [1], "a": {"b": [2]}},
        {"a": {"b": [1], "$or": [{"c": [1]}, {"b": [2]}]}},
        {"$or": [{"a": {"b": [1]}}, {"c": [1]}], "a": {"b": [2]}},
    ],
)
def test_a_condition_that_aws_would_drop_is_refused(pattern):
    with pytest.raises(StackError, match=r"^a\.b is named twice"):
        check(pattern)


@pytest.mark.parametrize(
    "pattern",
    [
        {"a": [{"cidr": "192.0.2.0/24"}]},
        {"a": [{"wildcard": "*:*:*"}]},
        {"a": [but({"wildcard": r"a\*"})]},
        {"tags": {"key": ["team"], "value": ["view"]}},
        {"tags": {"key": [{"exists": False}]}},
    ],
)
def test_what_the_sandbox_cannot_judge_is_refused(pattern):
    with pytest.raises(StackError, match="The sandbox does not know"):
        judged(pattern, {"tags": TAGS})


@pytest.fixture
def hub():
    """A spoke has the same patterns, which its own tests show."""
    place = Place("eksid", ACCOUNT, "us-east-1", "")
    return resolve(default_template(), place, {"PassableRoles": "arn:aws:iam::*:role/*"})


def test_the_stacks_rules_take_each_call_once_and_none_that_failed_or_is_not_from_aws(hub):
    def takers(event):
        patterns = filter(None, (it.properties.get("EventPattern") for it in hub.of_type(RULE)))
        return sum(judged(pattern, event) for pattern in patterns)

    calls = [event for event in map(sample, SAMPLES) if "eventName" in event.get("detail", {})]
    assert calls
    for event in calls:
        failed = event | {"detail": event["detail"] | {"errorCode": "AccessDenied"}}
        assert [takers(it) for it in (event, failed, event | {"source": "team"})] == [1, 0, 0]


@pytest.mark.parametrize(
    ("name", "properties"),
    [
        ("RoleCalls", {"EventPattern": {"source": "aws.iam"}}),
        ("RoleCalls", {"EventPattern": "{'source': ['aws.iam']}"}),
        ("InputChanges", {"FilterCriteria": {"Filters": [{"Pattern": '{"eventName": []}'}]}}),
    ],
)
def test_a_bad_pattern_in_a_template_is_named(hub, name, properties):
    check_patterns(hub)
    hub.resources[name].properties.update(properties)
    with pytest.raises(StackError, match=f"^{name} has a bad pattern"):
        check_patterns(hub)


@pytest.mark.parametrize(
    ("name", "longest", "properties"),
    [
        ("RoleCalls", 2048, lambda size: {"EventPattern": {"a": ["é" * (size - 10)]}}),
        ("RoleCalls", 2048, lambda size: {"EventPattern": '{"a": [1]}'.ljust(size)}),
        (
            "InputChanges",
            4096,
            lambda size: {"FilterCriteria": {"Filters": [{"Pattern": '{"a": [1]}'.ljust(size)}]}},
        ),
    ],
)
def test_each_service_has_its_own_longest_pattern(hub, name, longest, properties):
    hub.resources[name].properties.update(properties(longest))
    check_patterns(hub)
    hub.resources[name].properties.update(properties(longest + 1))
    with pytest.raises(StackError, match=f"^{name} .* longer than {longest} characters"):
        check_patterns(hub)
