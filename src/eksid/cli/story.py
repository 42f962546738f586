"""The story that `eksid demo` tells. Whatever it shows, it has read back from EKS and IAM."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from eksid.api import Installation
from eksid.api.choices import DEFAULT_STACK
from eksid.api.connection import connect
from eksid.api.errors import Failed
from eksid.cli.commands.apply import apply
from eksid.cli.grants import say_rows
from eksid.cli.output import say
from eksid.sandbox import Sandbox
from eksid_core.adapters.eks import every
from eksid_core.planning.trust.statements import POD_STATEMENT
from eksid_core.readiness.rows import recorded_rows

CLUSTER = "prod-eu"
FILE = """\
version: 1
name: platform
clusterSettings:
  - {clusters: env=prod, oidcProvider: true}
guardrails:
  - name: payments-team
    roles: ["apps/payments/*"]
    clusters: env=prod
    namespaces: [payments]
    podIdentity: true
    access: [view, edit]
"""


def tell() -> None:
    """Starts a sandbox, and runs the story in it."""
    with Sandbox(background=False, create_seconds=600) as sandbox:
        os.environ.update(sandbox.environment())
        _Story(sandbox).tell()


class _Story:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        self.iam = sandbox.client("iam")
        self.eks = sandbox.client("eks", "eu-west-1")

    def tell(self) -> None:
        say(f"A local AWS is running at {self.sandbox.url}, with the eksid stack in it.")
        self.sandbox.fire("RoutineSweep")
        self.sandbox.settle()
        self._chapter(
            "1. An administrator applies a guardrail: what the payments team may ask for."
        )
        for line in FILE.splitlines():
            say(f"   {line}", "cyan")
        with TemporaryDirectory() as folder:
            path = Path(folder, "platform.yaml")
            path.write_text(FILE)
            apply([path], yes=True)

        self._chapter("2. The team tags its role. There is no cluster yet.")
        trust = json.dumps({"Version": "2012-10-17", "Statement": [POD_STATEMENT]})
        self.iam.create_role(RoleName="api", Path="/apps/payments/", AssumeRolePolicyDocument=trust)
        self._tag(clusters="env=prod", pod_identity="payments/api", access="edit@payments")
        self._status("pending")

        self._chapter(f"3. Someone creates the cluster {CLUSTER}, tagged env=prod.")
        self._create_cluster()
        self._show(resources=3)

        self._chapter("4. The team asks for kube-system too, and for cluster-admin.")
        self._tag(pod_identity="payments/api kube-system/api", access="edit@payments cluster-admin")
        self._status("denied")
        self._show(resources=3)

        self._chapter("5. Someone deletes the association by hand.")
        (association,) = self._associations()
        self.eks.delete_pod_identity_association(clusterName=CLUSTER, associationId=association)
        say(f"   deleted {association}", "cyan")
        self._show(resources=3)

        self._chapter("6. The role's credentials leak. An administrator revokes it.")
        self._revoke()
        self._show(resources=1)

        self._chapter("7. The administrator reinstates it, and its tags count again.")
        say("   eksid reinstate api", "cyan")
        Installation().reinstate(Installation().plan_reinstatement("api"))
        self._show(resources=3)

        self._chapter("8. The team removes its tags.")
        keys = ["eksid/clusters", "eksid/pod-identity", "eksid/access"]
        self.iam.untag_role(RoleName="api", TagKeys=keys)
        self._show(resources=1)
        self._chapter("To try it yourself: eksid sandbox")

    def _chapter(self, title: str) -> None:
        say()
        say(title, bold=True)

    def _tag(self, **values: str) -> None:
        tags = [{"Key": f"eksid/{k.replace('_', '-')}", "Value": v} for k, v in values.items()]
        self.iam.tag_role(RoleName="api", Tags=tags)
        for tag in tags:
            say(f"   {tag['Key']} = {tag['Value']}", "cyan")

    def _revoke(self) -> None:
        say('   eksid revoke api --reason "leaked in a build log"', "cyan")
        eksid = Installation()
        # The sandbox works only when it is told to, so there is nothing to wait for here.
        eksid.revoke(eksid.plan_revocation("api", reason="leaked in a build log"), timeout=0)

    def _create_cluster(self) -> None:
        role = self.iam.create_role(RoleName="cluster", AssumeRolePolicyDocument=_CLUSTER_TRUST)
        self.eks.create_cluster(
            name=CLUSTER,
            roleArn=role["Role"]["Arn"],
            resourcesVpcConfig={"subnetIds": ["subnet-1", "subnet-2"]},
            accessConfig={
                "authenticationMode": "API",
                "bootstrapClusterCreatorAdminPermissions": False,
            },
            tags={"env": "prod"},
        )

    def _status(self, state: str) -> None:
        self.sandbox.settle()
        rows = recorded_rows(connect(DEFAULT_STACK).stack)
        say_rows([row for row in rows if row.state == state and row.principal])

    def _show(self, resources: int) -> None:
        self.sandbox.settle()
        lines = list(self._live())
        say("EKS and IAM now have:")
        for line in lines:
            say(f"   {line}", "green")
        if len(lines) != resources:
            raise Failed(f"The story expected {resources} resources here. Please report this.")

    def _associations(self) -> list[str]:
        found = every(
            self.eks, "list_pod_identity_associations", "associations", clusterName=CLUSTER
        )
        return [association["associationId"] for association in found]

    def _live(self) -> Iterator[str]:
        for id in self._associations():
            reply = self.eks.describe_pod_identity_association(
                clusterName=CLUSTER, associationId=id
            )
            text = "{namespace}/{serviceAccount} -> {roleArn} ({associationId})"
            yield f"association    {text.format(**reply['association'])}"
        for arn in every(self.eks, "list_access_entries", "accessEntries", clusterName=CLUSTER):
            policies = [
                f"{policy['policyArn'].rpartition('/')[2]} in "
                + (", ".join(policy["accessScope"].get("namespaces", ())) or "the cluster")
                for policy in every(
                    self.eks,
                    "list_associated_access_policies",
                    "associatedAccessPolicies",
                    clusterName=CLUSTER,
                    principalArn=arn,
                )
            ]
            yield f"access entry   {arn}: {'; '.join(policies)}"
        for provider in self.iam.list_open_id_connect_providers()["OpenIDConnectProviderList"]:
            yield f"OIDC provider  {provider['Arn'].partition('/')[2]}"


_CLUSTER_TRUST = json.dumps(
    {
        "Version": "2012-10-17",
        "Statement": [
            {
                "Effect": "Allow",
                "Principal": {"Service": "eks.amazonaws.com"},
                "Action": "sts:AssumeRole",
            }
        ],
    }
)
