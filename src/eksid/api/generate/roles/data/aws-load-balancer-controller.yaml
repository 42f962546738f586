summary: The AWS Load Balancer Controller
notes:
  - Like the controller's own policy, it tells controllers' load balancers from others, but not one
    cluster's from another's.
  - The controller publishes a policy for each partition. This follows the one that is cited.
checked:
  - source: kubernetes-sigs/aws-load-balancer-controller docs/install/iam_policy_eusc.json
    version: commit 62537af7e139
  - source: kubernetes-sigs/aws-load-balancer-controller docs/deploy/installation.md
    version: commit 05489261d552
statements:
  - Sid: DiscoverNetworks
    Action:
      - ec2:DescribeAccountAttributes
      - ec2:DescribeAddresses
      - ec2:DescribeAvailabilityZones
      - ec2:DescribeCoipPools
      - ec2:DescribeInstances
      - ec2:DescribeInternetGateways
      - ec2:DescribeIpamPools
      - ec2:DescribeNetworkInterfaces
      - ec2:DescribeRouteTables
      - ec2:DescribeSecurityGroups
      - ec2:DescribeSubnets
      - ec2:DescribeTags
      - ec2:DescribeVpcPeeringConnections
      - ec2:DescribeVpcs
      - ec2:GetCoipPoolUsage
      - ec2:GetSecurityGroupsForVpc
      - ec2:ValidateSecurityGroupQuotasForInterface
    Resource: "*"
  - Sid: DiscoverLoadBalancers
    Action:
      - elasticloadbalancing:DescribeCapacityReservation
      - elasticloadbalancing:DescribeListenerAttributes
      - elasticloadbalancing:DescribeListenerCertificates
      - elasticloadbalancing:DescribeListeners
      - elasticloadbalancing:DescribeLoadBalancerAttributes
      - elasticloadbalancing:DescribeLoadBalancers
      - elasticloadbalancing:DescribeRules
      - elasticloadbalancing:DescribeSSLPolicies
      - elasticloadbalancing:DescribeTags
      - elasticloadbalancing:DescribeTargetGroupAttributes
      - elasticloadbalancing:DescribeTargetGroups
      - elasticloadbalancing:DescribeTargetHealth
      - elasticloadbalancing:DescribeTrustStores
    Resource: "*"
  - Sid: DiscoverCertificatesAndSignIn
    Action:
      - acm:DescribeCertificate
      - acm:ListCertificates
      - cognito-idp:DescribeUserPoolClient
      - iam:GetServerCertificate
      - iam:ListServerCertificates
    Resource: "*"

  - Sid: CreateTagged
    Action: [elasticloadbalancing:CreateLoadBalancer, elasticloadbalancing:CreateTargetGroup]
    Resource: "*"
    Condition:
      "Null": &tagging
        aws:RequestTag/elbv2.k8s.aws/cluster: "false"
  - Sid: TagWhileCreating
    Action: elasticloadbalancing:AddTags
    Resource: &balancers-and-groups
      - arn:{partition}:elasticloadbalancing:*:*:loadbalancer/app/*/*
      - arn:{partition}:elasticloadbalancing:*:*:loadbalancer/net/*/*
      - &groups arn:{partition}:elasticloadbalancing:*:*:targetgroup/*/*
    Condition:
      StringEquals:
        elasticloadbalancing:CreateAction: [CreateLoadBalancer, CreateTargetGroup]
      "Null": *tagging
  - Sid: ChangeTagged
    Action:
      - ec2:DeleteSecurityGroup
      - elasticloadbalancing:DeleteLoadBalancer
      - elasticloadbalancing:DeleteTargetGroup
      - elasticloadbalancing:ModifyCapacityReservation
      - elasticloadbalancing:ModifyIpPools
      - elasticloadbalancing:ModifyListenerAttributes
      - elasticloadbalancing:ModifyLoadBalancerAttributes
      - elasticloadbalancing:ModifyTargetGroup
      - elasticloadbalancing:ModifyTargetGroupAttributes
      - elasticloadbalancing:SetIpAddressType
      - elasticloadbalancing:SetSecurityGroups
      - elasticloadbalancing:SetSubnets
    Resource: "*"
    Condition:
      "Null":
        aws:ResourceTag/elbv2.k8s.aws/cluster: "false"
  - Sid: ChangeOtherTags
    Action: [elasticloadbalancing:AddTags, elasticloadbalancing:RemoveTags]
    Resource: *balancers-and-groups
    Condition: &keeping-the-tag
      "Null":
        aws:RequestTag/elbv2.k8s.aws/cluster: "true"
        aws:ResourceTag/elbv2.k8s.aws/cluster: "false"
  - Sid: KeepTargets
    Action: [elasticloadbalancing:DeregisterTargets, elasticloadbalancing:RegisterTargets]
    Resource: *groups
  - Sid: KeepListeners
    Action:
      - elasticloadbalancing:AddListenerCertificates
      - elasticloadbalancing:CreateListener
      - elasticloadbalancing:CreateRule
      - elasticloadbalancing:DeleteListener
      - elasticloadbalancing:DeleteRule
      - elasticloadbalancing:ModifyListener
      - elasticloadbalancing:ModifyRule
      - elasticloadbalancing:RemoveListenerCertificates
      - elasticloadbalancing:SetRulePriorities
    Resource: "*"
  - Sid: TagListeners
    Action: [elasticloadbalancing:AddTags, elasticloadbalancing:RemoveTags]
    Resource:
      - arn:{partition}:elasticloadbalancing:*:*:listener/app/*/*/*
      - arn:{partition}:elasticloadbalancing:*:*:listener/net/*/*/*
      - arn:{partition}:elasticloadbalancing:*:*:listener-rule/app/*/*/*
      - arn:{partition}:elasticloadbalancing:*:*:listener-rule/net/*/*/*
  - Sid: AttachFirewalls
    Action:
      - elasticloadbalancing:SetWebAcl
      - shield:CreateProtection
      - shield:DeleteProtection
      - shield:DescribeProtection
      - shield:GetSubscriptionState
      - waf-regional:AssociateWebACL
      - waf-regional:DisassociateWebACL
      - waf-regional:GetWebACL
      - waf-regional:GetWebACLForResource
      - wafv2:AssociateWebACL
      - wafv2:DisassociateWebACL
      - wafv2:GetWebACL
      - wafv2:GetWebACLForResource
    Resource: "*"

  # The nodes' groups carry no tag of the controller's, and it must open them too.
  - Sid: AdmitTraffic
    Action:
      - ec2:AuthorizeSecurityGroupIngress
      - ec2:CreateSecurityGroup
      - ec2:RevokeSecurityGroupIngress
    Resource: "*"
  - Sid: TagSecurityGroupsWhileCreating
    Action: ec2:CreateTags
    Resource: &security-groups arn:{partition}:ec2:*:*:security-group/*
    Condition:
      StringEquals:
        ec2:CreateAction: CreateSecurityGroup
      "Null": *tagging
  - Sid: ChangeOtherTagsOfSecurityGroups
    Action: [ec2:CreateTags, ec2:DeleteTags]
    Resource: *security-groups
    Condition: *keeping-the-tag
  - Sid: CreateServiceRole
    Action: iam:CreateServiceLinkedRole
    Resource: "*"
    Condition:
      StringEquals:
        iam:AWSServiceName: elasticloadbalancing.amazonaws.com
