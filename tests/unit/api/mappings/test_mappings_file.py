import io
import json
import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from eksid.api.mappings import FileErrors, read_mappings, read_mappings_file
from eksid_core.model.asks import Access, Group, PodIdentity, Setting, Username
from eksid_core.model.guardrails import Guardrail
from eksid_core.model.mappings import ClusterSetting, Mapping, MappingsFile
from eksid_core.model.principals import PrincipalRef
from eksid_core.model.selectors import parse_selector

HEAD = "version: 1\nname: platform\n"
FULL = f"""{HEAD}accounts: [012345670123]
mappings:
  - name: deploy
    role: ci-deploy
    clusters: env=prod
    podIdentity:
      - no/123
      - namespace: no
        serviceAccount: 007
        targetRoleArn: arn:aws:iam::{{account}}:role/warehouse
        disableSessionTags: true
        policy: {{Version: 2012-10-17, Statement: [{{Effect: Deny}}]}}
    access: [view, edit@pay-*]
    groups: [équipe]
    expires: 2027-01-31 19:00:00+01:00
  - name: dana
    user: dana
    clusters: [env=prod]
    username: dev:{{user}}
clusterSettings:
  - clusters: env=prod
    oidcProvider: true
    podIdentityAgent: false
    enableAccessEntries: Yes
guardrails:
  - name: pay
    roles: [/apps/pay/*]
    clusters: env=prod
    namespaces: [123, no, 1e3]
    podIdentity: true
    access: [Edit]
    clusterAccess: [view]
    groups: [pay-*]
"""
PROD = parse_selector("env=prod")
VIEW, EDIT = "AmazonEKSViewPolicy", "AmazonEKSEditPolicy"
POLICY = '{"Statement":[{"Effect":"Deny"}],"Version":"2012-10-17"}'
COMPILED = MappingsFile(
    name="platform",
    accounts=("012345670123",),
    mappings=(
        Mapping(
            "deploy",
            PrincipalRef("role", "ci-deploy"),
            PROD,
            (
                PodIdentity("no", "123"),
                PodIdentity("no", "007", "arn:aws:iam::{account}:role/warehouse", True, POLICY),
                Access(VIEW),
                Access(EDIT, "pay-*"),
                Group("équipe"),
            ),
            datetime(2027, 1, 31, 18, tzinfo=UTC),
        ),
        Mapping("dana", PrincipalRef("user", "dana"), PROD, (Username("dev:{user}"),)),
    ),
    cluster_settings=(ClusterSetting(PROD, (Setting("oidc-provider"), Setting("access-entries"))),),
    guardrails=(
        Guardrail(
            "pay", ("apps/pay/*",), PROD, ("123", "no", "1e3"), True, (EDIT,), (VIEW,), ("pay-*",)
        ),
    ),
)


def read(text):
    return read_mappings(text.encode(), "f.yaml")


def refusal(text):
    with pytest.raises(FileErrors) as caught:
        read(text)
    return caught.value


def file_with(**fields):
    return json.dumps({"version": 1, "name": "platform"} | fields)


def mapping(*without, **fields):
    usual = {"name": "m", "role": "r", "clusters": "all", "access": "view"}
    return file_with(mappings=[{k: v for k, v in usual.items() if k not in without} | fields])


def association(**fields):
    return mapping("access", podIdentity={"namespace": "a", "serviceAccount": "b"} | fields)


def policy(written):
    return association(disableSessionTags=True, policy=written)


def guardrail(**fields):
    return file_with(guardrails=[{"name": "g", "roles": "*", "clusters": "all"} | fields])


def test_every_field_is_read_as_it_was_written():
    assert read(FULL) == COMPILED


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le"])
def test_encodings_and_line_ends_change_nothing(encoding, mark, newline, tmp_path):
    path = tmp_path / "f.yaml"
    path.write_bytes((mark + FULL.replace("\n", newline)).encode(encoding))
    assert read_mappings_file(path) == (COMPILED, FULL)


def test_a_dash_reads_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(FULL.encode())))
    assert read_mappings_file(Path("-")) == (COMPILED, FULL)


@pytest.mark.parametrize("name", ["absent.yaml", "."])
def test_an_unreadable_path_is_named(name, tmp_path):
    with pytest.raises(FileErrors, match=re.escape(f"{tmp_path / name}: Cannot read this file")):
        read_mappings_file(tmp_path / name)


@pytest.mark.parametrize("written", ["view edit@a", "view, edit@a", " view,edit@a view\n"])
def test_text_in_place_of_a_list_is_split_into_words(written):
    assert read(mapping(access=written)).mappings[0].asks == (Access(VIEW), Access(EDIT, "a"))


def test_an_item_of_a_list_may_hold_spaces():
    assert read(mapping("access", groups=["Site Admins"])).mappings[0].asks == (
        Group("Site Admins"),
    )


@pytest.mark.parametrize(
    ("written", "accounts"),
    [("All", ("all",)), ("1111-2222-3333 444455556666", ("111122223333", "444455556666"))],
)
def test_accounts_are_all_or_ids(written, accounts):
    assert read(file_with(accounts=written)).accounts == accounts


def test_a_section_whose_items_are_all_commented_out_is_empty():
    assert read(f"{HEAD}mappings:\n# - name: a\n") == MappingsFile("platform")


def test_a_policy_as_json_text_is_stored_like_the_same_in_yaml():
    written = '{\n  "Version": "2012-10-17",\n  "Statement": [ {"Effect": "Deny"} ]\n}\n'
    assert read(policy(written)).mappings[0].asks[0].policy == POLICY


def test_mappings_can_share_fields_through_an_anchor():
    file = read(
        f"{HEAD}x-usual: &usual {{clusters: env=prod, access: view}}\n"
        "mappings: [{<<: *usual, name: a, role: a}, {<<: *usual, name: b, role: b, access: edit}]"
    )
    assert [(each.selector, each.asks) for each in file.mappings] == [
        (PROD, (Access(VIEW),)),
        (PROD, (Access(EDIT),)),
    ]


def test_a_guardrail_can_be_switched_off_without_being_removed():
    assert not read(guardrail(namespaces="a", podIdentity=False)).guardrails[0].pod_identity


def test_the_limit_on_policies_does_not_count_namespaces():
    access = [f"AmazonEKS{n}Policy@{namespace}" for n in range(20) for namespace in "ab"]
    assert len(read(mapping(access=access)).mappings[0].asks) == 40


TWICE = ["a/b", {"namespace": "a", "serviceAccount": "b", "disableSessionTags": True}]
ALLOW = {"name": "g", "roles": "*", "clusters": "all", "groups": "a"}
M, A, G = "mappings[0]", "mappings[0].podIdentity[0]", "guardrails[0]"
MISTAKES = [
    ("# nothing\n", "", "eksid init"),
    ("- a", "", "Expected fields"),
    ("name: a", "", "not a mappings file"),
    ("name: a\nmappings: []", "version", "missing"),
    (file_with(version=2), "version", "upgrade eksid"),
    (file_with(name="a/b"), "name", "cannot be a name"),
    (file_with(accounts=[12345670123]), "accounts[0]", "all 12 digits"),
    (file_with(accounts=[]), "accounts", "no account"),
    (file_with(accounts="all 111122223333"), "accounts", "one or the other"),
    (file_with(guardrail=[]), "guardrail", "Did you mean guardrails?"),
    (file_with(guardrails=[ALLOW, ALLOW]), "guardrails[1].name", "guardrails[0] is also named"),
    (file_with(clusterSettings=[{"clusters": "all"}]), "clusterSettings[0]", "sets nothing"),
    (file_with(mappings="- name: a\n  role: b"), M, "Expected fields"),
    (mapping("role"), M, "names nobody"),
    (mapping("access"), M, "asks for nothing"),
    (mapping(access=[]), M, "asks for nothing"),
    (mapping("clusters"), f"{M}.clusters", "missing"),
    (mapping("clusters", cluster="all"), f"{M}.cluster", "Did you mean clusters?"),
    (mapping("access", pod_identity="a/b"), f"{M}.pod_identity", "Did you mean podIdentity?"),
    (mapping(user="u"), f"{M}.user", "has a role already"),
    (mapping(role=["a", "b"]), f"{M}.role", "a single value"),
    (mapping("role", user="u", podIdentity="a/b"), f"{M}.podIdentity", "only take a role"),
    (mapping(clusters={"env": "prod"}), f"{M}.clusters", "key=value"),
    (mapping(username="dev:{user}"), f"{M}.username", "A role has no {user}"),
    (mapping(username="dev:{usr}"), f"{M}.username", "Nothing fills in {usr}"),
    (mapping(groups=["system:masters"]), f"{M}.groups[0]", "cluster-admin"),
    (mapping(expires=None), f"{M}.expires", "is empty"),
    (mapping(expires="2027-01-31"), f"{M}.expires", "with a zone"),
    (mapping(access=[f"AmazonEKS{n}Policy" for n in range(21)]), f"{M}.access", "21 policies"),
    (mapping(podIdentity=TWICE), f"{M}.podIdentity", "a/b is listed twice"),
    (mapping(podIdentity="pay-*/api"), A, "EKS has no wildcards"),
    (association(namespace="pay-*"), f"{A}.namespace", "EKS has no wildcards"),
    (association(targetRoleArn="warehouse"), f"{A}.targetRoleArn", "not a role's ARN"),
    (association(disableSessionTags="maybe"), f"{A}.disableSessionTags", "true or false"),
    (association(policy=POLICY), f"{A}.policy", "disableSessionTags: true"),
    (policy("{"), f"{A}.policy", "not JSON"),
    (policy("[" * 100_000), f"{A}.policy", "not JSON"),
    (policy('{"Statement": NaN}'), f"{A}.policy", "not JSON"),
    (policy('{"Statement": 1, "Statement": 2}'), f"{A}.policy", "appears twice"),
    (policy(None), f"{A}.policy", "no Statement"),
    (policy({"Statement": "x" * 2048}), f"{A}.policy", "may have 2,048"),
    (guardrail(), G, "allows nothing"),
    (guardrail(access="view"), f"{G}.access", "needs namespaces"),
    (guardrail(podIdentity=True), f"{G}.podIdentity", "needs namespaces"),
    (guardrail(namespaces="a", clusterAccess="edit"), f"{G}.namespaces", "limit only"),
    (guardrail(namespaces="a", access="view@a"), f"{G}.access[0]", "only the policy"),
    (guardrail(groups="a", roles=[]), f"{G}.roles", "covers no role"),
    (guardrail(groups="a", roles="arn:aws:iam::*:role/a"), f"{G}.roles[0]", "path and name"),
    (guardrail(groups="a", roles="apps/"), f"{G}.roles[0]", "path and name"),
]


@pytest.mark.parametrize(
    ("text", "field", "advice"), MISTAKES, ids=[f"{f}: {a}" for _, f, a in MISTAKES]
)
def test_a_mistake_gives_one_problem_with_its_field_and_fix(text, field, advice):
    (problem,) = refusal(text).problems
    assert problem.field == field
    assert advice in problem.message


def test_all_problems_come_at_once_in_the_order_of_their_lines():
    text = f"""{HEAD}mappings:
  - name: a
    rol: a
    clusters: all
    access:
      - view
      - veiw
  - name: a
    role: b
    role: c
    clusters: all
    podIdentity:
      namespace: a
      serviceAcount: b
"""
    assert str(refusal(text)).splitlines() == [
        "f.yaml:5: mappings[0].rol: There is no such field. Did you mean role?",
        "f.yaml:9: mappings[0].access[1]: 'veiw' is not an access policy. Did you mean view?",
        "f.yaml:10: mappings[1].name: mappings[0] is also named 'a'. Rename one.",
        "f.yaml:12: mappings[1].role: This is already set on line 11. Keep one.",
        "f.yaml:16: mappings[1].podIdentity[0].serviceAcount: "
        "There is no such field. Did you mean serviceAccount?",
    ]


def test_a_duplicate_key_alone_refuses_the_file():
    assert [problem.line for problem in refusal(f"{HEAD}name: other").problems] == [3]


def test_a_huge_value_is_abridged_and_the_advice_kept():
    shown = str(refusal(file_with(name="/" * 100_000)))
    assert len(shown) < 700
    assert shown.endswith("starting with a letter or digit.")


def test_a_file_of_faults_is_refused_at_the_first_hundred():
    assert len(refusal(mapping(access="veiw " * 100_000)).problems) == 100
    (problem,) = refusal(mapping(**{f"field{n}": "x" for n in range(10_000)})).problems
    assert "10,004 fields" in problem.message


def test_one_text_means_to_each_field_what_that_field_reads():
    (both,) = read(mapping(access="view", groups="view")).mappings
    assert both.asks == (Access(VIEW), Group("view"))


def test_ten_thousand_mappings_fit():
    item = """  - name: app-{0}
    role: arn:aws:iam::111122223333:role/apps/app-{0}
    clusters: env=prod region:eu-west-1
    podIdentity: [{{namespace: team-{0}, serviceAccount: api}}, team-{0}/worker]
    access: [view, edit@team-{0}]
"""
    file = read(f"{HEAD}mappings:\n" + "".join(map(item.format, range(10_000))))
    assert len(file.mappings) == 10_000
    assert file.mappings[-1].asks[-1] == Access(EDIT, "team-9999")


def assert_read_or_refused(data):
    problems = None
    try:
        assert isinstance(read_mappings(data, "f.yaml"), MappingsFile)
    except FileErrors as errors:
        problems = errors.problems
    assert problems is None or (problems and all(p.line and p.message for p in problems))


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.binary(max_size=60))
def test_any_bytes_are_read_or_refused(data):
    assert_read_or_refused(data)


SYNTAX = [*"[]{}:,-?&*!|>'\"#%\n\t ", "&a ", "*a", "<<: ", "---\n", "\\ud800", "!%ff "]


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.integers(0, len(FULL)), st.integers(0, 20), st.lists(st.sampled_from(SYNTAX), max_size=4))
def test_any_slip_of_the_keyboard_is_read_or_refused(position, cut, typed):
    assert_read_or_refused((FULL[:position] + "".join(typed) + FULL[position + cut :]).encode())


def places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from places(data[key])


WORDS = st.sampled_from(re.findall(r"\w+", FULL)) | st.text(max_size=8)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.data(), VALUES)
def test_any_value_in_any_field_is_read_or_refused(data, value):
    document = yaml.load(FULL, yaml.BaseLoader)
    parent, key = data.draw(st.sampled_from(list(places(document))))
    parent[key] = value
    assert_read_or_refused(yaml.safe_dump(document).encode())
