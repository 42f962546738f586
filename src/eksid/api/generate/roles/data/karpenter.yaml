summary: Karpenter's controller
notes:
  - Karpenter's own policy has the cluster's name inside a tag's key. This one tests the value of
    `eks:eks-cluster-name`, which Karpenter also sets, so it cannot end nodes that lack that tag.
  - It is not limited to one region. The node role and the interruption queue are yours to create.
checked:
  - source: aws/karpenter-provider-aws website/content/en/v1.15/getting-started/getting-started-with-karpenter/cloudformation.yaml
    version: v1.15, commit 6d1426c4c515
defaults:
  nodeRole: KarpenterNodeRole-${aws:PrincipalTag/eks-cluster-name}
  queue: &cluster ${aws:PrincipalTag/eks-cluster-name}
statements:
  - Sid: Discover
    Action:
      - ec2:DescribeCapacityReservations
      - ec2:DescribeImages
      - ec2:DescribeInstances
      - ec2:DescribeInstanceStatus
      - ec2:DescribeInstanceTypeOfferings
      - ec2:DescribeInstanceTypes
      - ec2:DescribeLaunchTemplates
      - ec2:DescribePlacementGroups
      - ec2:DescribeSecurityGroups
      - ec2:DescribeSpotPriceHistory
      - ec2:DescribeSubnets
      - iam:ListInstanceProfiles
      - pricing:GetProducts
    Resource: "*"
  - Sid: FindImages
    Action: ssm:GetParameter
    Resource: arn:{partition}:ssm:*::parameter/aws/service/*
  - Sid: ReadOwnCluster
    Action: eks:DescribeCluster
    Resource: &cluster-arn arn:{partition}:eks:*:{account}:cluster/${aws:PrincipalTag/eks-cluster-name}
  - Sid: ReadOwnZonalShifts
    Action: arc-zonal-shift:GetManagedResource
    Resource: "*"
    Condition:
      StringLike:
        arc-zonal-shift:ResourceIdentifier: *cluster-arn
  - Sid: TakeInterruptions
    Action: [sqs:DeleteMessage, sqs:GetQueueUrl, sqs:ReceiveMessage]
    Resource: "{queue}"

  - Sid: LaunchWithSharedResources
    Action: [ec2:CreateFleet, ec2:RunInstances]
    Resource:
      - arn:{partition}:ec2:*::image/*
      - arn:{partition}:ec2:*::snapshot/*
      - arn:{partition}:ec2:*:*:capacity-reservation/*
      - arn:{partition}:ec2:*:*:placement-group/*
      - arn:{partition}:ec2:*:*:security-group/*
      - arn:{partition}:ec2:*:*:subnet/*
  - Sid: LaunchFromOwnTemplates
    Action: [ec2:CreateFleet, ec2:RunInstances]
    Resource: arn:{partition}:ec2:*:*:launch-template/*
    Condition: &own-node
      StringEquals:
        aws:ResourceTag/eks:eks-cluster-name: *cluster
      StringLike:
        aws:ResourceTag/karpenter.sh/nodepool: "*"
  - Sid: CreateAsOwn
    Action: [ec2:CreateFleet, ec2:CreateLaunchTemplate, ec2:RunInstances]
    Resource: &created
      - arn:{partition}:ec2:*:*:fleet/*
      - arn:{partition}:ec2:*:*:instance/*
      - arn:{partition}:ec2:*:*:launch-template/*
      - arn:{partition}:ec2:*:*:network-interface/*
      - arn:{partition}:ec2:*:*:spot-instances-request/*
      - arn:{partition}:ec2:*:*:volume/*
    Condition:
      StringEquals:
        aws:RequestTag/eks:eks-cluster-name: *cluster
      StringLike:
        aws:RequestTag/karpenter.sh/nodepool: "*"
  - Sid: TagWhileCreating
    Action: ec2:CreateTags
    Resource: *created
    Condition:
      StringEquals:
        aws:RequestTag/eks:eks-cluster-name: *cluster
        ec2:CreateAction: [CreateFleet, CreateLaunchTemplate, RunInstances]
      StringLike:
        aws:RequestTag/karpenter.sh/nodepool: "*"
  - Sid: NameOwnNodes
    Action: ec2:CreateTags
    Resource: arn:{partition}:ec2:*:*:instance/*
    Condition:
      <<: *own-node
      StringEqualsIfExists:
        aws:RequestTag/eks:eks-cluster-name: *cluster
      ForAllValues:StringEquals:
        aws:TagKeys: [Name, eks:eks-cluster-name, karpenter.sh/nodeclaim]
  - Sid: EndOwnNodes
    Action: [ec2:DeleteLaunchTemplate, ec2:RebootInstances, ec2:TerminateInstances]
    Resource:
      - arn:{partition}:ec2:*:*:instance/*
      - arn:{partition}:ec2:*:*:launch-template/*
    Condition: *own-node

  - Sid: GiveNodesTheirRole
    Action: iam:PassRole
    Resource: "{nodeRole}"
    Condition:
      StringLike:
        # In China the service's name has a suffix.
        iam:PassedToService: ec2.amazonaws.com*
  - Sid: ReadProfiles
    Action: iam:GetInstanceProfile
    Resource: &profiles arn:{partition}:iam::{account}:instance-profile/*
  - Sid: CreateProfilesAsOwn
    Action: iam:CreateInstanceProfile
    Resource: *profiles
    Condition:
      StringEquals:
        aws:RequestTag/eks:eks-cluster-name: *cluster
      StringLike:
        aws:RequestTag/karpenter.k8s.aws/ec2nodeclass: "*"
  - Sid: TagOwnProfiles
    Action: iam:TagInstanceProfile
    Resource: *profiles
    Condition:
      StringEquals:
        aws:RequestTag/eks:eks-cluster-name: *cluster
        aws:ResourceTag/eks:eks-cluster-name: *cluster
      StringLike:
        aws:RequestTag/karpenter.k8s.aws/ec2nodeclass: "*"
        aws:ResourceTag/karpenter.k8s.aws/ec2nodeclass: "*"
  - Sid: ChangeOwnProfiles
    Action:
      - iam:AddRoleToInstanceProfile
      - iam:DeleteInstanceProfile
      - iam:RemoveRoleFromInstanceProfile
    Resource: *profiles
    Condition:
      StringEquals:
        aws:ResourceTag/eks:eks-cluster-name: *cluster
      StringLike:
        aws:ResourceTag/karpenter.k8s.aws/ec2nodeclass: "*"
