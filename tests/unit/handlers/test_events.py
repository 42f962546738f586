"""events/ has a sample of all that the stack accepts, and the functions accept each of them."""

import json

import pytest

from eksid.api.connection import connect
from eksid.sandbox.stack.patterns import matches
from eksid.sandbox.stack.template import FUNCTION, Place, resolve
from tests.external.deployed import story
from tests.external.deployed.support import ACCOUNT, REGION, ROOT, SAMPLES, function_for, sample
from tests.support.waiting import while_waiting

TEMPLATE = resolve(
    ROOT / "template.yaml",
    Place("eksid", ACCOUNT, REGION, "http://host.docker.internal:4566"),
    {"PassableRoles": "arn:aws:iam::*:role/*", "Regions": "us-east-1,eu-west-1"},
)
RULES = [rule.properties for rule in TEMPLATE.of_type("AWS::Events::Rule")]


def samples_for(name_or_arn):
    [function] = [f for f in TEMPLATE.of_type(FUNCTION) if name_or_arn in (f.name, f.arn)]
    return [sample(name) for name in SAMPLES if function_for(name) == function.logical_id]


def test_every_event_that_a_rule_accepts_has_a_sample_that_matches_it():
    for rule in (rule for rule in RULES if "EventPattern" in rule):
        pattern = rule["EventPattern"]
        accepted = pattern.get("detail", {}).get("eventName") or pattern["detail-type"]
        for target in rule["Targets"]:
            sampled = [
                event["detail"].get("eventName", event["detail-type"])
                for event in samples_for(target["Arn"])
                if matches(pattern, event)
            ]
            assert sorted(sampled) == sorted(accepted)


def test_every_schedule_has_a_sample_of_its_input():
    for rule in (rule for rule in RULES if "ScheduleExpression" in rule):
        for target in rule["Targets"]:
            assert json.loads(target["Input"]) in samples_for(target["Arn"])


def test_every_event_source_has_a_batch_that_passes_its_filters():
    for mapping in TEMPLATE.of_type("AWS::Lambda::EventSourceMapping"):
        source = mapping.properties
        if "Gates" in source["EventSourceArn"]:
            continue  # its messages hold a URL that CloudFormation has signed
        [batch] = samples_for(source["FunctionName"])
        filters = source.get("FilterCriteria", {}).get("Filters", [{"Pattern": "{}"}])
        assert batch["Records"]
        for record in batch["Records"]:
            assert record["eventSourceARN"] == source["EventSourceArn"]
            assert any(matches(json.loads(each["Pattern"]), record) for each in filters)


@pytest.mark.parametrize("function", sorted({function_for(name) for name in SAMPLES}))
def test_a_function_accepts_its_samples(sandbox, monkeypatch, function):
    while_waiting(monkeypatch, sandbox)
    if function == "Rbac":
        sandbox.update_stack({"ManageRbac": "true"})
    iam, eks = sandbox.client("iam"), sandbox.client("eks")
    story.set_up(sandbox)
    sandbox.settle()

    for name in (name for name in SAMPLES if function_for(name) == function):
        reply = sandbox.invoke(function, sample(name))
        sandbox.settle()

        story.check_reply(name, reply)
        assert [line for line in sandbox.logs if line.get("level") == "ERROR"] == [], name
        assert not sandbox.denied, name
        # An event is only a hint, so one that claims a deletion must not cause one.
        assert story.identities(iam, eks) == story.GRANTED, name


def test_the_log_says_whether_iam_has_the_role_of_an_event(fleet):
    def logged(name):
        fleet.sandbox.invoke("OnIamEvent", sample(f"on_iam_event/{name}"))
        return [line for line in fleet.sandbox.logs if line.get("event") == name][-1]["message"]

    assert logged("TagRole") == "IAM has no such principal"
    story.create_role(fleet.iam)
    assert logged("CreateRole") == "Read a principal"  # though it asks for nothing
    story.tag_role(fleet.iam)
    assert logged("TagRole") == "Read a principal"
    fleet.iam.delete_role(RoleName=story.ROLE)
    assert logged("DeleteRole") == "IAM has no such principal"


def test_a_tagged_role_that_comes_from_a_template_gets_its_access_on_the_event(fleet):
    iam, eks = fleet.iam, fleet.eks()
    story.apply_file(fleet.sandbox)
    story.create_cluster(iam, eks)
    fleet.settle()
    with fleet.events_lost():  # the sandbox has no role templates
        story.create_role(iam)
        story.tag_role(iam)
    assert story.identities(iam, eks) == story.REVOKED
    event = sample("on_iam_event/AcquireRole")
    role = event["detail"]["responseElements"]["role"]
    role["roleId"] = iam.get_role(RoleName=role["roleName"])["Role"]["RoleId"]
    fleet.sandbox.deliver(event)
    fleet.settle()
    assert story.identities(iam, eks) == story.GRANTED


def test_an_agent_that_someone_installs_is_noticed_on_the_event(fleet):
    fleet.sandbox.update_stack({"Mode": "report"})
    fleet.cluster("prod")
    fleet.store(clusterSettings=[{"clusters": "all", "podIdentityAgent": True}])
    assert fleet.row()["state"] == "blocked"
    fleet.eks().create_addon(clusterName="prod", addonName="eks-pod-identity-agent")
    fleet.settle()
    assert fleet.row()["state"] == "external"


def test_a_provider_whose_owner_tag_is_overwritten_gets_it_back_on_the_event(fleet):
    fleet.cluster("prod")
    fleet.store(clusterSettings=[{"clusters": "all", "oidcProvider": True}])
    [provider] = fleet.iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]
    fleet.iam.tag_open_id_connect_provider(
        OpenIDConnectProviderArn=provider["Arn"], Tags=[{"Key": "eksid/owner", "Value": "other"}]
    )
    fleet.settle()
    found = fleet.iam.get_open_id_connect_provider(OpenIDConnectProviderArn=provider["Arn"])
    assert fleet.row()["state"] == "active"
    assert [tag["Value"] for tag in found["Tags"]] == [connect("eksid").stack.store.installation()]


def test_the_env_file_gives_the_functions_what_the_sandbox_gives_them():
    overrides = json.loads((ROOT / "events/env.json").read_text())["Parameters"]
    declared = {}
    for function in TEMPLATE.of_type(FUNCTION):
        declared |= function.properties["Environment"]["Variables"]
    declared["AWS_ENDPOINT_URL"] = TEMPLATE.place.endpoint
    assert overrides == {name: declared[name] for name in overrides}
