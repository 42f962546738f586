"""Our token against the AWS CLI's."""

import json

import boto3

from eksid_core.adapters.aws import Aws
from eksid_core.adapters.kubernetes import eks_token
from eksid_core.model.clusters import ClusterId
from tests.external.deployed.support import ACCOUNT, TOOLS, environment, run
from tests.external.kubernetes.authenticator import SECRET, is_signed_for, opened


def test_our_token_is_what_aws_eks_get_token_prints(monkeypatch):
    # Signing makes no request, so this names the real STS host without reaching it.
    monkeypatch.delenv("AWS_ENDPOINT_URL")
    keys = {
        "AWS_ACCESS_KEY_ID": "ASIAEXAMPLE",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_SESSION_TOKEN": "a/session+token=",
    }
    printed = run(
        *(TOOLS / "bin/aws", "eks", "get-token", "--cluster-name", "prod", "--region", "eu-west-1"),
        env=environment(AWS_STS_REGIONAL_ENDPOINTS="regional", **keys),
    )
    session = boto3.Session(**{name.lower(): value for name, value in keys.items()})
    ours = eks_token(Aws(session), ClusterId(ACCOUNT, "eu-west-1", "prod"))

    def timeless(token):
        assert is_signed_for(token, "prod")
        assert not is_signed_for(token, "staging")
        url, query = opened(token)
        query["X-Amz-Credential"] = query["X-Amz-Credential"].replace(query["X-Amz-Date"][:8], "")
        return url._replace(query="").geturl(), query | {"X-Amz-Date": "", "X-Amz-Signature": ""}

    assert timeless(ours) == timeless(json.loads(printed)["status"]["token"])
    assert timeless(ours)[0] == "https://sts.eu-west-1.amazonaws.com/"
