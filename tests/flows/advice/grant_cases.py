"""The fixes that `explain` and `status` print for grants."""

from tests.flows.advice.user import AGENT, case, found, pasted, pods, policy
from tests.flows.promises.test_surprises import deploy_on_a_copy
from tests.support.fleet import OPEN_GUARDRAIL, Fleet, arn, in_minutes, mapping, trusting

EXPLAIN, STATUS = ("explain", "api"), ("status",)
POD = {"clusters": "env=prod", "pod_identity": "shop/api"}
EC2 = trusting("ec2.amazonaws.com", ["sts:AssumeRole"])
SHOP = {"name": "shop", "clusters": "all", "namespaces": "shop", "podIdentity": True}
MEMBER = "222222222222"


def approve(user, advice):
    found("approve", advice)
    (hold,) = {row["hold"] for row in user.rows(state="held")}
    assert user.run("approve", hold).code == 0


def old_cluster(user):
    """Its creator administers it unseen, until access entries show that."""
    user.iam.create_user(UserName="sandbox-admin")
    user.cluster("old", mode="CONFIG_MAP")
    user.settle()


def join(user):
    """Adds a member account with a spoke, and returns it."""
    user.deploys(Accounts=MEMBER)
    user.sandbox.members[MEMBER] = "ACTIVE"
    deploy_spoke(user)
    user.sweep()
    return Fleet(user.sandbox, user.folder, user.capsys, MEMBER)


def deploy_spoke(user, **parameters):
    people = {"AdministratorPrincipals": user.arn("sandbox-admin", "user")}
    user.sandbox.deploy_spoke(MEMBER, "us-east-1", people | parameters)


# ---- Tags and guardrails ----


@case("no-guardrail")
def paste_a_guardrail_for_each_ask(user):
    user.deploys(PassableRoles=arn("apps/*"))
    user.role("api", policy(pods()), **POD, access="view@shop")
    user.settle()
    yield EXPLAIN
    fixes = [answer["fix"] for answer in user.run(*EXPLAIN, "--json").json["answers"]]
    user.deploys(PassableRoles=found(r"add (\S+) to the stack's PassableRoles", " ".join(fixes)))
    user.store(guardrails=[pasted(fix) for fix in fixes])


@case("outside-guardrail")
def paste_a_wider_guardrail(user):
    user.store(guardrails=[SHOP | {"roles": "apps/shop/*"}])
    user.role("apps/shop/api", clusters="all", access="view")
    user.settle()
    user.store("more", guardrails=[pasted((yield EXPLAIN))])


@case("no-guardrail")
def move_the_role_under_its_teams_path(user):
    user.deploys(PassableRoles=arn("apps/*"))
    others = [
        {"name": "web", "namespaces": "web", "roles": "apps/a/*"},
        {"name": "x", "roles": "a/*"},
    ]
    user.store(guardrails=[SHOP | each for each in (*others, {"roles": "apps/shop/*"})])
    user.role("api", policy(pods()), **POD)
    user.settle()
    path = found(r"the path /(\S+/)\. ", (yield EXPLAIN))
    assert path in user.row()["reason"]
    user.iam.delete_role(RoleName="api")
    user.role(f"{path}api", policy(pods()), **POD)


@case("no-guardrail", cluster=False)
def give_the_guardrails_file_its_accounts(user):
    member = join(user)
    user.store("teams", guardrails=[OPEN_GUARDRAIL])
    member.cluster("shop")
    member.role("api", clusters="all", access="view")
    user.settle()
    advice = yield STATUS
    assert user.run(*EXPLAIN, "--json").json["answers"][0]["fix"] in advice
    accounts = [found(r'add "(\d+)" to accounts, beside the hub', advice), user.account]
    user.store(found(r"The file (\S+)", advice), accounts=accounts, guardrails=[OPEN_GUARDRAIL])


@case("node-role")
def tag_another_role(user):
    user.allow_everything()
    user.role("workers", EC2, clusters="all", access="view")
    user.node_group("prod", "main")
    user.sweep()
    found("Tag a role of its own", (yield STATUS))
    user.untag("workers", "clusters", "access")
    user.role("api", clusters="all", access="view")


@case("invalid-tags")
def correct_the_value(user):
    user.allow_everything()
    user.role("api", clusters="all", access="veiw")
    user.settle()
    user.tag("api", access=found(r"Did you mean (\w+)", (yield EXPLAIN)))


@case("misnamed-tag")
def rename_the_tags(user):
    user.allow_everything()
    user.role("api", policy(pods()))
    tags = {"eksid:clusters": "env=prod env=dev", "eksid:pod-identity": "shop/api"}
    user.iam.tag_role(RoleName="api", Tags=[{"Key": k, "Value": v} for k, v in tags.items()])
    user.aws((yield EXPLAIN))


@case("stray-tag")
def correct_the_suffix(user):
    user.allow_everything()
    user.role("api", clusters__staging="all", access__staging="view", clusters__stagin="prod")
    user.settle()
    advice = yield ("doctor",)
    user.iam.untag_role(RoleName="api", TagKeys=[found(r"(eksid/\S+):", advice)])
    key = found(r"Did you mean (\S+)\?", advice)
    user.iam.tag_role(RoleName="api", Tags=[{"Key": key, "Value": "prod"}])


@case("not-asked")
def tag_a_role_for_the_service_account(user):
    user.allow_everything()
    user.role("api", policy(pods()))
    advice = yield ("explain", "--cluster", "prod", "--service-account", "shop/api")
    user.aws(advice.replace("ROLE", "api"))


@case("expired")
def give_a_later_time(user):
    user.allow_everything()
    user.role("api", clusters="all", access="view", expires=in_minutes(-1))
    user.settle()
    user.tag(
        "api",
        **{
            found(r"later time in the role's tag eksid/(\w+)", (yield EXPLAIN)): in_minutes(
                60 * 24 * 30
            )
        },
    )


@case("revoked")
def reinstate(user):
    user.asks(access="view")
    user.run("revoke", "api", "--reason", "Leaked", "--yes")
    user.eksid((yield EXPLAIN))


# ---- Files ----


@case("no-match")
def change_the_selector(user):
    user.asks(access="view", clusters="env=dev")
    user.maps(access="view", clusters=found(r"and has (env=\w+)", (yield EXPLAIN)))


@case("near-match", cluster=False)
def write_the_selector_that_was_meant(user):
    user.cluster("blue", env="dev")
    user.sweep()
    user.asks(access="view", clusters="dev")
    user.maps(access="view", clusters=found(r"Did you mean (\S+)\?", (yield STATUS)))
    assert user.entries("blue") == {"api": {"View"}}


@case("no-members")
def add_a_user_to_the_group(user):
    user.iam.create_group(GroupName="devs")
    user.store(mappings=[{"name": "devs", "iamGroup": "devs", "clusters": "all", "access": "view"}])
    found("Add a user", (yield ("explain", "group/devs")))
    user.iam.create_user(UserName="ana")
    user.iam.add_user_to_group(GroupName="devs", UserName="ana")


@case("no-such-principal")
def create_the_role(user):
    user.maps(access="view")
    user.role(found(r"The role (\S+) does not exist\. Create it", (yield EXPLAIN)))


@case("wrong-path")
def write_the_real_arn(user):
    user.role("apps/api")
    user.store(mappings=[mapping("api", access="view") | {"role": arn("api")}])
    real = found(r"of that name is (\S+)\. ", (yield EXPLAIN))
    user.store(mappings=[mapping("api", access="view") | {"role": real}])


@case("name-too-long")
def shorten_the_name(user):
    user.role("api-prod")
    user.store(mappings=[mapping("api", access="view") | {"role": "x" * 62 + "{cluster}"}])
    found("Shorten the rest of the name", (yield STATUS))
    user.store(mappings=[mapping("api", access="view") | {"role": "api-{cluster}"}])


@case("foreign-role", brings=["other-account"])
def map_a_local_role_with_a_target(user):
    far = arn("far", account="444455556666")
    user.store(mappings=[mapping("api", podIdentity="shop/api") | {"role": far}])
    field = found(r"Map a local role, and give this one as its (\w+)", (yield STATUS))
    user.asks(podIdentity=[{"namespace": "shop", "serviceAccount": "api", field: far}])


@case("tied")
def remove_one_request(user):
    for role in ("api", "rival"):
        user.role(role, policy(pods()))
    user.store(mappings=[mapping(role, podIdentity="shop/api") for role in ("api", "rival")])
    found("Remove all the requests but one", (yield STATUS))
    user.maps(podIdentity="shop/api")


@case("outranked")
def remove_one_of_the_two(user):
    user.allow_everything()
    user.asks(podIdentity="shop/api")
    user.role("rival", policy(pods()), **POD)
    user.settle()
    found("Remove one of the two", (yield STATUS))
    user.untag("rival", *POD)


@case("needs-manifests")
def print_the_manifests(user):
    user.role("api")
    reader = {"reader": {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}}
    user.store(accessPolicies=reader, mappings=[mapping("api", access="reader@shop")])
    manifests = user.eksid((yield STATUS)).out
    (group,) = user.entry("prod", arn("api"))["kubernetesGroups"]
    assert group in manifests
    user.store()  # eksid cannot see what is applied, so it says this while the grant lasts


# ---- Trust, and what else pods need ----


@case("trust-refuses")
def paste_the_pod_identity_statement(user):
    user.asks(trust=EC2, podIdentity="shop/api")
    user.trusts("api", pasted((yield EXPLAIN)))


@case("trust-refuses", brings=["no-session-tags"])
def paste_the_statement_without_session_tags(user):
    ask = {"namespace": "shop", "serviceAccount": "api", "disableSessionTags": True}
    user.asks(trust=EC2, podIdentity=[ask])
    user.trusts("api", pasted((yield EXPLAIN)))


@case("trust-refuses")
def paste_the_statement_beside_one_that_lacks_tag_session(user):
    half = pods() | {"Action": "sts:AssumeRole"}
    user.asks(trust=policy(half), podIdentity="shop/api")
    user.trusts("api", half, pasted((yield STATUS)))


@case("trust-refuses")
def paste_the_irsa_statement(user):
    user.asks(trust=EC2, irsa="shop/api")
    user.trusts("api", pasted((yield EXPLAIN)))


@case("trust-outlasts")
def paste_the_statement_that_ends(user):
    user.asks(trust=EC2, irsa="shop/api")
    user.trusts("api", pasted(user.row(kind="irsa")["reason"]))
    user.maps(irsa="shop/api", expires=in_minutes(60 * 24 * 30))
    user.trusts("api", pasted((yield EXPLAIN)))


def irsa_without_a_provider(user):
    user.deploys(ManageOidcProviders="false")
    user.asks(trust=EC2, irsa="shop/api")
    user.trusts("api", pasted(user.run(*EXPLAIN, "--json").json["answers"][0]["fix"]))
    user.settle()


@case("no-provider")
def create_the_provider(user):
    irsa_without_a_provider(user)
    user.aws((yield EXPLAIN))


@case("provider-lacks-audience")
def add_the_audience(user):
    user.iam.create_open_id_connect_provider(Url=user.issuer("prod"), ClientIDList=["other"])
    irsa_without_a_provider(user)
    user.aws((yield EXPLAIN))


@case("no-agent")
def ask_for_the_agent(user):
    user.eks().delete_addon(clusterName="prod", addonName=AGENT)
    user.asks(podIdentity="shop/api")
    user.sets(**{found("podIdentityAgent", (yield EXPLAIN)): True})


@case("agent-unhealthy")
def read_the_agents_health(user):
    user.asks(podIdentity="shop/api")
    with user.replies("DescribeAddon", '"ACTIVE"', '"DEGRADED"'):
        assert user.aws((yield EXPLAIN))["addon"]["status"] == "DEGRADED"


@case("agent-not-on-hybrid", cluster=False)
def run_the_agent_on_hybrid_nodes(user):
    hybrid = {"remoteNetworkConfig": {"remoteNodeNetworks": [{"cidrs": ["10.80.0.0/16"]}]}}
    user.cluster("prod", more=hybrid)
    user.asks(podIdentity="shop/api")
    user.eks().create_addon(clusterName="prod", addonName=AGENT)
    user.settle()
    user.aws((yield EXPLAIN))


@case("fargate-pods")
def ask_for_irsa_on_fargate(user):
    user.deploys(ManageTrustPolicies="true")
    profile = {"podExecutionRoleArn": user.role("fargate"), "selectors": [{"namespace": "shop"}]}
    user.eks().create_fargate_profile(clusterName="prod", fargateProfileName="shop", **profile)
    user.asks(podIdentity="shop/api")
    user.maps(**{found(r"Ask for (\w+)", (yield EXPLAIN)): "shop/api"})


# ---- The stack's parameters ----


@case("not-passable")
def make_the_role_passable(user):
    user.deploys(PassableRoles=arn("apps/*"))
    user.asks(podIdentity="shop/api")
    user.deploys(**{found(r"stack's (\w+) .* Add it", (yield EXPLAIN)): arn("api")})
    user.sweep()


def node_policy(user):
    user.role("workers", EC2)
    allow = policy({"Effect": "Allow", "Action": "s3:GetObject", "Resource": "*"})
    made = user.iam.create_policy(PolicyName="read", PolicyDocument=allow)["Policy"]["Arn"]
    user.sets(nodePolicies=[{"policy": made, "nodeRoles": ["workers"]}])
    return made


@case("switched-off")
def switch_it_on(user):
    user.deploys(AttachablePolicies=node_policy(user))
    user.deploys((yield STATUS))
    user.sweep()


@case("not-attachable")
def make_the_policy_attachable(user):
    user.deploys(ManageNodePolicies="true", AttachablePolicies=arn("other", "policy"))
    node_policy(user)
    advice = yield STATUS
    user.deploys(**{found(r"stack's (\w+)\. Add it", advice): found(r"arn:\S+", advice)})
    user.sweep()


@case("report-mode")
def enforce(user):
    user.deploys(Mode="report")
    user.asks(access="view")
    advice = yield EXPLAIN
    user.deploys(advice)
    user.eksid(advice)


@case("region-not-managed")
def add_the_region(user):
    user.cluster("far", "eu-west-1")
    user.settle()
    user.deploys(Regions="us-east-1")
    user.asks(access="view")
    user.deploys(
        Regions="us-east-1," + found(r"Add (\S+) to the stack's parameter Regions", (yield STATUS))
    )
    user.sweep()


@case("account-left", cluster=False)
def release_what_is_in_the_account(user):
    member = join(user)
    member.cluster("shop")
    member.role("api")
    user.store(accounts="all", mappings=[mapping("api", access="view", clusters="shop")])
    user.deploys(ExcludedAccounts=MEMBER)
    user.sweep()
    user.store()
    user.eksid((yield STATUS))


# ---- The cluster ----


@case("no-access-entries", brings=["administrator"], cluster=False)
def enable_access_entries(user):
    old_cluster(user)
    user.asks(access="view")
    user.sets(**{found(r"Set (\w+): true", (yield EXPLAIN)): True})


@case("frozen")
def remove_the_tag(user):
    user.retag("prod", **{"eksid/ignore": "true"})
    user.asks(access="view")
    key = found(r"Remove the cluster's tag (\S+)\.", (yield EXPLAIN))
    user.eks().untag_resource(resourceArn=user.describe("prod")["arn"], tagKeys=[key])


@case("cluster-failed")
def create_the_cluster_again(user):
    with user.replies("DescribeCluster", '"ACTIVE"', '"FAILED"'):
        user.sweep()
        user.asks(access="view")
        found("Delete it and create it again", (yield EXPLAIN))
        user.eks().delete_cluster(name="prod")
        user.settle()
    user.cluster("prod")
    user.settle()
    assert user.entries("prod") == {"api": {"View"}}


@case("cluster-not-ready")
def wait_for_the_cluster(user):
    user.asks(access="view")
    with user.replies("DescribeCluster", '"ACTIVE"', '"CREATING"'):
        user.cluster("new")
        advice = yield (*EXPLAIN, "--cluster", "new")
    user.eksid(advice)


# ---- The resource ----


@case("queued")
def wait_for_the_work(user):
    user.asks(access="view")
    user.delete_entry("api")
    user.run("sync", "--deep")
    user.eksid((yield EXPLAIN))


@case("not-swept")
def wait_after_a_lost_event(user):
    user.allow_everything()
    with user.events_lost():
        user.role("api", clusters="all", access="view")
    user.eksid((yield EXPLAIN), slice(1))


@case("drifted")
def wait_after_a_lost_deletion(user):
    user.asks(access="view")
    with user.events_lost():
        user.delete_entry("api")
    user.eksid((yield EXPLAIN), slice(1))


@case("aws-refused")
def remove_the_cause_and_sync(user):
    with user.failing("eks:CreateAccessEntry"):
        user.asks(access="view")
    user.eksid((yield EXPLAIN))


@case("foreign-resource")
def adopt(user):
    user.role("api")
    user.by_hand("api", "Edit")
    user.maps(access="view")
    user.eksid((yield EXPLAIN))


@case("foreign-resource")
def give_someone_elses_node_entry_its_policy(user):
    user.role("api", EC2)
    user.by_hand("api", type="EC2")
    user.maps(type="EC2", access="AmazonEKSAutoNodePolicy")
    user.aws((yield STATUS))
    assert "AutoNode" in user.entries("prod")["api"]


@case("foreign-resource")
def ask_for_the_node_entrys_type(user):
    user.role("api", EC2)
    user.by_hand("api", type="EC2_LINUX")
    user.maps(type="EC2_WINDOWS")
    user.maps(type=found(r"Ask for type: (\w+)", (yield EXPLAIN)))


@case("no-node-policy")
def give_the_policy_that_no_mapping_asks_for(user):
    user.role("api", EC2)
    user.by_hand("api", type="EC2")
    user.maps(type="EC2")
    user.aws((yield EXPLAIN))


@case("no-node-policy")
def ask_for_the_policy(user):
    user.asks(trust=EC2, type="EC2")
    user.maps(type="EC2", access=found(r"access: \[(\w+)\]", (yield EXPLAIN)))


@case("dead-resource")
def delete_the_dead_entry(user):
    user.role("api")
    user.by_hand("api", "View")
    user.iam.delete_role(RoleName="api")
    user.minutes_pass(10)
    user.asks(access="view")
    found("Delete it, and eksid makes", (yield EXPLAIN))
    user.delete_entry("api")


def lose_the_records(user):
    user.restore([item for item in user.table() if not item["pk"]["S"].startswith("resources#")])
    user.sweep(deep=True)


@case("orphan")
def adopt_the_orphan(user):
    user.asks(access="view")
    lose_the_records(user)
    user.eksid((yield STATUS))


@case("not-revoked", brings=["foreign-access"])
def release_trust_that_is_not_eksids(user):
    user.sets(oidcProvider=True)
    user.asks(trust=EC2, irsa="shop/api")
    user.trusts("api", pasted(user.row(kind="irsa")["reason"]))
    user.settle()
    user.store()
    user.eksid((yield STATUS))


@case("unreadable-item")
def delete_the_damaged_item(user):
    user.asks(access="view")
    damaged = {"body": {"S": "{"}}
    user.restore([i | damaged if i["sk"]["S"] == "role/api" else i for i in user.table()])
    advice = yield ("doctor",)
    user.aws(advice)
    user.eksid(advice)
    assert user.run(*EXPLAIN).code == 0


# ---- Foreign access ----


def stranger(user, *policies):
    user.deploys(RemoveForeignAccess="true")
    user.role("api")
    user.by_hand("api", *policies)
    user.minutes_pass(1)


@case("foreign")
def allow_the_stranger(user):
    stranger(user, "View")
    user.sets(foreignAccess="report")
    field = found(r"add its principal to (\w+)", (yield STATUS))
    user.sets(foreignAccess="report", **{field: [arn("api")]})


@case("foreign")
def ask_for_what_the_stranger_has(user):
    stranger(user, "View")
    user.sets(foreignAccess="report")
    found("ask for it in a mapping", (yield STATUS))
    user.maps(access="view")


@case("foreign-older")
def approve_the_removal(user):
    stranger(user, "View")
    user.sets(foreignAccess="remove")
    approve(user, (yield STATUS).lower())


@case("foreign-last-admin", brings=["administrator"])
def map_an_administrator(user):
    user.deploys(RemoveForeignAccess="true")
    user.sets(foreignAccess="remove")
    user.minutes_pass(1)
    user.role("api")
    user.by_hand("api", "ClusterAdmin")
    user.settle()
    user.asks("boss", access=found(r"Give a principal (\S+) in a mapping", (yield STATUS)))
    user.sweep()


@case("foreign-returns")
def find_who_makes_it(user):
    user.deploys(RemoveForeignAccess="true")
    user.sets(foreignAccess="remove")
    user.role("api")
    for _ in range(4):
        user.minutes_pass(1)
        user.by_hand("api")
        user.settle()
    assert "sandbox-admin" in user.eksid((yield STATUS)).out
    user.delete_entry("api")


# ---- Holds ----


@case("last-admin", brings=["administrator"])
def give_another_role_cluster_admin(user):
    user.asks(access="cluster-admin")
    user.store()
    user.asks("boss", access=found(r"Give another principal (\S+)", (yield STATUS)))


@case("principal-recreated")
def approve_the_new_role(user):
    user.asks(access="view")
    user.iam.delete_role(RoleName="api")
    user.minutes_pass(10)
    user.role("api")
    user.settle()
    user.eksid((yield EXPLAIN))


@case("unexpected-path")
def write_the_arn(user):
    user.maps(access="view")
    user.minutes_pass(1)
    user.role("apps/api")
    user.settle()
    real = found(r"(arn:\S+) took it", (yield EXPLAIN))
    user.store(mappings=[mapping("api", access="view") | {"role": real}])


@case("retag-gain")
def approve_the_gain(user):
    user.asks(access="view", clusters="env=dev")
    user.minutes_pass(120)
    user.retag("prod", env="dev")
    user.settle()
    user.eksid((yield EXPLAIN))


@case("retag")
def put_the_tags_back(user):
    anyone = trusting()
    user.asks(trust=anyone, podIdentity=[f"shop/a{n}" for n in range(11)], clusters="env=prod")
    user.retag("prod", env="dev")
    user.settle()
    found("Put the tags back", (yield STATUS))
    user.retag("prod", env="prod")


@case("in-use")
def ask_for_the_provider_again(user):
    user.sets(oidcProvider=True)
    (provider,) = user.iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]
    trusted = {
        "Principal": {"Federated": provider["Arn"]},
        "Action": "sts:AssumeRoleWithWebIdentity",
    }
    user.role("legacy", policy({"Effect": "Allow", **trusted}))
    user.store("settings")
    found("Ask for it again", (yield STATUS))
    user.sets(oidcProvider=True)


@case("maybe-in-use")
def let_the_next_sweep_ask(user):
    user.asks(trust=EC2, type="EC2_LINUX")
    with user.failing("eks:ListNodegroups"):
        user.store()
    found("Each sweep asks again", (yield STATUS))
    user.sweep()


@case("maybe-in-use")
def approve_while_aws_will_not_say(user):
    user.asks(trust=EC2, type="EC2_LINUX")
    with user.failing("eks:ListNodegroups"):
        user.store()
        approve(user, (yield STATUS))
        user.settle()
        assert user.entries("prod") == {}


@case("table-replaced")
def sync_and_approve(user):
    user.asks(access="view")
    deploy_on_a_copy(user, user.table())
    user.sweep()
    advice = yield STATUS
    user.eksid(advice)
    approve(user, advice)
