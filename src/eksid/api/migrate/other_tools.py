"""Recognises the files of tools that `import` cannot read, and says what to do instead.

They hold references that only a deployment resolves, so the clusters are the one true source.
"""

import re

_LIVE = (
    "Run `eksid import --live`, which reads what it has made. Before you take a resource out of "
    "{tool}, {keep}, or {tool} deletes it."
)
# Each tool's mark, and how to make it leave a resource in place. CDK writes CloudFormation.
_TOOLS = {
    "Pulumi": (r"urn:pulumi:|\baws(-native)?:(eks|iam)(/\w+)?:[A-Z]", "set retainOnDelete"),
    "CDK": (
        r"aws:cdk:|AWS::CDK::|::AWSCDK-|aws-cdk-lib|/cdk-bootstrap/",
        "set RemovalPolicy.RETAIN",
    ),
    "CloudFormation": (r"\bAWS::\w+::\w|AWSTemplateFormatVersion", "set DeletionPolicy: Retain"),
    "Crossplane": (r"\.(upbound|crossplane)\.io/v\d", "set deletionPolicy: Orphan"),
    "ACK": (r"\.services\.k8s\.aws/v\d", "annotate it services.k8s.aws/deletion-policy: retain"),
}
_TERRAFORM_SOURCE = r'(?m)^\s*(resource|module) "[\w-]+".*\{|"aws_eks_\w+"\s*:\s*\{'


def advice_for(text: str) -> str | None:
    """Returns which tool the text is for, and how to import what that has made, if it is known."""
    if re.search(_TERRAFORM_SOURCE, text):
        return "This is Terraform's source. Give the output of `terraform show -json` instead."
    for tool, (mark, keep) in _TOOLS.items():
        if re.search(mark, text):
            how = _LIVE.format(tool=tool, keep=keep)
            return f"This is for {tool}, whose files eksid does not read. {how}"
    return None
