"""A self-managed cluster's issuer, as STS would see it."""

import json

from joserfc import jwk, jwt

from tests.support.fleet import arn, trusting

ON = {"SelfManagedClusters": "true", "ManageTrustPolicies": "true", "PassableRoles": arn("apps/*")}
THEIRS = trusting("ec2.amazonaws.com", ["sts:AssumeRole"])
MAPPING = {"name": "api", "role": "api", "clusters": "env=lab", "irsa": ["pay/api"]}
DISCOVERY, KEYS = "lab/.well-known/openid-configuration", "lab/keys.json"


def declaring(*keys):
    """The fields of a file that gives the role api to pay/api on the cluster lab."""
    cluster = {"name": "lab", "tags": {"env": "lab"}, "publicKeys": list(keys)}
    return {"selfManagedClusters": [cluster], "mappings": [MAPPING]}


def objects(s3, bucket):
    keys = [each["Key"] for each in s3.list_objects_v2(Bucket=bucket).get("Contents", ())]
    return {key: s3.get_object(Bucket=bucket, Key=key)["Body"].read() for key in keys}


def irsa_statements(iam, role="api"):
    policy = iam.get_role(RoleName=role)["Role"]["AssumeRolePolicyDocument"]
    return [each for each in policy["Statement"] if "Federated" in each["Principal"]]


class Issuer:
    def __init__(self, sandbox):
        self.s3, self.iam = sandbox.client("s3"), sandbox.client("iam")
        self.bucket, self.host = sandbox.outputs["IssuerBucket"], sandbox.outputs["IssuerUrl"]
        self.url = f"{self.host}/lab"

    def objects(self):
        return objects(self.s3, self.bucket)

    def fetch(self, url):
        assert url.startswith(f"{self.host}/")
        return json.loads(self.objects()[url.removeprefix(f"{self.host}/")])

    def discovery(self):
        return self.fetch(f"{self.url}/.well-known/openid-configuration")

    def jwks(self):
        return self.fetch(self.discovery()["jwks_uri"])

    def verify(self, token):
        """The token's claims. Raises JoseError if the documents do not vouch for it."""
        discovery = self.discovery()
        keys = jwk.KeySet.import_key_set(self.jwks())
        claims = jwt.decode(token, keys, discovery["id_token_signing_alg_values_supported"]).claims
        jwt.JWTClaimsRegistry(
            iss={"essential": True, "value": discovery["issuer"]}, exp={"essential": True}
        ).validate(claims)
        return claims

    def admits(self, token, statements):
        """Whether the token is good, its provider takes its audience, and a statement matches."""
        claims = self.verify(token)
        name, [audience] = claims["iss"].removeprefix("https://"), claims["aud"]
        provider = arn(name, "oidc-provider")
        registered = self.iam.get_open_id_connect_provider(OpenIDConnectProviderArn=provider)
        needed = {
            "Effect": "Allow",
            "Principal": {"Federated": provider},
            "Action": "sts:AssumeRoleWithWebIdentity",
            "Condition": {"StringEquals": {f"{name}:sub": claims["sub"], f"{name}:aud": audience}},
        }
        return audience in registered["ClientIDList"] and any(
            needed.items() <= each.items() for each in statements
        )
