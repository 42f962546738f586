from datetime import UTC, datetime, timedelta

import pytest
import yaml

from eksid.api.access.model import Resource, access_by
from eksid.api.migrate.coverage import judge_rows
from eksid.api.migrate.sources import read_aws_auth
from eksid_core.kinds.entry.rules import default_username
from eksid_core.kinds.entry.spec import Entry
from eksid_core.model.asks import Access, Group, Username
from eksid_core.model.clusters import ClusterId
from eksid_core.model.keys import ResourceKey
from eksid_core.model.policies import CLUSTER_ADMIN
from eksid_core.model.principals import Identity
from eksid_core.planning.grants import Grant, Placement
from eksid_core.planning.resources import Live, Record
from tests.support.fleet import ACCOUNT, arn, in_minutes, mapping, trusting
from tests.unit.api.access.test_who import refusing
from tests.unit.api.migrate.test_aws_auth import EC2, NODES, config_map, row

NOW = datetime(2026, 1, 2, tzinfo=UTC)
DAY = timedelta(days=1)
OTHER = "999999999999"
ROOT = f"arn:aws:iam::{ACCOUNT}:root"
OPS, ANA = arn("team/Ops"), arn("staff/ana", "user")
IAM = {
    ACCOUNT: {"role/ops": Identity(OPS, "1", NOW - DAY), "user/ana": Identity(ANA, "2", NOW - DAY)}
}
ADMIN = {CLUSTER_ADMIN: ()}
SESSION = "system:node:{{SessionName}}"
LINUX = row("ops", *NODES, username=EC2)
WINDOWS = row("ops", *NODES, "eks:kube-proxy-windows", username=EC2)
FARGATE = row("ops", *NODES, "system:node-proxier", username=SESSION)
HYBRID = row("ops", *NODES, username=SESSION)
MASTER, DEV = row("ops", "system:masters", username="admin"), row("ops", "dev")
COVERED, LESS = "covered covered", "uncovered entry-gives-less"
MISSING, ENDS = "uncovered needs-entry", "uncovered entry-ends"
INERT, INVALID = "inert not-in-force", "unknown invalid-row"
RENAMED = "unknown username-differs"


def entry(*groups, of=OPS, username=None, created=NOW, grants=None, to_be_removed=False, **more):
    key = ResourceKey.of("entry", of)
    live = Live(Entry(username or default_username(of), groups, **more), created=created)
    record = None if grants is None else Record(key, NOW, tuple(grants))
    resource = Resource(key, live, record, to_be_removed=to_be_removed)
    cluster = ClusterId(ACCOUNT, "us-east-1", "prod")
    return list(access_by(resource, cluster))


def grant(ask, **more):
    return Grant(
        "file/f/m", ask, arn=OPS, **{"state": "active", "placement": Placement("there"), **more}
    )


@pytest.fixture
def verdicts(tmp_path):
    def judge(document, *entries):
        path = tmp_path / "aws-auth.yaml"
        path.write_text(yaml.safe_dump(document))
        access = [each for entry in entries for each in entry]
        return [f"{r.state} {r.code}" for r in judge_rows(read_aws_auth(path), access, IAM)]

    return judge


LASTING, FOR_NOW = grant(Group("dev")), grant(Access(CLUSTER_ADMIN, None), expires=NOW + DAY)


@pytest.mark.parametrize(
    ("written", "live", "expected"),
    [
        (DEV, entry("dev", "more"), COVERED),
        (row("OPS", "dev", "system:authenticated"), entry("dev"), COVERED),
        (DEV, None, MISSING),
        (row("ops"), None, MISSING),
        (DEV, entry("Dev"), LESS),
        (DEV, entry(type="EC2_LINUX"), LESS),
        (row("ops", "dev-{{AccountID}}"), entry(f"dev-{ACCOUNT}"), COVERED),
        (row("ops", "u:{{SessionName}}"), entry("u:{{SessionName}}"), LESS),
        (row("ops", "dev", "system:monitoring"), entry("dev"), LESS),
        # Administrators
        (MASTER, entry(policies=ADMIN), COVERED),
        (row("ops", "system:monitoring"), entry(policies=ADMIN), COVERED),
        (MASTER, entry(username="admin", policies={CLUSTER_ADMIN: ("*",)}), LESS),
        (MASTER, entry(username="admin", policies={"AmazonEKSAdminPolicy": ()}), LESS),
        # Usernames
        (row("ops", username="o:{{SessionName}}"), entry(username="o:{{SessionName}}"), COVERED),
        (row("ops", username="o:{{SessionNameRaw}}"), entry(username="o:{{SessionName}}"), RENAMED),
        (DEV | {"username": "{{SessionName}}"}, entry("dev"), RENAMED),
        (DEV | {"username": "Ops"}, entry("dev", username="ops"), RENAMED),
        (row("ops", username="k:{{AccessKeyID}}"), entry(username="k:{{AccessKeyID}}"), RENAMED),
        # Nodes
        (LINUX, entry(type="EC2_LINUX"), COVERED),
        (LINUX, entry(type="EC2_WINDOWS"), COVERED),
        (WINDOWS, entry(type="EC2_WINDOWS"), COVERED),
        (FARGATE, entry(type="FARGATE_LINUX"), COVERED),
        (HYBRID, entry(type="HYBRID_LINUX"), COVERED),
        (LINUX, None, MISSING),
        (FARGATE, None, MISSING),
        (LINUX, entry(policies=ADMIN), LESS),
        (LINUX, entry(type="EC2"), LESS),
        (WINDOWS, entry(type="EC2_LINUX"), LESS),
        (FARGATE, entry(type="HYBRID_LINUX"), LESS),
        (HYBRID, entry(type="EC2_LINUX"), LESS),
        (row("ops", *NODES, "dev", username=EC2), entry(type="EC2_LINUX"), LESS),
        (row("ops", "system:bootstrappers", username=EC2), entry(policies=ADMIN), LESS),
        # Dead entries, and principals that IAM cannot vouch for
        (DEV, entry("dev", created=NOW - 2 * DAY), "uncovered dead-resource"),
        (DEV, entry("dev", of=arn("old/Ops")), "uncovered dead-resource"),
        (row("ops", account=OTHER), entry(of=arn("a/ops", account=OTHER)), "unknown not-checked"),
        (row("ops", account=OTHER), entry(), MISSING),
        (row("gone", "dev"), None, "inert no-such-principal"),
        # Access that ends
        (DEV, entry("dev", grants=[LASTING]), COVERED),
        (DEV, entry("dev", policies=ADMIN, grants=[LASTING, FOR_NOW]), COVERED),
        (MASTER, entry("dev", policies=ADMIN, grants=[LASTING, FOR_NOW]), ENDS),
        (row("ops"), entry(policies=ADMIN, grants=[FOR_NOW]), ENDS),
        (DEV, entry("dev", grants=[grant(Group("dev"), wanted=False)]), ENDS),
        (DEV, entry("dev", grants=[grant(Group("dev"), state="held")]), ENDS),
        (DEV, entry("dev", "x", grants=[grant(Group("x"))]), ENDS),
        (DEV | {"username": "o"}, entry("dev", username="o", grants=[LASTING]), ENDS),
        (row("ops", username="o"), entry(username="o", grants=[grant(Username("o"))]), COVERED),
        (DEV, entry("dev", to_be_removed=True), ENDS),
        (LINUX, entry(type="EC2_LINUX", grants=[]), ENDS),
        # Other kinds of ARN
        ({"rolearn": ANA, "groups": ["dev"]}, entry("dev", of=ANA), COVERED),
        ({"rolearn": arn("ana", "user")}, None, INERT),
        (row("team/Ops", "dev"), None, INERT),
        ({"rolearn": f"arn:aws:sts::{ACCOUNT}:assumed-role/Ops/ana"}, None, INERT),
        ({"rolearn": f"arn:aws:sts::{ACCOUNT}:federated-user/ana"}, entry(of=ANA), MISSING),
        ({"rolearn": ROOT, "groups": ["system:masters"]}, entry(policies=ADMIN), MISSING),
        ({"rolearn": ROOT, "groups": ["system:masters"]}, entry(of=ROOT, policies=ADMIN), COVERED),
        # Rows that may not mean what they seem to
        ({"rolearn": "ops"}, entry(policies=ADMIN), INVALID),
        ({"rolearn": arn("ops"), "group": ["dev"]}, entry(), INVALID),
        ({"rolearn": arn("ops"), "groups": "dev"}, entry("dev"), INVALID),
        ({"sso": {"permissionSetName": "Admin"}}, None, INVALID),
        ("text", None, INVALID),
    ],
)  # fmt: skip
def test_a_row_passes_only_if_it_loses_nothing(verdicts, written, live, expected):
    assert verdicts(config_map(written), *filter(None, [live])) == [expected]


def test_only_the_row_in_force_is_judged(verdicts):
    users = yaml.safe_dump([{"userarn": arn("ops"), "groups": ["dev"]}])
    assert verdicts(config_map(MASTER, DEV), entry("dev")) == [INERT, COVERED]
    assert verdicts(config_map(DEV, MASTER), entry("dev")) == [INERT, LESS]
    assert verdicts(config_map(MASTER, mapUsers=users), entry("dev")) == [LESS, INERT]


def test_a_live_entry_counts_beside_a_dead_one_of_the_same_name(verdicts):
    assert verdicts(config_map(DEV), entry(of=arn("old/Ops")), entry("dev")) == [COVERED]


NO_DASH = f"- rolearn: {arn('ops')}\n  rolearn: {arn('ops')}\n- rolearn: {arn('ops')}"


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (config_map(mapAccounts=f"- '{OTHER}'"), ["uncovered whole-account"]),
        (config_map(mapUsers=yaml.safe_dump([{"userarn": ANA}])), [MISSING]),
        (config_map(mapUsers="- a: [b"), [INVALID]),
        (config_map(mapusers="[]"), [INVALID]),
        (config_map(mapRoles=NO_DASH), [INVALID, COVERED]),
        (config_map() | {"mapUsers": yaml.safe_dump([{"userarn": ANA}])}, [INVALID]),
    ],
)
def test_no_part_of_the_config_map_is_passed_over(verdicts, document, expected):
    assert verdicts(document, entry()) == expected


@pytest.mark.parametrize(
    ("document", "options", "error"),
    [
        ("", ("--cluster", "prod"), "has nothing"),
        (config_map() | {"metadata": {"name": "auth"}}, ("--cluster", "prod"), "ConfigMap /auth"),
        ({"kind": "List", "items": []}, ("--cluster", "prod"), "has nothing"),
        ({"kind": "List", "items": [config_map()] * 2}, ("--cluster", "prod"), "exactly one"),
        (config_map(), (), "--cluster"),
        (config_map(), ("--cluster", "prod", "--offline"), "Leave out"),
    ],
)
def test_anything_but_one_config_map_and_a_cluster_is_refused(cli, document, options, error):
    ran = cli(document, "--check", *options)
    assert (ran.code, ran.out, error in ran.err) == (2, "", True)


def test_a_cluster_can_drop_aws_auth_once_its_import_is_applied(fleet, cli):
    def check(document):
        return cli(document, "--check", "--cluster", "prod", "--json")

    fleet.cluster("prod", mode="CONFIG_MAP")
    sso = "AWSReservedSSO_Admin_00112233aabbccdd"
    fleet.role(f"aws-reserved/sso.amazonaws.com/{sso}")
    fleet.role("team/dev")
    fleet.role("ops", trusting("eks-fargate-pods.amazonaws.com"))
    developers = row("dev", "dev", username="dev:{{SessionName}}")
    document = config_map(row(sso, "system:masters"), developers, FARGATE)
    empty = check(config_map())
    assert (empty.code, empty.json["can_drop"]) == (3, False)

    imported = cli(document, "--cluster", "us-east-1/prod", "--json").json["file"]
    settings = [{"clusters": "prod", "enableAccessEntries": True}]
    fleet.store(mappings=yaml.safe_load(imported)["mappings"], clusterSettings=settings)
    ran = check(document)
    assert (ran.code, ran.json["can_drop"]) == (0, True)
    assert [each["state"] for each in ran.json["rows"]] == ["covered"] * 3

    for action in ("iam:GetRole", "eks:DescribeAccessEntry"):
        with refusing(fleet, action):
            ran = cli(document, "--check", "--cluster", "prod")
        assert (ran.code, "can drop" in ran.out, "Could not read" in ran.err) == (1, False, True)

    with fleet.events_lost():
        fleet.iam.delete_role(RoleName="dev")
        fleet.role("team/dev")
    ran = cli(document, "--check", "--cluster", "prod")
    assert (ran.code, f"uncovered {arn('dev')}" in ran.out) == (3, True)
    assert ran.out.endswith("Keep aws-auth on prod: 1 of 3 rows may lose access.\n")


def test_a_temporary_grant_and_an_entry_held_for_removal_cover_nothing(fleet, cli):
    fleet.sandbox.update_stack({"RemoveForeignAccess": "true"})
    fleet.cluster("prod", mode="API_AND_CONFIG_MAP", creator=True)
    for name in ("oncall", "admin"):
        fleet.role(name)
    fleet.eks().create_access_entry(clusterName="prod", principalArn=fleet.role("old"))
    fleet.store(
        mappings=[mapping("admin", access=["cluster-admin"])],
        clusterSettings=[{"clusters": "prod", "foreignAccess": "remove"}],
    )
    asked = ("--role", "oncall", "--clusters", "prod", "--access", "cluster-admin")
    assert fleet.run("grant", *asked, "--for", "1h", "--reason", "test", "--yes").code == 0
    fleet.settle()
    document = config_map(row("oncall", "system:masters"), row("old"), row("admin", "dev"))
    ran = cli(document, "--check", "--cluster", "prod", "--json")
    assert [each["code"] for each in ran.json["rows"]] == ["entry-ends", "entry-ends", "covered"]

    fleet.store("spare", mappings=[mapping("old", access=["view"], expires=in_minutes(60))])
    ran = cli(config_map(row("old")), "--check", "--cluster", "prod", "--json")
    assert [each["code"] for each in ran.json["rows"]] == ["entry-ends"]


def queued_for_removal(fleet):
    assert fleet.run("apply", fleet.file("ops"), "--yes").code == 0


def untagged_unheard(fleet):
    fleet.allow_everything()
    fleet.tag("ops", clusters="all", groups="dev")
    fleet.store("ops")
    with fleet.events_lost():
        fleet.untag("ops", "clusters", "groups")


def orphaned(fleet):
    fleet.restore([item for item in fleet.table() if "role/ops" not in item["sk"]["S"]])


def foreign_and_frozen(fleet):
    fleet.store("ops")
    fleet.retag("prod", **{"eksid/ignore": "true"})
    fleet.store("strict", clusterSettings=[{"clusters": "prod", "foreignAccess": "remove"}])
    fleet.eks().create_access_entry(
        clusterName="prod", principalArn=arn("ops"), kubernetesGroups=["dev"]
    )


def unasked_and_frozen(fleet):
    fleet.retag("prod", **{"eksid/ignore": "true"})
    fleet.store("ops")


@pytest.mark.parametrize(
    ("doom", "code"),
    [
        (queued_for_removal, "entry-ends"),
        (untagged_unheard, "entry-ends"),
        (orphaned, "orphan"),
        (foreign_and_frozen, "entry-ends"),
        (unasked_and_frozen, "entry-ends"),
    ],
)
def test_an_entry_that_is_going_to_go_covers_nothing(fleet, cli, doom, code):
    def check():
        found = cli(config_map(DEV), "--check", "--cluster", "prod", "--json")
        return found.code, found.json["can_drop"], found.json["rows"][0]["code"]

    fleet.sandbox.update_stack({"RemoveForeignAccess": "true"})
    fleet.cluster("prod", mode="API_AND_CONFIG_MAP")
    fleet.role("ops")
    fleet.store("ops", mappings=[mapping("ops", groups=["dev"])])
    assert check() == (0, True, "covered")
    doom(fleet)
    assert "group:dev" in fleet.entries("prod")["ops"]
    assert check() == (3, False, code)
