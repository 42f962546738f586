"""What EKS runs beside the API server: a webhook that turns a token into an entry's identity."""

import base64
import hashlib
import hmac
import json
from contextlib import contextmanager
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

from eksid.sandbox import ACCOUNT
from tests.external.deployed.support import REGION, client
from tests.external.kubernetes.server import answering
from tests.support.fleet import POLICY

PREFIX = "k8s-aws-v1."
SECRET = "sandbox"  # of every session in the sandbox


def opened(token):
    """The token's URL, and that URL's parameters."""
    assert token.startswith(PREFIX)
    assert "=" not in token
    url = urlsplit(base64.urlsafe_b64decode(token.removeprefix(PREFIX) + "==").decode())
    return url, dict(parse_qsl(url.query))


def is_signed_for(token, cluster):
    """Signature Version 4, worked out without botocore."""
    url, query = opened(token)
    signature, scope = query.pop("X-Amz-Signature"), query["X-Amz-Credential"].partition("/")[2]
    request = (
        *("GET", url.path, urlencode(sorted(query.items()), quote_via=quote)),
        *(f"host:{url.netloc}", f"x-k8s-aws-id:{cluster}", "", "host;x-k8s-aws-id"),
        hashlib.sha256().hexdigest(),
    )
    digest = hashlib.sha256("\n".join(request).encode()).hexdigest()
    key = f"AWS4{SECRET}".encode()
    for part in (*scope.split("/"), f"AWS4-HMAC-SHA256\n{query['X-Amz-Date']}\n{scope}\n{digest}"):
        key = hmac.digest(key, part.encode(), "sha256")
    return query["Action"] == "GetCallerIdentity" and key.hex() == signature


class Authenticator:
    def __init__(self, sandbox, cluster):
        self.sandbox = sandbox
        self.cluster = cluster
        self.account = ACCOUNT  # the cluster's

    def user(self, token):
        if not token.startswith(PREFIX) or not is_signed_for(token, self.cluster):
            return None
        key = opened(token)[1]["X-Amz-Credential"].partition("/")[0]
        caller = client("sts", self.sandbox.url, key).get_caller_identity()
        _, role, session = caller["Arn"].split("/")
        eks = self.sandbox.client("eks", account=self.account)
        for arn in eks.list_access_entries(clusterName=self.cluster)["accessEntries"]:
            works = self.sandbox.aws.entry_works(self.account, REGION, self.cluster, arn)
            if arn.split(":")[4] == caller["Account"] and arn.endswith(f"/{role}") and works:
                return self._identity(eks, arn, session)
        return None

    def _identity(self, eks, arn, session):
        which = {"clusterName": self.cluster, "principalArn": arn}
        entry = eks.describe_access_entry(**which)["accessEntry"]
        # Of AWS's own policies, which EKS enforces outside RBAC, only this one is imitated.
        is_admin = any(
            each["policyArn"] == POLICY.format("ClusterAdmin")
            and each["accessScope"]["type"] == "cluster"
            for each in eks.list_associated_access_policies(**which)["associatedAccessPolicies"]
        )
        return {
            "username": entry["username"].replace("{{SessionName}}", session),
            "groups": entry["kubernetesGroups"] + ["system:masters"] * is_admin,
        }


@contextmanager
def webhook(authenticator, folder):
    """Yields the flags that make an API server ask it."""

    def answer(review):
        user = authenticator.user(review["spec"]["token"])
        return review | {"status": {"authenticated": bool(user), "user": user or {}}}

    with answering(answer) as url:
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": "eks", "cluster": {"server": url}}],
            "contexts": [{"name": "eks", "context": {"cluster": "eks"}}],
            "current-context": "eks",
        }
        (folder / "webhook.json").write_text(json.dumps(config))
        yield {
            "authentication_token_webhook_config_file": folder / "webhook.json",
            "authentication_token_webhook_version": "v1",
            "authentication_token_webhook_cache_ttl": "0s",
        }
