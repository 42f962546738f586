summary: The Amazon VPC CNI plugin, on IPv6 clusters
notes:
  - From v1.22.1, the plugin reads subnets and security groups as it starts.
checked:
  - source: aws/amazon-vpc-cni-k8s docs/iam-policy.md
    version: commit 25cb98df300c
  - source: github.com/awsdocs/amazon-eks-user-guide/pull/1248
    version: opened on 2026-07-09, merged
statements:
  - Sid: Discover
    Action:
      - ec2:DescribeInstances
      - ec2:DescribeInstanceTypes
      - ec2:DescribeNetworkInterfaces
      - ec2:DescribeSecurityGroups
      - ec2:DescribeSubnets
      - ec2:DescribeTags
    Resource: "*"
  - Sid: AssignAddresses
    Action: ec2:AssignIpv6Addresses
    Resource: "*"
  - Sid: TagInterfaces
    Action: ec2:CreateTags
    Resource: arn:{partition}:ec2:*:*:network-interface/*
