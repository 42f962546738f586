from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from eksid_core.model.asks import Access, Group, PodIdentity
from eksid_core.model.selectors import parse_selector
from eksid_core.model.tags import NAMES, TagSet, our_tags, parse_tags

API = PodIdentity("payments", "api")
VIEW = Access("AmazonEKSViewPolicy")
EDIT = Access("AmazonEKSEditPolicy", "payments")
PROD = parse_selector("env=prod")
JANUARY = datetime(2027, 1, 31, 18, tzinfo=UTC)
TAGS = {
    "eksid/clusters": "env=prod",
    "eksid/pod-identity": "payments/api",
    "eksid/access": "view edit@payments",
    "eksid/expires": "2027-01-31T18:00Z",
}


def after(changes):
    """The set once TAGS have been edited. None removes a tag."""
    tags = {key: value for key, value in (TAGS | changes).items() if value is not None}
    (tag_set,) = parse_tags(tags, parse_tags(TAGS))
    return tag_set


def test_tags_become_one_set():
    assert parse_tags(TAGS | {"eksid/groups": "deployer", "team": "pay"}) == (
        TagSet("", PROD, (VIEW, EDIT, Group("deployer"), API), JANUARY),
    )


@pytest.mark.parametrize("tags", [{}, {"eksidx/access": "view"}, {"eksid/clusters": "all"}])
def test_tags_that_ask_for_nothing_make_no_set(tags):
    assert parse_tags(tags) == ()


def test_stray_spaces_letter_case_and_repeats_change_nothing():
    typed = {
        "EKSID/Clusters ": " env=prod ",
        "eksid / pod-identity": "payments/api  payments/api",
        " eksid/ACCESS": "View\u00a0EDIT@payments",
        "eksid/expires": " 2027-01-31t18:00z",
    }
    assert parse_tags(typed) == parse_tags(TAGS)


@pytest.mark.parametrize("order", [list, reversed])
def test_a_clean_key_beats_its_twin_with_a_stray_space(order):
    twins = [("eksid/access", "view"), ("eksid/access ", "admin")]
    assert our_tags(dict(order(twins))) == {"eksid/access": "view"}


def test_a_suffix_makes_an_independent_set():
    plain, dev = parse_tags(
        TAGS
        | {
            "eksid/access/dev": "view",
            "eksid/clusters/Dev": "env=dev",
            "eksid/expires/dev": "2028-01-01T00:00Z",
        }
    )
    assert (plain,) == parse_tags(TAGS)
    assert dev == TagSet(
        "dev", parse_selector("env=dev"), (VIEW,), datetime(2028, 1, 1, tzinfo=UTC)
    )
    assert (plain.source, dev.source) == ("tags", "tags/dev")


def test_a_suffixed_set_falls_back_on_the_plain_clusters_and_expiry_but_not_the_asks():
    _, more = parse_tags(TAGS | {"eksid/groups/more": "ops"})
    assert more == TagSet("more", PROD, (Group("ops"),), JANUARY)


def test_a_fault_in_one_set_leaves_the_other_valid():
    plain, more = parse_tags(TAGS | {"eksid/access/more": "veiw"})
    assert plain.errors == ()
    assert more.errors == ("eksid/access/more: 'veiw' is not an access policy. Did you mean view?",)


def test_a_misspelt_suffixed_selector_does_not_fall_back_on_the_plain_one():
    _, dev = parse_tags(TAGS | {"eksid/access/dev": "view", "eksid/cluster/dev": "env=dev"})
    assert dev.selector is None
    assert dev.errors == ("eksid/cluster/dev: eksid has no such tag. Did you mean eksid/clusters?",)


@pytest.mark.parametrize(
    ("suffix", "key"),
    [
        ("staging", "eksid/clusters/stagin"),
        ("stagin", "eksid/clusters/staging"),
        ("staging", "eksid/cluster/stagin"),
        ("production", "eksid/clusters/prod"),
        ("qa", "eksid/clusters/aq"),
        ("staging", "eksid/expires/stagign"),
    ],
)
def test_a_near_miss_of_a_suffix_makes_the_set_that_would_fall_back_invalid(suffix, key):
    sets = parse_tags(TAGS | {f"eksid/access/{suffix}": "admin", key: "env=staging"})
    errors = {each.suffix: each.errors for each in sets}
    assert errors.pop("") == ()
    assert f"/{suffix}?" in errors[suffix][0]
    assert [each[0].partition(":")[0] for each in errors.values()] == [key, key]


def tag_set(suffix, *names):
    values = {"clusters": "env=staging", "expires": "2027-01-01T01:00Z"}
    return {f"eksid/{name}/{suffix}": values.get(name, "edit") for name in names}


def invalid(*tags):
    """The suffixes of the invalid sets, on a role whose plain selector is production."""
    whole = {"eksid/clusters": "env=prod"} | {k: v for each in tags for k, v in each.items()}
    return {each.suffix for each in parse_tags(whole) if each.errors}


TYPOS = [
    *(("staging", typo) for typo in ("stagin", "stagign", "satging", "stagging", "taging")),
    *(("staging", typo) for typo in ("stag1ng", "stg", "stage", "staging/", "/staging")),
    *(("staging-eu", typo) for typo in ("staging", "staging_eu", "stagingeu", "eu-staging")),
    *(("pr-124", typo) for typo in ("pr124", "rp-124", "pr_124")),
    ("qa", "qs"),
    ("dev", "development"),
]
NO_TYPOS = [
    ("pr-125", "pr-126"),
    ("pr-124", "pr-142"),
    ("pr-12", "pr-124"),
    ("pr-9", "pr-10"),
    ("team-a", "team-b"),
    ("prod-eu", "prod-us"),
    ("payments-write", "payments-read"),
    ("staging", "testing"),
    ("preprod", "prod"),
    ("staging", "more"),
]


@pytest.mark.parametrize("limit", ["clusters", "expires"])
@pytest.mark.parametrize(("suffix", "typo"), TYPOS)
def test_a_mistyped_suffix_does_not_free_an_ask_from_its_sets_limits(suffix, typo, limit):
    assert invalid(tag_set(suffix, limit, "access"), tag_set(typo, "access")) == {typo}
    assert invalid(tag_set(suffix, limit), tag_set(typo, "access")) == {suffix, typo}


@pytest.mark.parametrize("limit", ["clusters", "expires"])
def test_a_typo_that_is_copied_to_one_limit_does_not_escape_the_other(limit):
    staging = tag_set("staging", "clusters", "expires", "groups")
    assert invalid(staging, tag_set("stagin", limit, "access")) == {"stagin"}


@pytest.mark.parametrize(
    "key", ["eksid/expires-production", "eksid/expiry.production", "eksid/production/expire"]
)
def test_a_limit_whose_suffix_is_misplaced_stops_its_set(key):
    assert "production" in invalid(tag_set("production", "access"), {key: "2027-01-01T01:00Z"})


@pytest.mark.parametrize(("suffix", "other"), NO_TYPOS)
def test_suffixes_that_differ_in_a_number_or_a_word_are_no_typos(suffix, other):
    limited = tag_set(suffix, "clusters", "expires")
    assert invalid(limited, tag_set(other, "access")) == {suffix}
    assert invalid(limited, tag_set(suffix, "access"), tag_set(other, "access")) == set()


@pytest.mark.parametrize(("suffix", "other"), [("prod-debug", "prod"), ("api", "app")])
def test_a_set_with_a_similar_suffix_is_valid_once_it_has_the_tag_that_its_error_names(
    suffix, other
):
    tags = TAGS | tag_set(suffix, "clusters", "expires", "access") | tag_set(other, "access")
    errors = [error for each in parse_tags(tags) for error in each.errors]
    assert f"Did you mean eksid/access/{suffix}?" in errors[0]
    assert f"add eksid/clusters/{other}." in errors[0]
    assert invalid(tags, tag_set(other, "clusters")) == set()


@pytest.mark.parametrize("name", ["ticket", "jira", "requester", "process", "cost-center"])
def test_an_unrelated_tag_keeps_nothing_that_is_untagged(name):
    unrelated = {f"eksid/{name}": "OPS-1"}
    tags = TAGS | {"eksid/irsa": "payments/old"} | unrelated
    before = parse_tags(tags)

    (left,) = parse_tags(unrelated, before)
    assert (left.selector, left.asks, len(left.errors)) == (None, (), 1)
    (left,) = parse_tags({"eksid/clusters": "env=prod"} | unrelated, before)
    assert left.asks == ()
    (left,) = parse_tags({"eksid/access": "view"} | unrelated, before)
    assert left.selector is None


def test_a_suffix_before_the_name_does_not_let_the_set_fall_back():
    _, dev = parse_tags(TAGS | {"eksid/access/dev": "view", "eksid/dev/clusters": "env=dev"})
    assert (dev.selector, len(dev.errors)) == (None, 1)


@pytest.mark.parametrize(
    "more",
    [{"eksid/access/more": "view"}, {"eksid/access/dev2": "view", "eksid/clusters/dev2": "all"}],
)
def test_a_suffix_that_goes_with_nothing_is_flagged_keeps_nothing_and_spoils_no_other_set(more):
    tags = TAGS | more | {"eksid/clusters/dev": "env=dev"}
    plain, dev, other = parse_tags(tags, parse_tags(tags | {"eksid/access/dev": "admin"}))
    assert (plain.errors, other.errors, dev.asks, dev.selector) == ((), (), (), None)
    assert dev.errors[0].startswith("eksid/clusters/dev: no tag with the suffix dev")


@pytest.mark.parametrize(
    ("key", "value", "advice"),
    [
        ("eksid/podidentity", "a/b", "Did you mean eksid/pod-identity?"),
        ("eksid/group", "a", "Did you mean eksid/groups?"),
        ("eksid/zzz", "a", "Use one of: clusters, expires, pod-identity, irsa, access, groups."),
        ("eksid/pod-identity", "api", "Write namespace/serviceaccount"),
        ("eksid/pod-identity", "Payments/api", "lower-case"),
        ("eksid/pod-identity", "payments-*/api", "EKS has no wildcards"),
        ("eksid/access", "edit@", "not a Kubernetes namespace"),
        ("eksid/access", "edit @payments", "not an access policy"),
        ("eksid/access", "edit@pay*", "only a mappings file"),
        ("eksid/groups", "system:masters", "ask for the cluster-admin policy"),
        ("eksid/groups", "EKSID:admins", "are eksid's"),
        ("eksid/expires", "2027-01-31", "not a time with a zone"),
        ("eksid/clusters", "", "is empty"),
    ],
)
def test_an_error_names_the_tag_and_the_fix(key, value, advice):
    (error,) = after({key: value}).errors
    assert error.startswith(f"{key}: ")
    assert advice in error


def test_every_bad_tag_is_reported():
    errors = after({"eksid/access": "veiw", "eksid/expires": "soon"}).errors
    assert [error.partition(":")[0] for error in errors] == ["eksid/access", "eksid/expires"]


@pytest.mark.parametrize(
    "changes",
    [
        {"eksid/access": "cluster-admin veiw"},
        {"eksid/clusters": "region:europe"},
        {"eksid/expires": "never"},
        {"eksid/access": None, "eksid/acess": "cluster-admin"},
        {"eksid/clusters": None, "eksid/cluster": "all"},
        {"eksid/pod-identity": None, "eksid/pod_identity": "payments/api"},
        {"eksid/access": None, "eksid/access/": "view"},
        {"eksid/ttl": "1h"},
        {"eksid/access": "veiw", "eksid/expires": "2099-01-01T00:00Z"},
        {"eksid/access": "veiw", "eksid/expires": None},
    ],
    ids=str,
)
def test_an_invalid_set_keeps_its_clusters_asks_and_expiry(changes):
    kept = after(changes)
    assert kept.errors
    assert (kept.selector, set(kept.asks), kept.expires) == (PROD, {API, VIEW, EDIT}, JANUARY)


def test_an_invalid_set_can_still_expire_sooner():
    kept = after({"eksid/access": "veiw", "eksid/expires": "2027-01-01T00:00Z"})
    assert kept.expires == datetime(2027, 1, 1, tzinfo=UTC)


def test_untagging_revokes_even_while_another_tag_is_invalid():
    assert after({"eksid/access": "veiw", "eksid/pod-identity": None}).asks == (VIEW, EDIT)


def test_removing_the_clusters_tag_revokes_and_shows_as_invalid():
    left = after({"eksid/clusters": None})
    assert left.selector is None
    assert left.errors[0].startswith("eksid/clusters is missing.")


def test_a_tag_that_never_parsed_has_nothing_to_keep():
    (tag_set,) = parse_tags({"eksid/clusters": "all", "eksid/access": "view veiw"})
    assert tag_set.asks == ()


def test_correcting_a_tag_forgets_what_was_kept():
    fixed = TAGS | {"eksid/access": "view"}
    assert parse_tags(fixed, [after({"eksid/access": "veiw"})]) == parse_tags(fixed)


KEYS = st.builds(
    "eksid/{}{}".format,
    st.sampled_from([*NAMES, "acess", "cluster"]) | st.text(max_size=8),
    st.sampled_from(["", "", "/prod", "/prd", "/"]),
)
WORDS = st.sampled_from([*TAGS.values(), "all", "0001-01-01T00:00+14:00"]) | st.text(max_size=12)
ANY_TAGS = st.dictionaries(KEYS, st.lists(WORDS, max_size=2).map(" ".join), max_size=6)


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(ANY_TAGS, ANY_TAGS)
def test_any_tags_give_sets_that_a_second_reading_leaves_alone(earlier, tags):
    sets = parse_tags(tags, parse_tags(earlier))
    assert all(tag_set.errors or tag_set.selector for tag_set in sets)
    assert parse_tags(tags, sets) == sets
