# The source of stacks/spoke.yaml. Run `make spoke` after you change it.
#
# `#include FILE` stands for that file, and `#include FILE NAME...` for one part of a YAML file.
# Each NAME is a key or a statement's Sid, at any depth inside the part that the name before it found.
---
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
  #include template.yaml Parameters Mode
  #include template.yaml Parameters ManageOidcProviders
  #include template.yaml Parameters ManageTrustPolicies
  #include template.yaml Parameters ManageNodePolicies
  #include template.yaml Parameters AttachablePolicies
  #include template.yaml Parameters PermissionsBoundary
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
    Release: {Version: "@VERSION@"}

Conditions:
  InHubAccount: !Equals [!Ref AWS::AccountId, !Select [4, !Split [":", !Ref HubBusArn]]]
  InHubRegion: !Equals [!Ref AWS::Region, !Select [3, !Split [":", !Ref HubBusArn]]]
  Forwards: !Not [!And [!Condition InHubAccount, !Condition InHubRegion]]
  InRolesRegion: !Or
    - !Equals [!Ref RolesRegion, !Ref AWS::Region]
    - !And [!Equals [!Ref RolesRegion, ""], !Condition InHubRegion]
  OffersRoles: !And [!Condition InRolesRegion, !Not [!Condition InHubAccount]]
  #include template.yaml Conditions Enforcing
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
  #include template.yaml Conditions WritesProviders
  WritesTrust: !And [!Condition PassesRoles, !Equals [!Ref ManageTrustPolicies, "true"]]
  #include template.yaml Conditions WritesNodePolicies
  #include template.yaml Conditions WritesRoles
  #include template.yaml Conditions HasBoundary
  #include template.yaml Conditions BoundaryIsArn
  #include template.yaml Conditions HasRolePath
  #include template.yaml Conditions HasKey

Resources:
  # ---- In every region: the hub's rules, aimed at its bus. EventBridge forwards an event only once. ----

  RoleCalls:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      #include template.yaml RoleCalls Description
      #include template.yaml RoleCalls EventPattern
      Targets:
        - Id: hub
          Arn: !Ref HubBusArn
          RoleArn: !GetAtt ForwarderRole.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  ProviderCalls:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      #include template.yaml ProviderCalls Description
      #include template.yaml ProviderCalls EventPattern
      Targets:
        - Id: hub
          Arn: !Ref HubBusArn
          RoleArn: !GetAtt ForwarderRole.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  ClusterCalls:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      #include template.yaml ClusterCalls Description
      #include template.yaml ClusterCalls EventPattern
      Targets:
        - Id: hub
          Arn: !Ref HubBusArn
          RoleArn: !GetAtt ForwarderRole.Arn
          DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  ClusterLifecycle:
    Type: AWS::Events::Rule
    Condition: Forwards
    Properties:
      #include template.yaml ClusterLifecycle Description
      #include template.yaml ClusterLifecycle EventPattern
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
      #include template.yaml OnIamEventRole Path
      #include template.yaml OnIamEventRole PermissionsBoundary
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
    #include template.yaml DeadLetters Properties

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
      #include template.yaml OnIamEventRole Path
      #include template.yaml OnIamEventRole PermissionsBoundary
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
              #include template.yaml ReconcileRole ReadIam
              #include template.yaml ReconcileRole ReadGroups
              - Sid: List
                Effect: Allow
                Action: [eks:ListClusters, iam:GetAccountAuthorizationDetails, iam:ListRoles, iam:ListUsers]
                Resource: "*"
              #include template.yaml ReconcileRole ReadEks
              - !If
                - Enforcing
                #include template.yaml ReconcileRole CreateTagged
                - !Ref AWS::NoValue
              - !If
                - Enforcing
                #include template.yaml ReconcileRole ChangeAssociationsAndEntries
                - !Ref AWS::NoValue
              - !If
                - Enforcing
                #include template.yaml ReconcileRole EnableAccessEntries
                - !Ref AWS::NoValue
              - !If
                - PassesRoles
                #include template.yaml ReconcileRole PassRolesToPods
                - !Ref AWS::NoValue
              - !If
                - PassesRoles
                #include template.yaml ReconcileRole PassRolesToNodeEntries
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
                #include template.yaml ReconcileRole EditTrust
                - !Ref AWS::NoValue
              - !If
                - WritesNodePolicies
                #include template.yaml ReconcileRole AttachNodePolicies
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
                #include template.yaml ReconcileRole ReadQuotas
                - !Ref AWS::NoValue

  RbacRole:
    Type: AWS::IAM::Role
    Condition: OffersRbac
    Properties:
      #include template.yaml OnIamEventRole Path
      #include template.yaml OnIamEventRole PermissionsBoundary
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
              #include template.yaml RbacRole FindEndpoint

  OperatorRole:
    Type: AWS::IAM::Role
    Condition: OffersOperator
    Properties:
      #include template.yaml OnIamEventRole Path
      #include template.yaml OnIamEventRole PermissionsBoundary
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
              #include template.yaml OperatorPolicy ReadIam
              #include template.yaml OperatorPolicy ReadEks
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
      #include template.yaml OnIamEventRole Path
      #include template.yaml OnIamEventRole PermissionsBoundary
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
              #include template.yaml OperatorPolicy ReadEks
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
          #include stacks/source/ready.py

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
      #include template.yaml OnIamEventRole Path
      #include template.yaml OnIamEventRole PermissionsBoundary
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
                #include template.yaml ReadyRole KeyForLogs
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
      #include template.yaml RequesterPolicy Description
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
