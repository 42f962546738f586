from fnmatch import fnmatchcase

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from eksid_core.model import text
from eksid_core.model.text import Invalid


@settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
@given(st.text("ab*", max_size=7), st.text("ab", max_size=7))
def test_a_star_matches_as_it_does_in_a_shell(pattern, name):
    assert text.matches(pattern, name) == fnmatchcase(name, pattern)


@pytest.mark.parametrize("pattern", ["?*", "[a]*", ".*"])
def test_only_the_star_is_special(pattern):
    assert not text.matches(pattern, "a")


@pytest.mark.parametrize(
    "written", ["2027-01-31T18:00Z", "2027-01-31 18:00:00z", "2027-01-31T19:00+01:00"]
)
def test_times_are_kept_in_utc(written):
    assert text.show_time(text.moment(written)) == "2027-01-31T18:00:00Z"


@pytest.mark.parametrize(
    ("check", "written"),
    [
        (text.moment, "2027-01-31T18:00"),
        (text.moment, "2027-02-30T18:00Z"),
        (text.moment, "9999-12-31T23:59-12:00"),
        (text.namespace, "a" * 64),
        (text.namespace, "a.b"),
        (text.namespace, "a\n"),
        (text.service_account, "a..b"),
        (text.service_account, "*"),
        (text.group, "a\tb"),
        (text.username, "eks:admin"),
        (text.username, "ci-{{SessionName}}"),
    ],
)
def test_what_aws_or_kubernetes_would_refuse_is_refused_by_name(check, written):
    with pytest.raises(Invalid) as refusal:
        check(written)
    assert repr(written) in str(refusal.value)


@pytest.mark.parametrize(
    ("check", "written", "advice"),
    [
        (text.group, "system:masters", "cluster-admin"),
        (text.group, "system:nodes", "type: EC2_LINUX"),
        (text.group, "system:bootstrappers", "type: EC2_LINUX"),
        (text.group, "eks:kube-proxy-windows", "type: EC2_LINUX"),
        (text.username, "system:node:{{EC2PrivateDNSName}}", "type: EC2_LINUX"),
        *((text.group, f"{p}:ops", "your own") for p in ("system", "eks", "aws", "amazon", "iam")),
    ],
)
def test_a_reserved_name_is_refused_with_the_advice_that_fits_it(check, written, advice):
    with pytest.raises(Invalid, match=advice) as refusal:
        check(written)
    assert ("cluster-admin" in str(refusal.value)) == (written == "system:masters")
