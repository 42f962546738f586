summary: The AWS Load Balancer Controller, only registering pods in target groups that you create
notes:
  - It cannot change security groups, so leave `networking` out of each TargetGroupBinding.
  - The policy covers every target group.
checked:
  - source: kubernetes-sigs/aws-load-balancer-controller docs/deploy/installation.md
    version: a copy that installs v2.4.6; its commit is not known
statements:
  - Sid: Discover
    Action:
      - ec2:DescribeInstances
      - ec2:DescribeSecurityGroups
      - ec2:DescribeVpcs
      - elasticloadbalancing:DescribeTargetGroups
      - elasticloadbalancing:DescribeTargetHealth
    Resource: "*"
  - Sid: KeepTargets
    Action:
      - elasticloadbalancing:DeregisterTargets
      - elasticloadbalancing:ModifyTargetGroup
      - elasticloadbalancing:ModifyTargetGroupAttributes
      - elasticloadbalancing:RegisterTargets
    Resource: arn:{partition}:elasticloadbalancing:*:*:targetgroup/*/*
