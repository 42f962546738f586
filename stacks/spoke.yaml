# Written by `make spoke`. To change it, edit stacks/source/ or template.yaml.
AWSTemplateFormatVersion: "2010-09-09"
Description: Joins one account and region to an eksid stack, the hub, by forwarding events and offering it roles.

Parameters:
  HubBusArn:
    Type: String
    AllowedPattern: '^arn:[a-z-]+:events:[a-z0-9-]+:[0-9]{12}:event-bus/default$'
    ConstraintDescription: must be the hub's HubBusArn output
    Description: The hub's HubBusArn output.
  WriterRoleArn:
    Type: String
    Default: ""
    AllowedPattern: '^(arn:[a-z-]+:iam::[0-9]{12}:role/[\w+=,.@/-]+)?$'
    ConstraintDescription: must be the hub's WriterRoleArn output
    Description: The hub's WriterRoleArn output. Only the hub's own account can do without it.
  RbacRoleArn:
    Type: String
    Default: ""
    AllowedPattern: '^(arn:[a-z-]+:iam::[0-9]{12}:role/[\w+=,.@/-]+)?$'
    ConstraintDescription: must be the hub's RbacRoleArn output
    Description: The hub's RbacRoleArn output, which it has with ManageRbac.
  ReadyFunctionArn:
    Type: String
    Default: ""
    AllowedPattern: '^(arn:[a-z-]+:lambda:[a-z0-9-]+:[0-9]{12}:function:[\w-]+)?$'
    ConstraintDescription: must be the hub's ReadyFunctionArn output
    Description: The hub's ReadyFunctionArn output. With it, pipelines in this account and region can wait.
  ReadyRoleArn:
    Type: String
    Default: ""
    AllowedPattern: '^(arn:[a-z-]+:iam::[0-9]{12}:role/[\w+=,.@/-]+)?$'
    ConstraintDescription: must be the hub's ReadyRoleArn output
    Description: The hub's ReadyRoleArn output. With it, a wait reads this account afresh.
  ReadyCallerRoleArn:
    Type: String
    Default: ""
    AllowedPattern: '^(arn:[a-z-]+:iam::[0-9]{12}:role/[\w+=,.@/-]+)?$'
    ConstraintDescription: must be the hub's ReadyCallerRoleArn output
    Description: The hub's ReadyCallerRoleArn output. In a member account, ReadyFunctionArn needs it.
  RequestFunctionArn:
    Type: String
    Default: ""
    AllowedPattern: '^(arn:[a-z-]+:lambda:[a-z0-9-]+:[0-9]{12}:function:[\w-]+)?$'
    ConstraintDescription: must be the hub's RequestFunctionArn output
    Description: The hub's RequestFunctionArn output. With it and ReadyFunctionArn, teams in this account and region can make requests.
  RequestRoleArn:
    Type: String
    Default: ""
    AllowedPattern: '^(arn:[a-z-]+:iam::[0-9]{12}:role/[\w+=,.@/-]+)?$'
    ConstraintDescription: must be the hub's RequestRoleArn output
    Description: The hub's RequestRoleArn output. In a member account, RequestFunctionArn needs it to look callers up.
  RolesRegion:
    Type: String
    Default: ""
    AllowedPattern: '^([a-z]+(-[a-z]+)+-[0-9]+)?$'
    Description: Roles are global, so only the stack in this region makes them. Empty means the hub's region.
  SpokeRolePrefix:
    Type: String
    Default: eksid
    AllowedPattern: '^[\w+=.@-]{1,32}$'
    Description: How the roles' names start. It must be the same as the hub's.
  OperatorPrincipals:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: '^(arn:[a-z-]+:iam::[0-9]{12}:(role|user)/\S+)?$'
    ConstraintDescription: must be ARN patterns of roles or users in the hub's account
    Description: Who, in the hub's account, may run the eksid commands that read this account.
  AdministratorPrincipals:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: '^(arn:[a-z-]+:iam::[0-9]{12}:(role|user)/\S+)?$'
    ConstraintDescription: must be ARN patterns of roles or users in the hub's account
    Description: Who, in the hub's account, may also run `eksid adopt` and `eksid release` on this account.
  PassableRoles:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: '^(arn:[a-z*-]+:iam::[0-9*]+:role/\S+)?$'
    ConstraintDescription: must be role ARN patterns, such as arn:aws:iam::*:role/apps/*
    Description: Role ARN patterns that eksid may hand to pods. They bound its iam:PassRole. Empty allows none.
  Mode:
    Type: String
    Default: enforce
    AllowedValues: [enforce, report]
    Description: report plans and records, and has no right to write to EKS or IAM.
  ManageOidcProviders:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether eksid may create and delete IAM OIDC providers for clusters that ask for one.
  ManageTrustPolicies:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether eksid may add and remove its own statements in the trust policies of PassableRoles.
  ManageNodePolicies:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether eksid may attach AttachablePolicies to the roles of nodes, and detach them.
  AttachablePolicies:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: '^(arn:[a-z*-]+:iam::(aws|[0-9*]+):policy/\S+)?$'
    ConstraintDescription: must be policy ARN patterns, such as arn:aws:iam::*:policy/nodes/*
    Description: ARN patterns of the managed policies that it may attach. Empty allows none.
  PermissionsBoundary:
    Type: String
    Default: ""
    AllowedPattern: '^(arn:[a-z-]+:iam::(aws|[0-9]{12}):policy/\S+|([\w+=,.@-]+/)*[\w+=,.@-]+)?$'
    ConstraintDescription: must be a policy's ARN, or what follows policy/ in it, such as boundaries/platform
    Description: The boundary of every role in this stack, as a policy's ARN or its name in this account.
  RolePath:
    Type: String
    Default: /
    MaxLength: 128
    AllowedPattern: '^/([\w+=,.@-]+/)*$'
    ConstraintDescription: must start and end with a slash and have at most 128 characters, such as /platform/
    Description: The path of every role in this stack. It must be the hub's RolePath, or its SpokeRolePath if that is set.
  KmsKeyArn:
    Type: String
    Default: ""
    AllowedPattern: '^(arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[a-z0-9-]+)?$'
    ConstraintDescription: must be the ARN of a key, not of an alias
    Description: A key in this region for the dead-letter queue and the logs. docs/security.md gives its policy.

Mappings:
  Eksid:
    Release: {Version: "0.3.0"}

Conditions:
  InHubAccount: !Equals [!Ref AWS::AccountId, !Select [4, !Split [":", !Ref HubBusArn]]]
  InHubRegion: !Equals [!Ref AWS::Region, !Select [3, !Split [":", !Ref HubBusArn]]]
  Forwards: !Not [!And [!Condition InHubAccount, !Condition InHubRegion]]
  InRolesRegion: !Or
    - !Equals [!Ref RolesRegion, !Ref AWS::Region]
    - !And [!Equals [!Ref RolesRegion, ""], !Condition InHubRegion]
  OffersRoles: !And [!Condition InRolesRegion, !Not [!Condition InHubAccount]]
  Enforcing: !Equals [!Ref Mode, enforce]
  OffersWriter: !And [!Condition OffersRoles, !Not [!Equals [!Ref WriterRoleArn, ""]]]
  OffersRbac: !And [!Condition OffersRoles, !Condition Enforcing, !Not [!Equals [!Ref RbacRoleArn, ""]]]
  HasOperators: !Not [!Equals [!Select [0, !Ref OperatorPrincipals], ""]]
  HasAdministrators: !Not [!Equals [!Select [0, !Ref AdministratorPrincipals], ""]]
  HasReadyRole: !Not [!Equals [!Ref ReadyRoleArn, ""]]
  HasRequestRole: !Not [!Equals [!Ref RequestRoleArn, ""]]
  OffersOperator: !And
    - !Condition OffersRoles
    - !Or [!Condition HasOperators, !Condition HasAdministrators, !Condition HasReadyRole, !Condition HasRequestRole]
  OffersReady: !And
    - !Condition Forwards
    - !Not [!Equals [!Ref ReadyFunctionArn, ""]]
    - !Or [!Condition InHubAccount, !Not [!Equals [!Ref ReadyCallerRoleArn, ""]]]
  OffersRequests: !And [!Condition OffersReady, !Not [!Equals [!Ref RequestFunctionArn, ""]]]
  OffersAdministrator: !And [!Condition OffersRoles, !Condition HasAdministrators]
  PassesRoles: !And [!Condition Enforcing, !Not [!Equals [!Select [0, !Ref PassableRoles], ""]]]
  WritesProviders: !And [!Condition Enforcing, !Equals [!Ref ManageOidcProviders, "true"]]
  WritesTrust: !And [!Condition PassesRoles, !Equals [!Ref ManageTrustPolicies, "true"]]
  WritesNodePolicies: !And
    - !Condition Enforcing
    - !Equals [!Ref ManageNodePolicies, "true"]
    - !Not [!Equals [!Select [0, !Ref AttachablePolicies], ""]]
  WritesRoles: !Or [!Condition WritesTrust, !Condition WritesNodePolicies]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundary, ""]]
  BoundaryIsArn: !Equals [!Select [0, !Split [":", !Ref PermissionsBoundary]], arn]
  HasRolePath: !Not [!Equals [!Ref RolePath, /]]
  HasKey: !Not [!Equals [!Ref KmsKeyArn, ""]]

Resources:
  # ---- In every region: the hub's rules, aimed at its bus. EventBridge forwards an event only once. ----

  RoleCalls:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      Description: Roles, users and groups that are created, tagged, changed or deleted
      EventPattern:
        source: [aws.iam]
        detail-type: [AWS API Call via CloudTrail, Amazon API Call via CloudTrail]
        detail:
          errorCode: [{exists: false}]
          eventName:
            - CreateRole
            - AcquireRole
            - TagRole
            - UntagRole
            - UpdateAssumeRolePolicy
            - DeleteRole
            - CreateUser
            - UpdateUser
            - DeleteUser
            - AddUserToGroup
            - RemoveUserFromGroup
            - CreateGroup
            - UpdateGroup
            - DeleteGroup
      Targets:
        - Id: hub
          Arn: !Ref HubBusArn
          RoleArn: !GetAtt ForwarderRole.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  ProviderCalls:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      Description: Edits to IAM OIDC providers and to node policies
      EventPattern:
        source: [aws.iam]
        detail-type: [AWS API Call via CloudTrail, Amazon API Call via CloudTrail]
        detail:
          errorCode: [{exists: false}]
          eventName:
            - CreateOpenIDConnectProvider
            - DeleteOpenIDConnectProvider
            - AddClientIDToOpenIDConnectProvider
            - RemoveClientIDFromOpenIDConnectProvider
            - TagOpenIDConnectProvider
            - UntagOpenIDConnectProvider
            - DetachRolePolicy
      Targets:
        - Id: hub
          Arn: !Ref HubBusArn
          RoleArn: !GetAtt ForwarderRole.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  ClusterCalls:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      Description: Clusters that change, and edits to their associations, entries and add-ons
      EventPattern:
        source: [aws.eks]
        detail-type: [AWS API Call via CloudTrail, Amazon API Call via CloudTrail]
        detail:
          errorCode: [{exists: false}]
          eventName:
            - CreateCluster
            - DeleteCluster
            - UpdateClusterConfig
            - TagResource
            - UntagResource
            - CreateNodegroup
            - DeleteNodegroup
            - CreateFargateProfile
            - DeleteFargateProfile
            - CreateAddon
            - UpdateAddon
            - DeleteAddon
            - CreatePodIdentityAssociation
            - UpdatePodIdentityAssociation
            - DeletePodIdentityAssociation
            - CreateAccessEntry
            - UpdateAccessEntry
            - DeleteAccessEntry
            - AssociateAccessPolicy
            - DisassociateAccessPolicy
      Targets:
        - Id: hub
          Arn: !Ref HubBusArn
          RoleArn: !GetAtt ForwarderRole.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  ClusterLifecycle:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      Description: EKS's own events, which need no trail and say when a change has finished
      EventPattern:
        source: [aws.eks]
        detail-type:
          - EKS Cluster Creation Succeeded
          - EKS Cluster Creation Failed
          - EKS Cluster Update Succeeded
          - EKS Cluster Deletion Succeeded
      Targets:
        - Id: hub
          Arn: !Ref HubBusArn
          RoleArn: !GetAtt ForwarderRole.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  ForwarderRole:
    Type: AWS::IAM::Role
    Condition: Forwards
    Properties:
      # Left out by default: a Path that appears in an update replaces the role.
      Path: !If [HasRolePath, !Ref RolePath, !Ref AWS::NoValue]
      PermissionsBoundary: !If
        - HasBoundary
        - !If [BoundaryIsArn, !Ref PermissionsBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundary}"]
        - !Ref AWS::NoValue
      # The hub's NotOurOwnRoles knows it by this name.
      RoleName: !Sub ${SpokeRolePrefix}-ForwarderRole-${AWS::Region}
      Description: Lets EventBridge send events to the eksid hub.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sts:AssumeRole
            Condition:
              StringEquals: {aws:SourceAccount: !Ref AWS::AccountId}
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Sid: Forward, Effect: Allow, Action: events:PutEvents, Resource: !Ref HubBusArn}

  DeadLetters:
    Type: AWS::SQS::Queue
    Condition: Forwards
    Properties:
      SqsManagedSseEnabled: !If [HasKey, !Ref AWS::NoValue, true]
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      MessageRetentionPeriod: 1209600

  DeadLettersPolicy:
    Type: AWS::SQS::QueuePolicy
    Condition: Forwards
    Properties:
      Queues: [!Ref DeadLetters]
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: events.amazonaws.com}
            Action: sqs:SendMessage
            Resource: !GetAtt DeadLetters.Arn
            Condition:
              ArnEquals:
                aws:SourceArn:
                  - !GetAtt RoleCalls.Arn
                  - !GetAtt ProviderCalls.Arn
                  - !GetAtt ClusterCalls.Arn
                  - !GetAtt ClusterLifecycle.Arn

  # ---- Once in each account but the hub's: what the hub may do here ----

  WriterRole:
    Type: AWS::IAM::Role
    Condition: OffersWriter
    Properties:
      Path: !If [HasRolePath, !Ref RolePath, !Ref AWS::NoValue]
      PermissionsBoundary: !If
        - HasBoundary
        - !If [BoundaryIsArn, !Ref PermissionsBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundary}"]
        - !Ref AWS::NoValue
      RoleName: !Sub ${SpokeRolePrefix}-writer
      Description: Lets the eksid hub keep this account's clusters in step with IAM.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {AWS: !Ref WriterRoleArn}, Action: sts:AssumeRole}
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: ReadIam
                Effect: Allow
                Action: [iam:GetRole, iam:GetUser, iam:ListGroupsForUser, iam:ListAttachedRolePolicies, iam:GetOpenIDConnectProvider]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:*
              - Sid: ReadGroups
                Effect: Allow
                Action: iam:GetGroup
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:group/*
              - Sid: List
                Effect: Allow
                Action: [eks:ListClusters, iam:GetAccountAuthorizationDetails, iam:ListRoles, iam:ListUsers]
                Resource: "*"
              - Sid: ReadEks
                Effect: Allow
                Action:
                  - eks:DescribeCluster
                  - eks:ListNodegroups
                  - eks:DescribeNodegroup
                  - eks:ListFargateProfiles
                  - eks:DescribeFargateProfile
                  - eks:DescribeAddon
                  - eks:ListPodIdentityAssociations
                  - eks:DescribePodIdentityAssociation
                  - eks:ListAccessEntries
                  - eks:DescribeAccessEntry
                  - eks:ListAssociatedAccessPolicies
                Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:*
              - !If
                - Enforcing
                - Sid: CreateTagged
                  Effect: Allow
                  Action: [eks:CreatePodIdentityAssociation, eks:CreateAccessEntry, eks:CreateAddon, eks:TagResource]
                  Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:*
                  Condition:
                    ForAllValues:StringEquals: {aws:TagKeys: [eksid/owner]}
                - !Ref AWS::NoValue
              - !If
                - Enforcing
                - Sid: ChangeAssociationsAndEntries
                  Effect: Allow
                  Action:
                    - eks:UpdatePodIdentityAssociation
                    - eks:DeletePodIdentityAssociation
                    - eks:UpdateAccessEntry
                    - eks:DeleteAccessEntry
                    - eks:AssociateAccessPolicy
                    - eks:DisassociateAccessPolicy
                  Resource:
                    - !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:podidentityassociation/*
                    - !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:access-entry/*
                - !Ref AWS::NoValue
              - !If
                - Enforcing
                - Sid: EnableAccessEntries
                  Effect: Allow
                  Action: eks:UpdateClusterConfig
                  Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*
                  Condition:
                    StringEquals: {eks:authenticationMode: API_AND_CONFIG_MAP}
                - !Ref AWS::NoValue
              - !If
                - PassesRoles
                - Sid: PassRolesToPods
                  Effect: Allow
                  Action: iam:PassRole
                  Resource: !Ref PassableRoles
                  Condition:
                    StringEquals: {iam:PassedToService: pods.eks.amazonaws.com}
                - !Ref AWS::NoValue
              - !If
                - PassesRoles
                - Sid: PassRolesToNodeEntries  # AWS does not say whether this call names its service
                  Effect: Allow
                  Action: iam:PassRole
                  Resource: !Ref PassableRoles
                  Condition:
                    StringEqualsIfExists: {iam:PassedToService: eks.amazonaws.com}
                - !Ref AWS::NoValue
              - !If
                - WritesProviders
                - Sid: ManageOidcProviders
                  Effect: Allow
                  Action:
                    - iam:CreateOpenIDConnectProvider
                    - iam:TagOpenIDConnectProvider
                    - iam:AddClientIDToOpenIDConnectProvider
                    - iam:DeleteOpenIDConnectProvider
                  Resource:
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/oidc.eks.*
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/oidc-eks.*
                  Condition:
                    ForAllValues:StringEquals: {aws:TagKeys: [eksid/owner]}
                - !Ref AWS::NoValue
              - !If
                - WritesTrust
                - {Sid: EditTrust, Effect: Allow, Action: iam:UpdateAssumeRolePolicy, Resource: !Ref PassableRoles}
                - !Ref AWS::NoValue
              - !If
                - WritesNodePolicies
                - Sid: AttachNodePolicies
                  Effect: Allow
                  Action: [iam:AttachRolePolicy, iam:DetachRolePolicy]
                  Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*
                  Condition:
                    ArnLike: {iam:PolicyARN: !Ref AttachablePolicies}
                - !Ref AWS::NoValue
              - !If
                - WritesRoles
                # Otherwise this role could widen its own rights, or take over the others'.
                - Sid: NotOurOwnRoles
                  Effect: Deny
                  Action: [iam:UpdateAssumeRolePolicy, iam:AttachRolePolicy]
                  Resource:
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role${RolePath}${SpokeRolePrefix}-writer
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role${RolePath}${SpokeRolePrefix}-rbac
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role${RolePath}${SpokeRolePrefix}-operator
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role${RolePath}${SpokeRolePrefix}-administrator
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role${RolePath}${SpokeRolePrefix}-ready-*
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role${RolePath}${SpokeRolePrefix}-ForwarderRole-*
                - !Ref AWS::NoValue
              - !If
                - WritesRoles
                - {Sid: ReadQuotas, Effect: Allow, Action: iam:GetAccountSummary, Resource: "*"}
                - !Ref AWS::NoValue

  RbacRole:
    Type: AWS::IAM::Role
    Condition: OffersRbac
    Properties:
      Path: !If [HasRolePath, !Ref RolePath, !Ref AWS::NoValue]
      PermissionsBoundary: !If
        - HasBoundary
        - !If [BoundaryIsArn, !Ref PermissionsBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundary}"]
        - !Ref AWS::NoValue
      RoleName: !Sub ${SpokeRolePrefix}-rbac
      Description: Lets the eksid hub apply custom access policies inside this account's clusters.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {AWS: !Ref RbacRoleArn}, Action: sts:AssumeRole}
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: FindEndpoint
                Effect: Allow
                Action: eks:DescribeCluster
                Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*

  OperatorRole:
    Type: AWS::IAM::Role
    Condition: OffersOperator
    Properties:
      Path: !If [HasRolePath, !Ref RolePath, !Ref AWS::NoValue]
      PermissionsBoundary: !If
        - HasBoundary
        - !If [BoundaryIsArn, !Ref PermissionsBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundary}"]
        - !Ref AWS::NoValue
      RoleName: !Sub ${SpokeRolePrefix}-operator
      Description: Runs the eksid commands that change nothing.
      Tags:
        - {Key: eksid/version, Value: !FindInMap [Eksid, Release, Version]}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !If
            - HasOperators
            - Effect: Allow
              Principal:
                AWS: !Sub ["arn:${AWS::Partition}:iam::${Hub}:root", {Hub: !Select [4, !Split [":", !Ref HubBusArn]]}]
              Action: sts:AssumeRole
              Condition:
                ArnLike: {aws:PrincipalArn: !Ref OperatorPrincipals}
            - !Ref AWS::NoValue
          - !If
            - HasReadyRole
            - {Effect: Allow, Principal: {AWS: !Ref ReadyRoleArn}, Action: sts:AssumeRole}
            - !Ref AWS::NoValue
          - !If
            - HasRequestRole
            - {Effect: Allow, Principal: {AWS: !Ref RequestRoleArn}, Action: sts:AssumeRole}
            - !Ref AWS::NoValue
          # Most of an administrator's commands only read a member account.
          - !If
            - HasAdministrators
            - Effect: Allow
              Principal:
                AWS: !Sub ["arn:${AWS::Partition}:iam::${Hub}:root", {Hub: !Select [4, !Split [":", !Ref HubBusArn]]}]
              Action: sts:AssumeRole
              Condition:
                ArnLike: {aws:PrincipalArn: !Ref AdministratorPrincipals}
            - !Ref AWS::NoValue
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: ReadIam
                Effect: Allow
                Action: [iam:GetRole, iam:GetUser, iam:ListGroupsForUser, iam:ListAttachedRolePolicies, iam:GetOpenIDConnectProvider]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:*
              - Sid: ReadEks
                Effect: Allow
                Action:
                  - eks:DescribeCluster
                  - eks:ListNodegroups
                  - eks:DescribeNodegroup
                  - eks:ListFargateProfiles
                  - eks:DescribeFargateProfile
                  - eks:DescribeAddon
                  - eks:ListPodIdentityAssociations
                  - eks:DescribePodIdentityAssociation
                  - eks:ListAccessEntries
                  - eks:DescribeAccessEntry
                  - eks:ListAssociatedAccessPolicies
                Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:*
              - Sid: ListAndCheckDelivery  # an organization's trail is in another account
                Effect: Allow
                Action:
                  - eks:ListClusters
                  - iam:ListRoles
                  - iam:GetAccountAuthorizationDetails
                  - cloudtrail:DescribeTrails
                  - cloudtrail:GetTrailStatus
                  - cloudtrail:GetEventSelectors
                  - events:ListRuleNamesByTarget
                  - events:DescribeRule
                Resource: "*"

  AdministratorRole:
    Type: AWS::IAM::Role
    Condition: OffersAdministrator
    Properties:
      Path: !If [HasRolePath, !Ref RolePath, !Ref AWS::NoValue]
      PermissionsBoundary: !If
        - HasBoundary
        - !If [BoundaryIsArn, !Ref PermissionsBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundary}"]
        - !Ref AWS::NoValue
      RoleName: !Sub ${SpokeRolePrefix}-administrator
      Description: Runs eksid adopt and eksid release.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              AWS: !Sub ["arn:${AWS::Partition}:iam::${Hub}:root", {Hub: !Select [4, !Split [":", !Ref HubBusArn]]}]
            Action: sts:AssumeRole
            Condition:
              ArnLike: {aws:PrincipalArn: !Ref AdministratorPrincipals}
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: ReadIam
                Effect: Allow
                Action: [iam:GetRole, iam:ListAttachedRolePolicies, iam:GetOpenIDConnectProvider]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:*
              - Sid: ReadEks
                Effect: Allow
                Action:
                  - eks:DescribeCluster
                  - eks:ListNodegroups
                  - eks:DescribeNodegroup
                  - eks:ListFargateProfiles
                  - eks:DescribeFargateProfile
                  - eks:DescribeAddon
                  - eks:ListPodIdentityAssociations
                  - eks:DescribePodIdentityAssociation
                  - eks:ListAccessEntries
                  - eks:DescribeAccessEntry
                  - eks:ListAssociatedAccessPolicies
                Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:*
              - {Sid: ListRoles, Effect: Allow, Action: iam:ListRoles, Resource: "*"}
              - Sid: AdoptAndRelease
                Effect: Allow
                Action:
                  - eks:TagResource
                  - eks:UntagResource
                  - iam:TagOpenIDConnectProvider
                  - iam:UntagOpenIDConnectProvider
                Resource:
                  - !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:podidentityassociation/*
                  - !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:access-entry/*
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/oidc.eks.*
                  - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/oidc-eks.*
                Condition:
                  ForAllValues:StringEquals: {aws:TagKeys: [eksid/owner]}

  # ---- In every region: the way for pipelines and CloudFormation to wait for this account's grants ----

  Ready:
    Type: AWS::Lambda::Function
    Condition: OffersReady
    Properties:
      FunctionName: !Sub ${SpokeRolePrefix}-ready
      Role: !GetAtt ReadyRole.Arn
      Runtime: python3.13
      Handler: index.handler
      MemorySize: 256
      Timeout: 900
      LoggingConfig: {LogGroup: !Ref ReadyLogs}
      Environment:
        Variables:
          AWS_STS_REGIONAL_ENDPOINTS: regional  # the proof must be signed for the host that the hub asks
          HUB_FUNCTION: !Ref ReadyFunctionArn
          HUB_REQUESTS: !Ref RequestFunctionArn
          HUB_ROLE: !If [InHubAccount, "", !Ref ReadyCallerRoleArn]
      Code:
        ZipFile: |
          """Passes a gate on to the hub with proof of this account, or a team's request with its own."""

          import json
          import os
          import random
          import time
          from collections.abc import Iterable
          from typing import Any
          from urllib.parse import parse_qsl, urlsplit

          import boto3
          import urllib3
          from botocore.config import Config

          HUB, ROLE = os.environ["HUB_FUNCTION"], os.environ["HUB_ROLE"]
          REQUESTS = os.environ["HUB_REQUESTS"]
          WHERE: dict[str, Any] = {
              "region_name": HUB.split(":")[3],
              "endpoint_url": os.getenv("AWS_ENDPOINT_URL"),
          }
          QUICK = Config(connect_timeout=2, read_timeout=3, retries={"total_max_attempts": 2})
          # The hub answers within 860 s. A second try would outlast this function.
          SLOW = Config(
              connect_timeout=3, read_timeout=865, tcp_keepalive=True, retries={"total_max_attempts": 1}
          )

          session = boto3.Session()
          sts = session.client("sts", config=QUICK, **WHERE)
          sts.meta.events.register(
              "before-sign.sts.GetCallerIdentity",
              lambda request, **_: request.headers.add_header("x-eksid-hub", HUB),
          )


          def ask(request: Any) -> Any:
              """Returns the hub's answer to one gate."""
              resume = request.get("Resume") if isinstance(request, dict) else None
              if not ROLE:
                  return invoke(HUB, request, resume)
              url = sts.generate_presigned_url("get_caller_identity", ExpiresIn=60, HttpMethod="GET")
              proven = {"Request": request, "Proof": dict(parse_qsl(urlsplit(url).query))}
              return invoke(f"{HUB}:members", proven, resume)


          def invoke(function: str, request: Any, resume: str | None = None) -> Any:
              """Returns the answer of one of the hub's functions."""
              keys: Iterable[tuple[str, Any]] = ()
              if ROLE:
                  given = sts.assume_role(RoleArn=ROLE, RoleSessionName="eksid")["Credentials"]
                  keys = zip(
                      ("aws_access_key_id", "aws_secret_access_key", "aws_session_token"),
                      (given["AccessKeyId"], given["SecretAccessKey"], given["SessionToken"]),
                      strict=True,
                  )
              hub = session.client("lambda", config=SLOW, **WHERE, **dict(keys))
              try:
                  reply = hub.invoke(FunctionName=function, Payload=json.dumps(request))
              except hub.exceptions.TooManyRequestsException as error:
                  if resume is None:
                      raise
                  return {"outcome": "waiting", "reason": str(error), "resume": resume}
              answer = json.load(reply["Payload"])
              if "FunctionError" in reply:
                  raise RuntimeError(answer["errorMessage"])
              return answer


          def wait(properties: dict[str, Any], context: Any) -> Any:
              """Asks until the hub has an outcome. Pausing here leaves the hub its concurrency."""
              started, resume = time.monotonic(), ""
              while True:
                  waited = time.monotonic() - started
                  answer = ask(properties | {"Report": True, "Resume": resume, "Waited": waited})
                  if answer["outcome"] != "waiting" or context.get_remaining_time_in_millis() < 40_000:
                      return answer
                  resume = answer["resume"]
                  time.sleep(random.uniform(0.5, 2 + min(waited / 5, 8)))


          def handler(event: Any, context: Any) -> Any:
              """Answers a direct call, or a CloudFormation custom resource."""
              if context.invoked_function_arn.endswith(":requests"):
                  return invoke(REQUESTS, event)
              if not isinstance(event, dict) or "ResponseURL" not in event:
                  return ask(event)
              response = {name: event.get(name) for name in ("StackId", "RequestId", "LogicalResourceId")}
              response |= {
                  "PhysicalResourceId": event.get("PhysicalResourceId", "ready"),
                  "Status": "SUCCESS",
              }
              # Nothing may raise from here on, or Lambda would run this again for a second answer.
              try:
                  if event.get("RequestType") != "Delete":
                      answer = wait(event["ResourceProperties"], context)
                      response["Reason"] = answer["reason"]
                      if answer["outcome"] != "ready":
                          response["Status"] = "FAILED"
              except Exception as error:  # noqa: BLE001
                  response |= {"Status": "FAILED", "Reason": f"Could not ask the eksid hub: {error!r:.900}"}
              try:
                  # Lambda's urllib3 may be 1.x, which has no request().
                  urllib3.PoolManager().request(
                      "PUT",
                      event["ResponseURL"],
                      body=json.dumps(response, ensure_ascii=False).encode(errors="replace"),
                      headers={"Content-Type": ""},
                      timeout=4,
                      retries=urllib3.Retry(3, redirect=False, status_forcelist=(500, 502, 503, 504)),
                  )
              except Exception as error:  # noqa: BLE001
                  print("Could not answer CloudFormation:", type(error).__name__)
              return None

  ReadyLogs:
    Type: AWS::Logs::LogGroup
    Condition: OffersReady
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      RetentionInDays: 30
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  ReadyRole:
    Type: AWS::IAM::Role
    Condition: OffersReady
    Properties:
      Path: !If [HasRolePath, !Ref RolePath, !Ref AWS::NoValue]
      PermissionsBoundary: !If
        - HasBoundary
        - !If [BoundaryIsArn, !Ref PermissionsBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundary}"]
        - !Ref AWS::NoValue
      RoleName: !Sub ${SpokeRolePrefix}-ready-${AWS::Region}
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Log
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt ReadyLogs.Arn
              - !If
                - HasKey
                - Sid: KeyForLogs
                  Effect: Allow
                  Action: [kms:Encrypt, kms:Decrypt, "kms:ReEncrypt*", "kms:GenerateDataKey*", kms:DescribeKey]
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {kms:ViaService: logs.*.amazonaws.com}
                - !Ref AWS::NoValue
              - !If
                - InHubAccount
                - Sid: AskHub
                  Effect: Allow
                  Action: lambda:InvokeFunction
                  Resource: [!Ref ReadyFunctionArn, !If [OffersRequests, !Ref RequestFunctionArn, !Ref AWS::NoValue]]
                - {Sid: EnterHub, Effect: Allow, Action: sts:AssumeRole, Resource: !Ref ReadyCallerRoleArn}

  PipelinePolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: OffersReady
    Properties:
      Description: Waits for grants, and can do nothing else.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: Wait  # Terraform names the version
            Effect: Allow
            Action: lambda:InvokeFunction
            Resource:
              - !Sub arn:${AWS::Partition}:lambda:*:${AWS::AccountId}:function:${Ready}
              - !Sub arn:${AWS::Partition}:lambda:*:${AWS::AccountId}:function:${Ready}:$LATEST

  # Called by this name, which PipelinePolicy does not allow, the function passes requests on.
  ReadyForRequests:
    Type: AWS::Lambda::Alias
    Condition: OffersRequests
    Properties:
      Name: requests
      FunctionName: !Ref Ready
      FunctionVersion: $LATEST

  RequesterPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: OffersRequests
    Properties:
      Description: Requests what a guardrail lets the caller request, and waits for grants.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: WaitAndRequest
            Effect: Allow
            Action: lambda:InvokeFunction
            Resource:
              - !Sub arn:${AWS::Partition}:lambda:*:${AWS::AccountId}:function:${Ready}
              - !Sub arn:${AWS::Partition}:lambda:*:${AWS::AccountId}:function:${Ready}:$LATEST
              - !Sub arn:${AWS::Partition}:lambda:*:${AWS::AccountId}:function:${Ready}:requests

Outputs:
  Version:
    Value: !FindInMap [Eksid, Release, Version]
  DeadLettersUrl:
    Condition: Forwards
    Value: !Ref DeadLetters
  ReadyFunctionArn:
    Condition: OffersReady
    Description: The ServiceToken of Custom::EksidReady in this account and region.
    Value: !GetAtt Ready.Arn
  PipelinePolicyArn:
    Condition: OffersReady
    Value: !Ref PipelinePolicy
  RequestFunctionArn:
    Condition: OffersRequests
    Value: !Ref ReadyForRequests
  RequesterPolicyArn:
    Condition: OffersRequests
    Value: !Ref RequesterPolicy
