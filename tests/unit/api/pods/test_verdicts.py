"""The verdict for a pod, as a table of cases."""

from dataclasses import replace
from datetime import UTC, datetime

import pytest

from eksid.api.pods.model import SKIP_ANNOTATION, SKIP_LABEL, Node, Pod
from eksid.api.pods.verdicts import Roles, judge
from eksid_core.model.reasons import Reason
from tests.support.fleet import arn
from tests.support.pods import POD_IDENTITY, SECRET, container, irsa, pod

API, OLD = arn("api"), arn("old")
ASSOCIATED, ANNOTATED = Roles(API), Roles(annotation=API, trusting=(API, OLD))
WIRED, UNWIRED = pod(env=POD_IDENTITY), pod()
KEY, URI = "AWS_ACCESS_KEY_ID", "AWS_CONTAINER_CREDENTIALS_FULL_URI"
WITH_SIDECAR = [container(POD_IDENTITY), container({KEY: SECRET}, "proxy")]
FARGATE = {"labels": {"eks.amazonaws.com/fargate-profile": "all"}}
OK, RESTART = ("ok", API, False), ("not-injected", API, True)
REFUSED = Roles(annotation=API, refused=Reason("trust-refuses", "No statement.", "Add one."))
TOKEN = [{"name": "eks-pod-identity-token"}]
UNSUPPORTED = ("unsupported-node", API, False)


def skipping(names):
    return {"annotations": {SKIP_ANNOTATION: names}}


def agentless(compute=None, system="linux"):
    labels = {"eks.amazonaws.com/compute-type": compute, "kubernetes.io/os": system}
    return Node.parse(labels, lacks_agent=True)


def replaced_in(year):
    return Roles(API, recent=((OLD, datetime(year, 1, 1, tzinfo=UTC)),))


def revoked_in(year):
    return Roles(annotation=OLD, former_irsa=((OLD, datetime(year, 1, 1, tzinfo=UTC)),))


# fmt: off
CASES = {
    "wired": (WIRED, ASSOCIATED, OK),
    "too early": (UNWIRED, ASSOCIATED, RESTART),
    "no role": (UNWIRED, Roles(), None),
    "IPv6": (pod(env=POD_IDENTITY | {URI: "http://[fd00:ec2::23]/v1/credentials"}), ASSOCIATED, OK),
    "its own endpoint": (pod(env={URI: "http://localhost"}), Roles(), None),
    "its own endpoint, which the webhook leaves": (
        pod(env={URI: "http://localhost"}, volumes=TOKEN),
        ASSOCIATED, ("not-injected", API, False)),
    "a role's ARN, which the webhook leaves": (
        pod(env={"AWS_ROLE_ARN": API}), ANNOTATED, ("not-injected", API, False)),
    "a role's ARN beside Pod Identity": (
        pod(env=POD_IDENTITY | {"AWS_ROLE_ARN": API}), ASSOCIATED, OK),
    "unscheduled": (pod(nodeName=None, status={"phase": "Pending"}), ASSOCIATED, RESTART),
    "finished": (pod(status={"phase": "Succeeded"}), ASSOCIATED, None),
    "failed": (pod(status={"phase": "Failed"}), ASSOCIATED, None),
    "terminating": (pod(metadata={"deletionTimestamp": "2021-01-01T00:00:00Z"}), ASSOCIATED, None),
    "init container": (
        pod(env=POD_IDENTITY, initContainers=[container(POD_IDENTITY, "init")]), ASSOCIATED, OK),
    "init container added late": (
        pod(env=POD_IDENTITY, initContainers=[container(name="init")]),
        ASSOCIATED, ("not-injected", API, False)),
    "skipped sidecar": (pod(containers=WITH_SIDECAR, metadata=skipping("x,proxy")), ASSOCIATED, OK),
    "opted out": (pod(metadata={"labels": {SKIP_LABEL: ""}}),
        ASSOCIATED, ("not-injected", API, False)),
    "all skipped": (pod(metadata=skipping("app")), ASSOCIATED, ("not-injected", API, False)),
    "keys": (pod(containers=WITH_SIDECAR), ASSOCIATED, ("static-keys", API, False)),
    "keys from a Secret, and too early": (
        pod(env={KEY: {"secretKeyRef": {"name": "aws", "key": "id"}}}),
        ASSOCIATED, ("static-keys", API, False)),
    "an empty key": (pod(env=POD_IDENTITY | {KEY: ""}), ASSOCIATED, OK),
    "keys and no role": (pod(env={KEY: SECRET}), Roles(), None),
    "association gone": (WIRED, Roles(former=(OLD,)), ("no-association", OLD, False)),
    "back to IRSA": (WIRED, ANNOTATED, ("no-association", None, True)),
    "dead association": (
        WIRED, Roles(API, Reason("no-such-principal", "Deleted.", "Sync.")),
        ("no-association", API, False)),
    "older than its role": (WIRED, replaced_in(2021), ("no-association", OLD, True)),
    "newer than its role": (WIRED, replaced_in(2019), OK),
    "IRSA": (pod(env=irsa(API)), ANNOTATED, OK),
    "IRSA by hand": (pod(env=irsa(API)), Roles(trusting=(API,)), OK),
    "IRSA too early": (UNWIRED, ANNOTATED, RESTART),
    "IRSA for another role": (pod(env=irsa(OLD)), ANNOTATED, RESTART),
    "IRSA revoked": (pod(env=irsa(OLD)), revoked_in(2021), ("no-association", OLD, False)),
    "IRSA revoked before it began, and no longer asked for": (
        pod(env=irsa(OLD)), replace(revoked_in(2019), annotation=None), None),
    "an annotation that STS refuses": (pod(env=irsa(API)), REFUSED, ("no-association", API, False)),
    "and too early": (UNWIRED, REFUSED, ("no-association", API, False)),
    "and another role by hand": (pod(env=irsa(OLD)), REFUSED, None),
    "an annotation for an account that is not read": (UNWIRED, Roles(annotation=API), None),
    "still IRSA": (pod(env=irsa(OLD)), ASSOCIATED, ("uses-irsa", API, True)),
    "IRSA in the template": (
        pod(env=POD_IDENTITY | irsa(OLD)), ASSOCIATED, ("uses-irsa", API, False)),
    "IRSA on Fargate": (pod(env=irsa(API), metadata=FARGATE), ANNOTATED, OK),
    "Fargate": (pod(env=irsa(API), metadata=FARGATE), ASSOCIATED, UNSUPPORTED),
    "Windows": (pod(env=POD_IDENTITY, os={"name": "windows"}), ASSOCIATED, UNSUPPORTED),
    "Windows by selector": (
        pod(nodeSelector={"kubernetes.io/os": "windows"}), ASSOCIATED, UNSUPPORTED),
}
# fmt: on


@pytest.mark.parametrize("case", CASES)
def test_a_pods_verdict(case):
    item, roles, expected = CASES[case]
    verdict = judge(Pod.parse(item), roles, Node())
    assert (verdict and (verdict.code, verdict.role, verdict.curable)) == expected
    assert verdict is None or bool(verdict.fix) == (verdict.code != "ok")
    assert SECRET not in repr((Pod.parse(item), verdict))


@pytest.mark.parametrize(
    ("item", "roles", "node", "code", "fix"),
    [
        (WIRED, ASSOCIATED, agentless(), "no-agent", "add-on"),
        (UNWIRED, ASSOCIATED, agentless(), "no-agent", "add-on"),
        (WIRED, ASSOCIATED, agentless("hybrid"), "no-agent", "daemonsets.hybrid.create"),
        (WIRED, ASSOCIATED, agentless("auto"), "ok", ""),
        (WIRED, ASSOCIATED, agentless("fargate"), "unsupported-node", "IRSA"),
        (WIRED, ASSOCIATED, agentless(system="windows"), "unsupported-node", "IRSA"),
        (pod(env=irsa(API)), ANNOTATED, agentless(), "ok", ""),
    ],
)
def test_a_verdict_on_a_node_with_no_agent(item, roles, node, code, fix):
    verdict = judge(Pod.parse(item), roles, node)
    assert (verdict.code, verdict.curable, fix in (verdict.fix or "")) == (code, False, True)


def test_a_pod_with_env_from_is_told_what_was_not_read():
    item = pod(containers=[container(POD_IDENTITY, envFrom=[{"secretRef": {"name": "all"}}])])
    verdict = judge(Pod.parse(item), ASSOCIATED, Node())
    assert (verdict.code, "envFrom" in verdict.reason) == ("ok", True)
