"""AWS's partitions."""

# The region in which IAM's calls are logged and its events appear.
IAM_REGIONS = {
    "aws": "us-east-1",
    "aws-cn": "cn-north-1",  # the SDK's idea of a global region is wrong here
    "aws-eusc": "eusc-de-east-1",
    "aws-iso": "us-iso-east-1",
    "aws-iso-b": "us-isob-east-1",
    "aws-iso-e": "eu-isoe-west-1",
    "aws-iso-f": "us-isof-south-1",
    "aws-us-gov": "us-gov-west-1",
}
