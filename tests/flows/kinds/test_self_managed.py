"""Clusters outside EKS: their documents, their provider and their trust statements."""

import json
from datetime import UTC, datetime
from itertools import product

import pytest
import time_machine
import yaml

from eksid.sandbox import ACCOUNT
from eksid.sandbox.stack.policies import like
from eksid.sandbox.stack.template import Place, default_template, resolve
from eksid_core.planning.changes import SOONEST_RETRY
from tests.support.fleet import OPEN_GUARDRAIL, arn
from tests.support.issuers import DISCOVERY, KEYS, ON, THEIRS, Issuer, declaring, irsa_statements
from tests.support.keys import key, private, public

OLD, NEW = public(key("RSA")), public(key("P-256"))


def switch_on(fleet, **parameters):
    fleet.sandbox.update_stack(ON | parameters)
    fleet.role("apps/api", THEIRS)
    return Issuer(fleet.sandbox)


@pytest.fixture
def issuer(fleet):
    return switch_on(fleet)


def there(fleet, issuer):
    """How many documents, providers and trust statements there are."""
    return len(issuer.objects()), len(fleet.providers()), len(irsa_statements(fleet.iam))


def states(fleet):
    return {row["state"] for row in fleet.rows()}


def s3_writes(fleet):
    return fleet.calls("s3").keys() - {"s3:GetObject"}


@pytest.fixture
def stages(fleet, issuer):
    """What was there after each of the functions' writes."""
    seen = []

    def watch(call, proceed):
        response = proceed()
        writes = call.service in ("s3", "iam") and not call.operation.startswith(("Get", "List"))
        if writes and ":role/" in call.caller:
            seen.append(there(fleet, issuer))
        return response

    fleet.sandbox.aws.middleware.append(watch)
    yield seen
    fleet.sandbox.aws.middleware.remove(watch)


def test_the_provider_comes_after_the_documents_and_goes_between_trust_and_them(fleet, stages):
    fleet.store(**declaring(OLD))
    assert stages[-1] == (2, 1, 1)
    assert all(documents == 2 for documents, providers, _ in stages if providers)
    assert states(fleet) == {"active"}
    stages.clear()
    fleet.store()
    assert stages == [(2, 1, 0), (2, 0, 0), (1, 0, 0), (0, 0, 0)]
    assert fleet.rows() == []


def test_a_plan_lists_steps_that_wait_too_and_a_cluster_declared_again_comes_back(fleet, issuer):
    def planned(**fields):
        changes = fleet.run("plan", fleet.file(**fields), "--json").json["changes"]
        return [(each["action"], each["resource"].partition("#")[0]) for each in changes]

    making = [("create", "documents"), ("create", "trust"), ("create", "provider")]
    assert planned(**declaring(OLD)) == making
    assert there(fleet, issuer) == (0, 0, 0)
    fleet.apply(**declaring(OLD))
    assert planned(**declaring(OLD)) == []
    assert planned() == [("delete", "trust"), ("delete", "provider"), ("delete", "documents")]

    fleet.apply(mappings=declaring()["mappings"])
    assert there(fleet, issuer) == (0, 0, 0)
    fleet.apply(**declaring(NEW))
    assert there(fleet, issuer) == (2, 1, 1)


def test_the_provider_waits_for_both_documents_and_they_stay_until_it_is_deleted(fleet, issuer):
    def discovery(call):
        return call.params["Key"] == DISCOVERY

    with fleet.failing("s3:PutObject", "AccessDenied", when=discovery):
        fleet.store(**declaring(OLD))
    assert (list(issuer.objects()), fleet.providers()) == ([KEYS], set())
    with time_machine.travel(datetime.now(UTC) + SOONEST_RETRY):
        fleet.sweep()
        assert there(fleet, issuer) == (2, 1, 1)

        with fleet.failing("iam:DeleteOpenIDConnectProvider", "AccessDenied"):
            fleet.store()
        assert there(fleet, issuer) == (2, 1, 0)
        fleet.sweep(deep=True)
        assert there(fleet, issuer) == (0, 0, 0)


def test_a_removed_clusters_keys_are_not_published_again_on_their_way_out(fleet, issuer, stages):
    fleet.store(**declaring(OLD))
    with fleet.failing("iam:DeleteOpenIDConnectProvider", "AccessDenied"):
        fleet.store()
    bucket = fleet.sandbox.outputs["IssuerBucket"]
    for name in (DISCOVERY, KEYS):
        fleet.sandbox.client("s3").delete_object(Bucket=bucket, Key=name)
    stages.clear()
    fleet.sweep(deep=True)
    assert set(stages) == {(0, 0, 0)}
    assert fleet.rows() == []


def test_a_tag_reaches_a_self_managed_cluster_with_irsa_alone(fleet, issuer):
    fleet.tag("api", clusters="env=lab", irsa="pay/api", access="view", pod_identity="pay/api")
    fleet.store(
        selfManagedClusters=declaring(OLD)["selfManagedClusters"],
        guardrails=[OPEN_GUARDRAIL | {"irsa": True, "editTrust": True}],
    )
    assert there(fleet, issuer) == (2, 1, 1)
    assert fleet.row(kind="irsa")["state"] == "active"
    assert fleet.calls("eks") == {}


def test_changing_only_the_key_file_rotates_the_keys_and_leaves_iam_alone(fleet, issuer):
    for text, algorithms in [(OLD, ["RS256"]), (OLD + NEW, ["RS256", "ES256"]), (NEW, ["ES256"])]:
        fleet.writes()
        (fleet.folder / "sa.pub").write_text(text)
        fleet.apply(**declaring("sa.pub"))
        assert [each["alg"] for each in issuer.jwks()["keys"]] == algorithms
        assert issuer.discovery()["id_token_signing_alg_values_supported"] == sorted(algorithms)
        assert text == OLD or fleet.writes() == {}


def test_a_deep_sweep_repairs_a_deleted_or_edited_document(fleet, issuer):
    fleet.store(**declaring(OLD))
    published = issuer.objects()
    for name, body in product([DISCOVERY, KEYS], [None, b"", b'{"keys": []}', b"\xff" * 500_000]):
        if body is None:
            issuer.s3.delete_object(Bucket=issuer.bucket, Key=name)
        else:
            issuer.s3.put_object(Bucket=issuer.bucket, Key=name, Body=body)
        fleet.sweep(deep=True)
        assert issuer.objects() == published
        assert states(fleet) == {"active"}


def test_a_settled_issuer_shows_only_its_two_documents_and_gets_no_writes(fleet, issuer):
    fleet.store(**declaring(OLD))
    assert readers(issuer)["Principal"] == "*"
    assert issuer.url == f"https://{issuer.bucket}.s3.us-east-1.amazonaws.com/lab"
    stored = issuer.s3.head_object(Bucket=issuer.bucket, Key=KEYS)
    assert stored["ContentType"] == "application/json"
    fleet.writes()
    fleet.sweep(deep=True)
    assert s3_writes(fleet) == set()
    fleet.sweep(deep=True)
    assert fleet.writes() == {}
    assert fleet.run("plan", "--deep").code == 0


def test_documents_that_someone_else_put_there_are_left_alone(fleet, issuer):
    issuer.s3.put_object(Bucket=issuer.bucket, Key=KEYS, Body=b"theirs")
    fleet.store(**declaring(OLD))
    assert "conflict" in states(fleet)
    assert fleet.providers() == set()
    fleet.store()
    assert issuer.objects() == {KEYS: b"theirs"}


def readers(issuer):
    """The bucket policy's one statement, having checked that it covers only the two documents."""
    policy = json.loads(issuer.s3.get_bucket_policy(Bucket=issuer.bucket)["Policy"])
    [statement] = policy["Statement"]
    others = ["", "/", "/keys.json", "/lab/", "/lab/sa.key", "/lab/keys.json.bak"]
    covered = [
        path
        for path in (*others, *(f"/{name}" for name in issuer.objects()))
        for pattern in statement["Resource"]
        if like(f"arn:aws:s3:::{issuer.bucket}{path}", pattern)
    ]
    assert (statement["Action"], covered) == ("s3:GetObject", [f"/{DISCOVERY}", f"/{KEYS}"])
    return statement


def test_behind_cloudfront_the_bucket_is_private_and_the_distribution_is_the_issuer(fleet):
    issuer = switch_on(fleet, IssuerHosting="cloudfront")
    fleet.store(**declaring(OLD))
    assert issuer.url.endswith(".cloudfront.net/lab")
    assert fleet.providers() == {issuer.discovery()["issuer"]} == {issuer.url}
    assert issuer.jwks()["keys"]
    statement = readers(issuer)
    assert statement["Principal"] == {"Service": "cloudfront.amazonaws.com"}
    assert ":distribution/" in statement["Condition"]["StringEquals"]["aws:SourceArn"]
    place = Place("eksid", ACCOUNT, "us-east-1", "")
    template = resolve(default_template(), place, ON | {"IssuerHosting": "cloudfront"})
    [bucket] = template.of_type("AWS::S3::Bucket")
    assert list(bucket.properties["PublicAccessBlockConfiguration"].values()) == [True] * 4


def test_with_the_feature_off_it_is_blocked_by_the_parameters_name_until_it_is_on(fleet):
    fleet.role("apps/api", THEIRS)
    fleet.store(**declaring(OLD))
    assert states(fleet) == {"blocked"}
    assert all("SelfManagedClusters" in row["reason"] for row in fleet.rows())
    assert fleet.writes() == {}
    ran = fleet.run("issuer", "lab")
    assert (ran.code, "SelfManagedClusters=true" in ran.err) == (1, True)
    fleet.sandbox.update_stack(ON)
    fleet.sweep()
    assert there(fleet, Issuer(fleet.sandbox)) == (2, 1, 1)


def test_report_mode_publishes_nothing(fleet):
    issuer = switch_on(fleet, Mode="report")
    fleet.store(**declaring(OLD))
    assert there(fleet, issuer) == (0, 0, 0)


@pytest.mark.parametrize("hosting", ["s3", "cloudfront"])
def test_deleting_the_stack_keeps_the_issuer_and_a_reinstall_owns_it_again(fleet, hosting):
    issuer = switch_on(fleet, IssuerHosting=hosting)
    fleet.store(**declaring(OLD))
    table = fleet.sandbox.outputs["TableName"]
    fleet.sandbox.delete_stack()
    assert there(fleet, issuer) == (2, 1, 1)
    assert readers(issuer)
    kept = {"ExistingIssuerBucket": issuer.bucket, "ExistingIssuerUrl": issuer.host}
    fleet.sandbox.deploy(ON | kept | {"ExistingTable": table})
    fleet.writes()
    fleet.sweep(deep=True)
    assert (fleet.writes(), states(fleet)) == ({}, {"active"})
    fleet.store()
    fleet.sweep()
    assert there(fleet, issuer) == (0, 0, 0)


@pytest.mark.usefixtures("issuer")
def test_applying_a_private_key_stores_and_prints_none_of_it(fleet):
    secret = private(key("RSA"))
    fleet.settle()
    table = {"TableName": fleet.sandbox.outputs["TableName"]}
    before = fleet.sandbox.client("dynamodb").scan(**table)["Items"]
    ran = fleet.run("apply", fleet.file(**declaring(secret)), "--yes")
    assert (ran.code, "private key" in ran.err) == (2, True)
    assert not [line for line in secret.splitlines() if line in ran.out + ran.err]
    assert fleet.sandbox.client("dynamodb").scan(**table)["Items"] == before


def test_the_issuer_command_prints_flags_kubeadm_settings_and_the_trust_we_write(fleet, issuer):
    fleet.store(**declaring(OLD))
    told = fleet.run("issuer", "lab", "--service-account", "pay/api", "--json").json
    assert told["providerArn"] == arn(issuer.url.removeprefix("https://"), "oidc-provider")
    assert told["keyIds"] == [each["kid"] for each in issuer.jwks()["keys"]]
    [printed], [written] = told["trustPolicy"]["Statement"], irsa_statements(fleet.iam)
    assert printed.items() < written.items()

    flags, kubeadm, policy = fleet.run("issuer", "lab").out.split("\n\n")
    assert flags.splitlines()[1:] == told["flags"]
    arguments = yaml.safe_load(kubeadm)["apiServer"]["extraArgs"]
    assert [f"--{each['name']}={each['value']}" for each in arguments] == told["flags"][:2]
    assert "system:serviceaccount:NAMESPACE:NAME" in str(json.loads(policy.partition("\n")[2]))

    ran = fleet.run("issuer", "labs")
    assert (ran.code, "Did you mean" in ran.err) == (2, True)


@pytest.mark.usefixtures("issuer")
def test_asking_a_self_managed_cluster_for_more_than_irsa_says_so(fleet):
    mapping = {"name": "api", "role": "api", "clusters": "env=lab", "access": ["view"]}
    fleet.store(**declaring(OLD) | {"mappings": [mapping]})
    fleet.sweep()
    assert "take only IRSA" in fleet.row(kind="access")["reason"]
    (answer,) = fleet.run("explain", "api", "--json").json["answers"]
    assert "takes only IRSA" in answer["reason"]


@pytest.mark.parametrize(("keys", "overdue"), [((NEW,), True), ((OLD, NEW), False)])
def test_a_withdrawn_key_that_stays_published_is_overdue(
    fleet, issuer, minutes_pass, keys, overdue
):
    fleet.store(**declaring(OLD))
    with fleet.failing("s3:PutObject", "AccessDenied"):
        fleet.store(**declaring(*keys))
        minutes_pass(16)
        fleet.sweep()
    assert fleet.row(kind="issuer")["overdue"] == overdue
    assert any(fleet.metric("NotRevoked")) == overdue
