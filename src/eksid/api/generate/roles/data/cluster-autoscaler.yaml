summary: Cluster Autoscaler, with auto-discovery
notes:
  - It scales only groups whose tag `eks:cluster-name` is its own cluster's name. EKS sets that tag
    for managed node groups; set it yourself on other groups. This condition is eksid's own.
  - The service account is the example manifest's. With the Helm chart, set
    `rbac.serviceAccount.name` to match.
  - The read actions beyond the cited README are from copies of its later versions, which could not
    be traced to a commit.
checked:
  - source: kubernetes/autoscaler cluster-autoscaler/cloudprovider/aws/README.md
    version: commit 0083dc05726a
  - source: kubernetes/autoscaler cluster-autoscaler/cloudprovider/aws/examples/cluster-autoscaler-autodiscover.yaml
    version: commit 002d5a364e32
statements:
  - Sid: Discover
    Action:
      - autoscaling:DescribeAutoScalingGroups
      - autoscaling:DescribeAutoScalingInstances
      - autoscaling:DescribeLaunchConfigurations
      - autoscaling:DescribeScalingActivities
      - autoscaling:DescribeTags
      - ec2:DescribeImages
      - ec2:DescribeInstanceTypes
      - ec2:DescribeLaunchTemplateVersions
      - ec2:GetInstanceTypesFromInstanceRequirements
      - eks:DescribeNodegroup
    Resource: "*"
  - Sid: ScaleOwnGroups
    Action: [autoscaling:SetDesiredCapacity, autoscaling:TerminateInstanceInAutoScalingGroup]
    Resource: "*"
    Condition:
      StringEquals:
        aws:ResourceTag/eks:cluster-name: ${aws:PrincipalTag/eks-cluster-name}
