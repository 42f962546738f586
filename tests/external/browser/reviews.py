"""Reviews built directly, with no sandbox."""

from eksid.api.access.inventory import ListedCluster
from eksid.api.access.review.findings import GAP, SEVERITIES, Finding, Path, PathStep, Review
from tests.external.browser.inventories import ACCOUNT, NOW, TEAMS
from tests.support.fleet import arn


def ids(*names):
    return tuple(f"{ACCOUNT}/eu-west-1/{name}" for name in names)


def finding(code, severity, roles=(), clusters=("prod",), summary=None, evidence=(), **more):
    summary = summary or f"Summary of {code}"
    principals = tuple(map(arn, roles))
    fix = more.pop("fix", f"Fix of {code}")
    return Finding(code, severity, summary, principals, ids(*clusters), evidence, fix, **more)


def path(access, service_account, *roles, clusters=("prod",), certain=True):
    return Path(
        (
            PathStep("access", access, ids(*clusters)),
            PathStep("service-account", service_account, ids(*clusters), certain),
            *(PathStep("role", arn(role)) for role in roles),
        )
    )


def review(findings, clusters=("dev", "prod"), unread=()):
    failures = [f"{id}: ListAccessEntries failed with AccessDeniedException" for id in ids(*unread)]
    gaps = [finding(GAP, "high", clusters=unread, evidence=tuple(failures))] if unread else []
    listed = [ListedCluster(ACCOUNT, "eu-west-1", c, c not in unread) for c in (*clusters, *unread)]
    worst_first = sorted(gaps + findings, key=lambda each: SEVERITIES.index(each.severity))
    return Review(NOW, worst_first, listed, failures)


def large():
    """1,000 roles on 100 clusters, one of them unread. Each role has a finding of its own."""
    clusters = [f"cluster-{number:02}" for number in range(99)]
    roles = [f"apps/{TEAMS[number % 5]}/service-{number:03}" for number in range(1000)]

    def paths(access, some, **more):
        return tuple(
            path(access, r.removeprefix("apps/"), r, clusters=clusters, **more) for r in some
        )

    findings = [
        finding("everything", "high", ["on-call"], clusters, paths=paths("cluster-admin", roles)),
        finding("unused", "low", roles, clusters, evidence=tuple(f"{r}: never" for r in roles)),
    ]
    for number, role in enumerate(roles):
        certain = number % 4 > 0
        reached = paths("edit@team", roles[number + 1 : number + 4], certain=certain)
        findings.append(finding("path", "medium", [role], clusters, paths=reached, certain=certain))
    return review(findings, clusters, unread=["cluster-99"])
