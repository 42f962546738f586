summary: The Gateway API controller for Amazon VPC Lattice
notes:
  - With `--bucket`, name the buckets for access logs. The controller may change their policies. If
    you keep no access logs in S3, name an empty bucket of your own.
checked:
  - source: aws/aws-application-networking-k8s files/controller-installation/recommended-inline-policy.json
    version: commit 97538159680c
  - source: aws/aws-application-networking-k8s docs/guides/deploy.md
    version: v2.3.0, commit 02de24bdc57d
needs: bucket
statements:
  - Sid: RunLattice
    Action: vpc-lattice:*
    Resource: "*"
  - Sid: Discover
    Action: [ec2:DescribeSecurityGroups, ec2:DescribeSubnets, ec2:DescribeTags, ec2:DescribeVpcs]
    Resource: "*"
  - Sid: TrackByTag
    Action: [tag:GetResources, tag:TagResources, tag:UntagResources]
    Resource: "*"
  - Sid: DeliverAccessLogs
    Action:
      - firehose:TagDeliveryStream
      - logs:CreateLogDelivery
      - logs:DeleteLogDelivery
      - logs:DescribeLogGroups
      - logs:DescribeResourcePolicies
      - logs:GetLogDelivery
      - logs:ListLogDeliveries
      - logs:PutResourcePolicy
      - logs:UpdateLogDelivery
    Resource: "*"
  - Sid: DeliverAccessLogsToBuckets
    Action: [s3:GetBucketPolicy, s3:PutBucketPolicy]
    Resource: "{bucket}"
  - Sid: CreateServiceRoles
    Action: iam:CreateServiceLinkedRole
    Resource:
      - arn:{partition}:iam::*:role/aws-service-role/delivery.logs.amazonaws.com/AWSServiceRoleForLogDelivery
      - arn:{partition}:iam::*:role/aws-service-role/vpc-lattice.amazonaws.com/AWSServiceRoleForVpcLattice
    Condition:
      StringEquals:
        iam:AWSServiceName: [delivery.logs.amazonaws.com, vpc-lattice.amazonaws.com]
