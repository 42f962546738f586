"""Plans hide nothing: what new files give or allow beyond the old shows without unfolding.

The oracle reads the documents as a user writes them, and lists what each permits in a small world.
It shares no code with `plan`. No cluster exists, so no step can show what the files' part hides.
"""

import json
from dataclasses import dataclass, fields, replace
from fnmatch import fnmatchcase
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from eksid.api.mappings import read_mappings
from eksid.api.plan.edits import edits
from eksid.api.plan.gains import gains
from eksid.api.plan.plans import Plan
from eksid.api.plan.preview import Preview
from eksid.cli.markdown import LIMIT, markdown
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.mappings import MappingsFile
from eksid_core.model.selectors import parse_selector

HOME, MEMBER = "111111111111", "222222222222"
ACCOUNTS, COMPUTE = (HOME, MEMBER, "joins later"), ("compute:auto", "")
CLUSTERS = [*product(ACCOUNTS, ("blue", "green"), ("env=dev", "env=prod"), COMPUTE)]
ROLES, NAMESPACES = ("apps/pay/api", "apps/web/api", "intruder"), ("pay", "payroll", "web")
SELECTORS = ("env=dev", "env=prod", "env=dev env=prod", "env=*", "blue", "blue env=dev", "all")
SELECTORS += ("all not:blue", "all not:env=prod", "env=dev not:blue", "all not:b* not:env=dev")
SELECTORS += ("compute:auto", "all not:compute:auto")
CALLERS = ("role/ci/pay/deploy", "role/ci/web/deploy", "role/ci/shared")
TIMES = ("2090-01-01T00:00:00Z", "2091-01-01T00:00:00Z", None)
SESSION = {"Statement": [{"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"}]}
POD = {"namespace": "pay", "serviceAccount": "api", "disableSessionTags": True}
TARGET = f"arn:aws:iam::{MEMBER}:role/target"
VERBS = ("get", "delete", "patch")
POWERS = {
    "view": ["read"],
    "admin-view": ["read", "read any kind"],
    "edit": ["read", "write"],
    "admin": ["read", "write", "bind"],
    "cluster-admin": ["read", "read any kind", "write", "bind", "boss", "anything"],
}
POWERS["cluster-admin"] += product(VERBS, ("one", "other"))


def pods(*verbs):
    return [{"apiGroups": [""], "resources": ["pods"], "verbs": [*verbs]}]


# The values of each field of each part. None leaves the field out.
CHOICES = {
    "guardrails": {
        "name": ["apps", "teams"],
        "roles": [["apps/pay/*"], ["apps/*"], ["*"], ["apps/pay/*", "intruder"], ["apps/{team}/*"]],
        "clusters": SELECTORS,
        "namespaces": [["pay"], ["pay*"], ["pay", "web"], ["*"], ["{team}"]],
        "podIdentity": [False, True],
        "irsa": [None, True],
        "editTrust": [None, True],
        "access": [None, ["view"], ["view", "edit"], ["ops"]],
        "clusterAccess": [None, ["view"], ["cluster-admin"], ["ops"]],
        "groups": [None, ["readers"], ["*"]],
        "maxDuration": ["2h", "10h", None],
        "requesters": [None, ["role/ci/{team}/*"], ["role/ci/pay/*"], ["role/ci/*"]],
    },
    "mappings": {
        "name": ["first", "second"],
        "role": ["deployer", "auditor", "ops-{cluster}", "ops-blue"],
        "clusters": SELECTORS,
        "access": [
            *(["view@pay"], ["view@pay*"], ["view@*"], ["view"], ["edit@pay"], ["admin@web"]),
            *(["admin-view"], ["view", "cluster-admin"], ["cluster-admin@pay"], ["ops"]),
        ],
        "groups": [None, ["readers"], ["readers", "writers"], ["*"]],
        "podIdentity": [
            None,
            [POD | {"policy": SESSION}],
            [POD],
            [POD | {"targetRoleArn": TARGET}],
        ],
        "irsa": [None, ["pay/api"]],
        "username": [None, "root"],
        "expires": TIMES,
    },
    "clusterSettings": {
        "clusters": SELECTORS,
        "oidcProvider": [False, True],
        "foreignAccess": ["remove", "report", None],
        "allowForeign": [None, ["role/intruder"], ["role/in*", "role/ot*"]],
    },
    "file": {
        "accounts": [None, [MEMBER], [HOME, MEMBER], ["all"]],
        "ops": [
            *({"rules": pods(*verbs)} for verbs in (["get"], ["get", "delete"], ["*"])),
            {"rules": [pods("get", "delete")[0] | {"resourceNames": ["one"]}]},
            {"clusterRole": "boss"},
        ],
    },
}
SECTIONS = ("guardrails", "mappings", "clusterSettings")


def a(section):
    return st.fixed_dictionaries({k: st.sampled_from(v) for k, v in CHOICES[section].items()})


@st.composite
def pairs(draw):
    """Two files, and the same after a few edits. Small edits are the ones that get hidden."""
    ops = draw(a("file"))["ops"]
    old = {n: draw(a("file")) | {"ops": ops} | {s: [draw(a(s))] for s in SECTIONS} for n in "ab"}
    new = json.loads(json.dumps(old))
    for _ in range(draw(st.integers(1, 3))):
        name, section = draw(st.sampled_from(sorted(new))), draw(st.sampled_from([*CHOICES]))
        file, verb = new[name], draw(st.sampled_from(["set"] * 5 + ["add", "drop", "move"]))
        if section == "file" and verb == "drop" and len(new) > 1:
            del new[name]
        elif section == "file":
            file |= draw(a("file"))
            for each in new.values():
                each["ops"] = file["ops"]
        elif verb == "add" or not file[section]:
            file[section].append(draw(a(section)))
        elif verb == "set":
            field = draw(st.sampled_from([*CHOICES[section]]))
            file[section][0][field] = draw(st.sampled_from(CHOICES[section][field]))
        else:
            part = file[section].pop()
            if verb == "move":
                new[min(new)][section].append(part)
    return old, new


def valid(rule):
    """Returns the guardrail without what its other fields would make an error."""
    if "{team}" not in rule["roles"][0]:
        rule = for_team(rule, "pay")
    return rule if rule["maxDuration"] else rule | {"requesters": None}


def for_team(rule, team):
    return json.loads(json.dumps(rule).replace("{team}", team))


def compiled(files):
    def present(part):
        return {field: value for field, value in part.items() if value is not None}

    def document(name, file):
        file = file | {"guardrails": map(valid, file["guardrails"])}
        sections = {s: [present(part) for part in file[s]] for s in SECTIONS}
        for section in ("guardrails", "mappings"):
            for index, part in enumerate(sections[section]):
                part["name"] += str(index)
        own = {"name": name, "accounts": file["accounts"], "accessPolicies": {"ops": file["ops"]}}
        return json.dumps({"version": 1, **present(own), **sections}).encode()

    return {name: read_mappings(document(name, file), name) for name, file in files.items()}


def fitting(patterns, names):
    return [name for name in names if any(fnmatchcase(name, p) for p in patterns or ())]


def reach(file, part):
    accounts, terms = file["accounts"] or [HOME], part["clusters"].split()
    excluded = [t.removeprefix("not:") for t in terms if t.startswith("not:")]
    terms = [t for t in terms if not t.startswith("not:") and t != "all"]
    tags, names = [t for t in terms if "=" in t], [t for t in terms if not {*"=:"} & {*t}]
    return [
        (account, name, tag, compute)
        for account, name, tag, compute in CLUSTERS
        if {"all", account} & {*accounts} and fitting(names or "*", [name])
        if fitting(tags or "*", [tag]) and not fitting(excluded, [name, tag, compute])
        if compute or "compute:auto" not in terms
    ]


def powers(file, policy):
    """Yields what a policy lets its holder do, with the words that a reader needs for that."""
    if policy != "ops":
        yield from ((power, [policy]) for power in POWERS[policy])
    elif role := file["ops"].get("clusterRole"):
        yield role, ["ops"]
    else:
        (rule,) = file["ops"]["rules"]
        names = rule.get("resourceNames", ("one", "other"))
        yield from ((each, ["ops"]) for each in product(fitting(rule["verbs"], VERBS), names))


def allowed_by(file, rule, team):
    namespaces = fitting(for_team(rule, team)["namespaces"], NAMESPACES)
    for flag in filter(rule.get, ("podIdentity", "irsa")):
        for namespace, edit in product(namespaces, {None, rule["editTrust"]}):
            yield (flag, namespace, edit), [flag, *rule["namespaces"], *["editTrust"] * bool(edit)]
    for field, scopes in (("access", namespaces), ("clusterAccess", [*NAMESPACES, ""])):
        for policy, scope in product(rule[field] or (), scopes):
            yield from (((power, scope), words) for power, words in powers(file, policy))
    yield from ((g, rule["groups"]) for g in fitting(rule["groups"], ("readers", "writers")))


def given_by(file, mapping):
    for policy, _, scope in (each.partition("@") for each in mapping["access"]):
        for each in fitting([scope], NAMESPACES) if scope else [*NAMESPACES, ""]:
            yield from (((power, each), words) for power, words in powers(file, policy))
    names = [*(mapping["groups"] or ()), *(mapping["irsa"] or ()), mapping["username"]]
    yield from ((name, [name]) for name in filter(None, names))
    for pod in mapping["podIdentity"] or ():
        for action in ["read"] if "policy" in pod else ["read", "write"]:
            yield (action, pod.get("targetRoleArn")), ["pay/api", pod.get("targetRoleArn", "")]


def permitted(files):
    """Returns each thing that the files permit, with the words of each part that permits it."""
    found = {}

    def permit(what, clusters, words):
        for cluster in clusters:
            found.setdefault((what, cluster), []).append(words)

    for file in files.values():
        for rule, role in product(map(valid, file["guardrails"]), ROLES):
            team = role.split("/")[1] if "/" in role else "none"
            own, where = for_team(rule, team), reach(file, rule)
            if not fitting(own["roles"], [role]):
                continue
            lengths = range(CHOICES["guardrails"]["maxDuration"].index(rule["maxDuration"]) + 1)
            askers = {"tags": []} | dict.fromkeys(
                fitting(own["requesters"], CALLERS), rule["requesters"]
            )
            for (what, words), asker, length in product(
                allowed_by(file, rule, team), askers, lengths
            ):
                said = [*words, *rule["roles"], rule["clusters"], *askers[asker]]
                permit((asker, what, role, length), where, said)
        for mapping in file["mappings"]:
            role = mapping["role"]
            for (what, words), cluster in product(given_by(file, mapping), reach(file, mapping)):
                who = role.format(cluster=cluster[1])
                for until in range(TIMES.index(mapping["expires"]) + 1):
                    permit((who, what, until), [cluster], [*words, role, mapping["clusters"]])
        for setting in file["clusterSettings"]:
            if setting["oidcProvider"]:
                permit("provider", reach(file, setting), ["oidcProvider", setting["clusters"]])
    for cluster in CLUSTERS:
        here = [s for f in files.values() for s in f["clusterSettings"] if cluster in reach(f, s)]
        modes = {setting["foreignAccess"] for setting in here}
        excused = [pattern for setting in here for pattern in setting["allowForeign"] or ()]
        for stranger in ("role/intruder", "role/other"):
            for fate, stopped_by in (("stays", {"remove"}), ("unnoticed", {"remove", "report"})):
                if not modes & stopped_by:
                    permit((stranger, fate), [cluster], ["foreignAccess"])
                for pattern in (p for p in excused if fnmatchcase(stranger, p)):
                    permit((stranger, fate), [cluster], ["allowForeign", pattern])
    return found


def comment_for(before, after):
    sides = [(name, before.get(name), after.get(name)) for name in sorted({*before, *after})]
    known = {"edits": edits(sides, {}), "gains": gains(before, after, HOME)}
    empty = {field.name: [] for field in fields(Plan)}
    return markdown(Plan(**empty | known | {"preview": Preview(), "before": Preview()}))


@settings(max_examples=100, deadline=None, derandomize=True)
@given(pairs())
def test_what_is_gained_is_visible_without_unfolding(pair):
    old, new = pair
    visible = comment_for(compiled(old), compiled(new)).partition("<details>")[0]
    headline, _, body = visible.partition("####")
    had = permitted(old)
    for what, explanations in permitted(new).items():
        if what not in had:
            assert "Gives or allows more" in headline, what
            assert "No changes" not in headline
            assert any(all(word in body for word in words) for words in explanations), what


def one_part(section, **changed):
    part, file = (
        {field: changed.get(field, values[0]) for field, values in CHOICES[each].items()}
        for each in (section, "file")
    )
    return {"a": file | {each: [] for each in SECTIONS} | {section: [part]}}


@pytest.mark.parametrize("section", SECTIONS)
def test_one_edit_is_a_gain_if_the_oracle_finds_one_and_seldom_otherwise(section):
    base = {
        "guardrails": {"podIdentity": True, "access": ["ops"], "roles": ["apps/{team}/*"]},
        "mappings": {"access": ["ops"]},
    }.get(section, {})
    needless = set()
    for field, values in (CHOICES[section] | CHOICES["file"]).items():
        sides = [one_part(section, **base | {field: value}) for value in values]
        known = [(permitted(side).keys(), compiled(side)) for side in sides]
        for (had, before), (has, after) in product(known, repeat=2):
            found = gains(before, after, HOME)
            assert found or has <= had, (field, before, after)
            used = field == "ops" and section != "clusterSettings"
            if has <= had and any(used or gain.kind != "access policy" for gain in found):
                needless.add(field)
    # `plan` shows a change of a session policy or a username, and does not fill in placeholders.
    # The oracle knows too few clusters to see every wider selector.
    assert needless <= {"roles", "namespaces", "clusters", "podIdentity", "username"}


TEAM_RULES = [
    {"roles": [roles], "namespaces": namespaces.split(), "requesters": requesters.split()}
    for roles, namespaces, requesters in product(
        ("apps/{team}/*", "apps/{team}/api", "apps/pay/*", "*/*m*", "*m*"),
        ("{team}", "{team} {team}-*", "{team} {team}-pr-*", "dev-{team}", "pay", "*m*", "*"),
        ("", "role/ci/{team}/*", "role/ci/{team}/* role/ci/{team}-*", "role/ci/*"),
    )
    if "{team}" in roles or "{team}" not in namespaces + requesters
]


def test_a_change_of_what_any_team_may_ask_for_is_a_gain():
    """Here the oracle is the planner's own reading of the guardrail."""
    teams = ("pay", "pay-ments", "kube", "cert", "Pay", "a" * 62)
    namespaces = [
        form.format(team) for team in teams for form in ("{}", "{}-a", "{}-pr-1", "dev-{}")
    ]
    callers = [f"role/ci/{team}{rest}" for team in teams for rest in ("/deploy", "-deploy")]

    def allowed(files):
        for role in (f"apps/{team}/{name}" for team in teams for name in ("api", "job")):
            if bound := files["a"].guardrails[0].for_role(role):
                asking = ["tags", *fitting(bound.requesters, callers)]
                yield from product([role], fitting(bound.namespaces, namespaces), asking)

    sides, rule = [], Guardrail("teams", (), parse_selector("all"), pod_identity=True)
    for written in TEAM_RULES:
        changed = replace(rule, **{field: tuple(value) for field, value in written.items()})
        sides.append({"a": MappingsFile("a", guardrails=(changed,))})
    known = [(set(allowed(side)), side) for side in sides]
    for (had, before), (has, after) in product(known, repeat=2):
        assert has <= had or gains(before, after, HOME), (before, after)


@pytest.mark.parametrize(
    "change",
    [
        {"roles": ["apps/{team}/api"]},
        {"namespaces": ["{team}"]},
        {"requesters": ["role/ci/{team}/deploy"]},
        {"requesters": []},
    ],
    ids=str,
)
def test_tightening_a_guardrail_for_all_teams_is_no_gain(change):
    side = one_part("guardrails", roles=["apps/{team}/*"], namespaces=["{team}", "shared"])
    (rule,) = side["a"]["guardrails"]
    rule["requesters"] = ["role/ci/{team}/*"]
    before = compiled(side)
    rule |= change
    assert gains(before, compiled(side), HOME) == []


@dataclass(frozen=True)
class LaterGuardrail(Guardrail):
    later: tuple[str, ...] = ()


def test_a_field_that_is_added_later_shows_whichever_way_it_changes():
    rule = LaterGuardrail("apps", ("apps/*",), parse_selector("all"), cluster_access=("x",))
    values = [(), ("alice",), ("alice", "bob")]
    sides = [{"a": MappingsFile("a", guardrails=(replace(rule, later=v),))} for v in values]
    for before, after in product(sides, repeat=2):
        visible = comment_for(before, after).partition("<details>")[0]
        assert ("later: " in visible) == (before != after)


@pytest.mark.parametrize(("clusters", "shown"), [("all", True), ("env=prod", False)])
def test_a_deleted_file_shows_who_may_then_win_its_service_account(clusters, shown):
    limited = one_part("mappings", podIdentity=[POD | {"policy": SESSION}])
    rival = {"b": one_part("mappings", podIdentity=[POD], clusters=clusters)["a"]}
    comment = comment_for(compiled(limited | rival), compiled(rival))
    assert ("pay/api" in comment.partition("<details>")[0]) == shown


def test_a_comment_that_is_cut_says_so_and_keeps_the_administrators():
    many = one_part("mappings")
    (first,) = many["a"]["mappings"]
    many["a"]["mappings"] = [first | {"role": f"role-{n}"} for n in range(700)]
    many["a"]["mappings"].append(first | {"name": "z", "role": "boss", "access": ["cluster-admin"]})
    comment = comment_for({}, compiled(many))
    headline, _, body = comment.partition("####")
    assert len(comment.encode()) <= LIMIT
    assert ("cut short" in headline, "role: boss" in headline, "role: boss" in body) == (True,) * 3


def test_the_end_of_a_long_list_is_shown():
    roles = [*(f"apps/team-{n}/*" for n in range(200)), "intruder"]
    comment = comment_for({}, compiled(one_part("guardrails", roles=roles)))
    assert "intruder" in comment.partition("<details>")[0]


def test_a_name_cannot_leave_its_code_span():
    comment = comment_for({}, compiled(one_part("guardrails", clusters=["a=`@everyone`"])))
    assert not any("@everyone" in text for text in comment.splitlines()[2].split("`")[::2])
