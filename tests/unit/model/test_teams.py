"""`{team}` keeps teams apart: no two of its values reach one namespace, group or caller."""

import json
from fnmatch import fnmatchcase
from itertools import product

import pytest
from hypothesis import assume, example, given, settings
from hypothesis import strategies as st

from eksid.api.mappings import FileErrors, read_mappings
from eksid.api.plan.denials import denials
from eksid.api.plan.planned import asked_role
from eksid_core.model.asks import Group, PodIdentity
from eksid_core.model.mappings import MappingsFile
from eksid_core.model.presets import SERVICE_ACCOUNTS
from tests.unit.model.test_guardrails import PROD

ACCOUNT = PROD.id.account
BASE = {"name": "teams", "roles": ["apps/{team}/*"], "clusters": "all", "maxDuration": "1h"}


def guardrail(**fields):
    written = BASE | {"namespaces": ["shared"], "podIdentity": True} | fields
    document = {"version": 1, "name": "platform", "guardrails": [written]}
    return read_mappings(json.dumps(document).encode(), "platform").guardrails[0]


def accepted(**fields):
    try:
        return guardrail(**fields)
    except FileErrors:
        return None


def reaches(bound, field, name):
    if field == "requesters":
        return not bound.objection_to_caller(f"arn:aws:iam::{ACCOUNT}:role/{name}", ACCOUNT)
    return not bound.objection(Group(name) if field == "groups" else PodIdentity(name, "api"), PROD)


def spellings(letters, longest):
    return ["".join(each) for n in range(1, longest + 1) for each in product(letters, repeat=n)]


# So few letters make names collide if they can. Every team is tried on every name.
TEAMS, NAMES = [*spellings("ab-", 3), "*", "a*", "?"], spellings("ab-", 5)
BEFORE = ["", "", "a", "a-", "b-", "a-b-", "*", "*-", "a*", "a*-", "a-*-", "b*a"]
AFTER = ["", "", "a", "-a", "-b", "*", "-*", "-a*", "b*", "-*-a", "-a-*", "-{team}"]
PATTERNS = st.builds("{}{{team}}{}".format, st.sampled_from(BEFORE), st.sampled_from(AFTER))


@pytest.mark.parametrize("field", ["namespaces", "groups", "requesters"])
@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.lists(PATTERNS, min_size=1, max_size=6))
@example(["{team}", "{team}-*"])
@example(["{team}", "a-{team}"])
@example(["{team}-a", "a-{team}", "{team}"])
@example(["{team}-*", "*-{team}", "a*-{team}"])
@example(["a*-{team}", "a{team}"])
@example(["{team}", "a-{team}-*", "{team}-*"])
def test_no_two_teams_reach_the_same_name(field, patterns):
    forms = ("role/", f"arn:aws:iam::{ACCOUNT}:role/") if field == "requesters" else ("", "")
    kept, rule = [], None
    for index, pattern in enumerate(patterns):  # as many of them as a file may hold together
        if wider := accepted(**{field: [*kept, forms[index % 2] + pattern]}):
            kept, rule = getattr(wider, field), wider
    assume(rule)
    owners = {}
    for team in TEAMS:
        if bound := rule.for_role(f"apps/{team}/api"):
            for name in (name for name in NAMES if team in name and reaches(bound, field, name)):
                assert owners.setdefault(name, team) == team, (kept, name)


SEGMENT = st.text(st.characters(min_codepoint=0x21, max_codepoint=0x7E), max_size=3)


@settings(max_examples=100, deadline=None, derandomize=True)
@given(SEGMENT | st.sampled_from(["*", "p*", "pa?", "[p]ay", "Pay", "{team}", "kube", "default"]))
def test_no_path_reaches_a_namespace_or_a_caller_that_is_not_its_own(segment):
    rule = guardrail(namespaces=["{team}", "{team}-*"], requesters=["role/ci/{team}/*"])
    assume(segment != "pay")
    if bound := rule.for_role(f"apps/{segment}/api"):
        for name in ("pay", "pay-eu", "kube-system", "default"):
            assert not reaches(bound, "namespaces", name)
        assert not reaches(bound, "requesters", "ci/pay/deploy")


@pytest.mark.parametrize(
    ("roles", "role", "team"),
    [
        ("apps/{team}/*", "apps/pay/api", "pay"),
        ("apps/{team}/*", "apps/pay/web/api", "pay"),
        ("apps/{team}/*", "apps/pay-ments/api", "pay-ments"),
        ("apps/{team}/*", "apps/pay", None),
        ("apps/{team}/*", "apps//api", None),
        ("apps/{team}/*", "pay/api", None),
        ("apps/{team}/*", "x/apps/pay/api", None),
        ("apps/{team}/preview-*", "apps/pay/web/preview-api", None),
        ("/{team}/*", "pay/api", "pay"),
        ("apps/{team}/* jobs/{team}/nightly", "jobs/pay/nightly", "pay"),
    ],
)
def test_the_team_is_one_whole_segment_of_the_path(roles, role, team):
    bound = guardrail(roles=roles, namespaces=["{team}"]).for_role(role)
    assert (bound and bound.namespaces) == (team and (team,))


@pytest.mark.parametrize(
    ("fields", "team", "why"),
    [
        ({"namespaces": ["{team}"]}, "kube-system", "reserved"),
        ({"namespaces": ["{team}"]}, "default", "reserved"),
        ({"namespaces": ["{team}-*"]}, "kube", "reserved"),
        ({"namespaces": ["{team}-*"]}, "cert", "reserved"),
        ({"namespaces": ["{team}-system"]}, "kube", "reserved"),
        ({"namespaces": ["{team}-dev"]}, "a" * 60, "not a Kubernetes namespace"),
        ({"namespaces": ["{team}", "{team}-*"]}, "pay-ments", "holds '-'"),
        ({"namespaces": ["pr-*-{team}"]}, "pay-ments", "holds '-'"),
        ({"requesters": ["role/ci/{team}-*"]}, "pay-ments", "holds '-'"),
        ({"groups": ["{team}:*"]}, "system", "EKS refuses"),
        ({"groups": ["{team}:ops"]}, "eksid", "are eksid's"),
        ({"groups": ["{team}"]}, "*", "lower-case"),
        ({"groups": ["{team}"]}, "Pay", "lower-case"),
    ],
)
def test_a_segment_that_cannot_be_a_team_matches_nothing(fields, team, why):
    rule = guardrail(**fields)
    assert rule.covers("apps/pay/api")
    assert not rule.covers(f"apps/{team}/api")
    assert why in rule.objection_to_team(team)


def test_no_team_gets_a_built_in_presets_namespace():
    rule = guardrail(namespaces=["{team}"])
    namespaces = {each.partition("/")[0] for each in SERVICE_ACCOUNTS.values()}
    assert [each for each in namespaces if rule.covers(f"apps/{each}/api")] == []


@pytest.mark.parametrize(
    "fields",
    [
        {"namespaces": ["{team}", "{team}-*", "{team}-dev", "shared"]},
        {"namespaces": ["dev-{team}", "test-{team}"]},
        {"namespaces": ["{team}", "preview-{team}-*"]},
        {"namespaces": ["pr-*-{team}", "{team}"]},
        {"groups": ["*:{team}", "{team}"]},
        {"requesters": ["role/ci/{team}/*", "user/{team}/*", "role/ci/{team}-deploy"]},
    ],
    ids=str,
)
def test_patterns_that_keep_teams_apart_are_taken(fields):
    ((field, patterns),) = fields.items()
    bound = guardrail(**fields).for_role("apps/pay/api")
    assert [*getattr(bound, field)] == [each.format(team="pay") for each in patterns]


@pytest.mark.parametrize(
    ("field", "patterns", "message"),
    [
        ("roles", "apps/team-{team}/*", "*whole segment*"),
        ("roles", "apps/{team}", "*whole segment*"),
        ("roles", "*/{team}/*", "*no [*] before it*"),
        ("roles", "{team}/{team}/*", "*twice*"),
        ("roles", "apps/{Team}/*", "Nothing fills in {Team}*"),
        ("roles", "apps/{team}/* tools/*", "*guardrail of its own*"),
        ("roles", "apps/old/{team}/* apps/{team}/*", "*make another's roles*"),
        ("namespaces", "{team}*", "*separator*"),
        ("namespaces", "*{team}", "*separator*"),
        ("namespaces", "*-{team}", "*reserved*pr-[*]-{team}*"),
        ("namespaces", "kube-{team}", "*reserved*"),
        ("namespaces", "{team}_dev", "*not a Kubernetes namespace*"),
        ("namespaces", "pr-*-{team}-*", "*both sides*"),
        ("namespaces", "{team}-{team}", "*twice*"),
        ("namespaces", "{team}-* dev-{team}", "*another team's*"),
        ("namespaces", "{team}-dev dev-{team}", "*another team's*"),
        ("namespaces", " ".join(f"{{team}}-{n}" for n in range(51)), "*may have 50*"),
        ("groups", "{team} dev-{team}", "*another team's*"),
        ("groups", "system:{team}", "EKS refuses*"),
        ("requesters", "role/*/{team}/*", "*both sides*"),
        ("requesters", f"role/{{team}}/* arn:aws:iam::{ACCOUNT}:role/ci/{{team}}/*", "*another*"),
        ("requesters", "ci/{team}/*", "*not a pattern of principals*"),
    ],
    ids=lambda value: value[:40],
)
def test_a_pattern_that_is_unsafe_or_mistyped_is_refused_at_its_field(field, patterns, message):
    with pytest.raises(FileErrors) as refusal:
        guardrail(**{field: patterns.split()})
    (problem,) = refusal.value.problems
    assert problem.field.startswith(f"guardrails[0].{field}")
    assert fnmatchcase(problem.message, message)


def test_validate_cites_another_accounts_guardrail_only_for_the_roles_own_team():
    file = MappingsFile("platform", ("999999999999",), guardrails=(guardrail(namespaces="{team}"),))
    tags = {"eksid/clusters": "all", "eksid/pod-identity": "pay/api web/api"}
    found = denials(asked_role(f"arn:aws:iam::{ACCOUNT}:role/apps/pay/api", tags), [file])
    assert {each.subject: "other accounts" in each.reason for each in found} == {
        "pay/api": True,
        "web/api": False,
    }


def test_validate_says_why_a_team_is_refused_in_the_accounts_of_the_guardrails_file():
    file = MappingsFile("platform", ("999999999999",), guardrails=(guardrail(namespaces="{team}"),))
    tags = {"eksid/clusters": "all", "eksid/pod-identity": "default/api"}
    (denial,) = denials(asked_role("apps/default/api", tags), [file])
    assert "reserved namespace" in denial.reason


@pytest.mark.parametrize("line", ["roles: [apps/{team}/*]", "groups: {team}-*", "groups: [{team}]"])
def test_an_unquoted_team_gets_the_advice_to_quote_it(line):
    with pytest.raises(FileErrors, match=r"quote.*\{"):
        read_mappings(f"version: 1\nname: a\nguardrails:\n  - {line}\n".encode(), "a")


def test_requesters_need_a_longest_duration():
    written = {"name": "a", "roles": "*", "clusters": "all", "groups": "a", "requesters": "role/ci"}
    with pytest.raises(FileErrors, match=r"requesters: .*maxDuration"):
        read_mappings(
            json.dumps({"version": 1, "name": "a", "guardrails": [written]}).encode(), "a"
        )


@pytest.mark.parametrize("field", ["namespaces", "groups", "requesters"])
def test_the_team_must_come_from_the_roles(field):
    with pytest.raises(FileErrors, match="Put it in roles"):
        guardrail(
            roles=["apps/*"], **{field: ["role/{team}" if field == "requesters" else "{team}"]}
        )


@pytest.mark.parametrize(
    ("caller", "allowed"),
    [
        (f"{ACCOUNT}:role/ci/pay/deploy", True),
        (f"{ACCOUNT}:role/ci/web/deploy", False),
        (f"{ACCOUNT}:role/CI/pay/deploy", False),
        (f"{ACCOUNT}:user/ci/pay/deploy", False),
        ("999999999999:role/ci/pay/deploy", False),
        ("222222222222:role/cd/pay/deploy", True),
    ],
)
def test_a_requester_is_in_the_clusters_account_unless_its_pattern_names_another(caller, allowed):
    rule = guardrail(requesters=["role/ci/{team}/*", "arn:aws:iam::222222222222:role/cd/{team}/*"])
    objection = rule.for_role("apps/pay/api").objection_to_caller(f"arn:aws:iam::{caller}", ACCOUNT)
    assert (objection is None) == allowed
