"""AWS managed policies, loaded one by one: moto would parse all 5 MB for each account."""

import json
import re

from moto.iam.aws_managed_policies import aws_managed_policies_data
from moto.iam.models import AWSManagedPolicy

from eksid.sandbox.aws.iam.context import Context


def load(ctx: Context, arn: str) -> None:
    """Gives the account the AWS managed policy with this ARN, if there is one."""
    if ":iam::aws:policy/" not in arn or arn in ctx.backend.managed_policies:
        return
    name = arn.rpartition("/")[2]
    if found := re.search(rf'\n "{re.escape(name)}":\s*', aws_managed_policies_data):
        data, _ = json.JSONDecoder().raw_decode(aws_managed_policies_data, found.end())
        policy = AWSManagedPolicy.from_data(name, ctx.call.account, ctx.call.region, data)
        if policy.arn == arn:
            ctx.backend.aws_managed_policies.append(policy)
            ctx.backend.managed_policies[arn] = policy
