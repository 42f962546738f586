"""`diff` and `import --check` across accounts, with the operator's policy."""

import yaml

from tests.flows.organization.support import PAY, WEB
from tests.flows.organization.test_commands import take_on
from tests.support.fleet import arn
from tests.unit.api.migrate.test_aws_auth import config_map, row


def test_an_operator_compares_and_checks_the_clusters_of_members(org, tmp_path):
    org.deploy(PAY, OperatorPrincipals=arn("eksid-Operator*"))
    org.populate(org.hub, org.pay, org.web)
    entry = {"clusterName": "prod", "principalArn": org.hub.role("ci")}
    org.pay.eks("prod").create_access_entry(**entry)
    path = tmp_path / "aws-auth.yaml"
    path.write_text(yaml.safe_dump(config_map(row("api", account=PAY), row("ci"))))
    hub, pay, web = (f"{id}/{org.regions[1]}/prod" for id in (org.hub.account, PAY, WEB))
    check = ("import", path, "--check", "--cluster")

    take_on(org, "OperatorPolicy")  # which WEB does not admit
    ran = org.hub.run("diff", hub, pay, "--json")
    assert (ran.code, ran.json["failures"]) == (3, [])
    theirs = {each["principal"] for each in ran.json["second"]["only_here"]}
    assert theirs == {arn("api", account=PAY), arn("ci")}
    assert org.hub.run(*check, pay).code == 0
    assert org.hub.run(*check, web).code == 1
    ran = org.hub.run(*check, "prod")
    assert (ran.code, pay in ran.err) == (2, True)

    org.hub.iam.delete_role(RoleName="ci")
    org.hub.role("ci")
    assert org.hub.run(*check, pay, "--json").json["rows"][1]["code"] == "dead-resource"
