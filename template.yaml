# What repeats is written once, under a YAML anchor (&name). `sam build` writes each use (*name) out
# in full, in .aws-sam/build/template.yaml.
AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: eksid keeps Pod Identity associations, access entries and OIDC providers in step with IAM.

Parameters:
  PassableRoles:
    Type: CommaDelimitedList
    AllowedPattern: '^arn:[a-z*-]+:iam::[0-9*]+:role/\S+$'
    ConstraintDescription: must be role ARN patterns, such as arn:aws:iam::111122223333:role/apps/*
    Description: Role ARN patterns that eksid may hand to pods. They bound its iam:PassRole.
  AlarmEmail:
    Type: String
    Default: ""
    AllowedPattern: '^([^@\s,]+@[^@\s,]+\.[^@\s,]+)?$'
    ConstraintDescription: must be one email address, such as oncall@example.com
    Description: Where alarms go, once the link that AWS sends there is opened. If empty, subscribe to AlarmTopicArn yourself.
  Regions:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: '^([a-z]+(-[a-z]+)+-[0-9]+)?$'
    Description: Where to look for clusters. Empty means the stack's region.
  OrganizationId:
    Type: String
    Default: ""
    AllowedPattern: '^(o-[a-z0-9]{10,32})?$'
    Description: Admits every account of this organization. This account must be allowed to list them.
  Accounts:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: '^([0-9]{12})?$'
    Description: Admits these other accounts, up to 150.
  GateAccounts:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: '^([0-9]{12})?$'
    Description: Up to 75 of Accounts, whose pipelines may wait through their spokes. Empty means all of up to 75, and none of a longer list.
  ExcludedAccounts:
    Type: CommaDelimitedList
    Default: ""
    AllowedPattern: '^([0-9]{12})?$'
    Description: Leaves out these other accounts, such as the organization's that will have no spoke.
  SpokeRolePrefix:
    Type: String
    Default: eksid
    AllowedPattern: '^[\w+=.@-]{1,32}$'
    Description: The start of the names of the roles that stacks/spoke.yaml makes in those accounts.
  SpokeRolePath:
    Type: String
    Default: ""
    MaxLength: 128
    AllowedPattern: '^(/([\w+=,.@-]+/)*)?$'
    ConstraintDescription: must start and end with a slash and have at most 128 characters, such as /platform/
    Description: The RolePath of the spokes in those accounts. Empty means the same as this stack's.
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
  RemoveForeignAccess:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether the cluster setting foreignAccess may remove entries and associations that eksid did not make. Otherwise it only reports them.
  HoldRetaggedClusters:
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
    Description: Whether what a cluster older than an hour gains from a change of its tags waits for `eksid approve`. Use false if an SCP guards cluster tags.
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
  SelfManagedClusters:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether eksid publishes OIDC documents for clusters outside EKS.
  IssuerHosting:
    Type: String
    Default: s3
    AllowedValues: [s3, cloudfront]
    Description: s3 makes the two documents public in a bucket. cloudfront keeps the bucket private.
  ExistingIssuerBucket:
    Type: String
    Default: ""
    Description: When reinstalling, the old stack's IssuerBucket output.
  ExistingIssuerUrl:
    Type: String
    Default: ""
    AllowedPattern: '^(https://[a-z0-9.-]+)?$'
    Description: When reinstalling, the old stack's IssuerUrl output.
  ManageRbac:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether a function may apply the RBAC objects of custom access policies inside clusters.
  RbacSubnets:
    Type: CommaDelimitedList
    Default: ""
    Description: Subnets for that function, if clusters have private endpoints.
  RbacSecurityGroups:
    Type: CommaDelimitedList
    Default: ""
    Description: Its security groups, which go with RbacSubnets.
  ExistingTable:
    Type: String
    Default: ""
    Description: The name of a retained or restored eksid table to reinstall on. Empty makes a new one.
  ExistingTableStreamArn:
    Type: String
    Default: ""
    Description: The ARN of that table's stream. Without it, changes apply at the sweep's pace.
  HistoryRetentionDays:
    Type: Number
    Default: 400
    MinValue: 1
    MaxValue: 36500
    Description: How long each new line of `eksid history` is kept.
  LogRetentionDays:
    Type: Number
    Default: 90
    AllowedValues: [1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653]
    Description: How long the functions' logs are kept.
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
    Description: The path of every role in this stack. Changing it replaces them.
  KmsKeyArn:
    Type: String
    Default: ""
    AllowedPattern: '^(arn:[a-z-]+:kms:[a-z0-9-]+:[0-9]{12}:key/[a-z0-9-]+)?$'
    ConstraintDescription: must be the ARN of a key, not of an alias
    Description: A key in this region for the table, queues, logs and topic. docs/security.md gives its policy.
  DeletionProtection:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
    Description: Whether DynamoDB refuses to delete the stack's table.
  Workers:
    Type: Number
    Default: 5
    MinValue: 2
    MaxValue: 1000
    Description: How many copies of the reconcile function may run at once. Each takes up to ten clusters.
  Monitoring:
    Type: String
    Default: full
    AllowedValues: [full, alarms]
    Description: alarms keeps every alarm, and leaves out the dashboard and the data that no alarm needs.

Mappings:
  Eksid:
    Release: {Version: "0.3.0"}

Rules:
  WholeIssuer:
    RuleCondition: !Not [!Equals [!Ref ExistingIssuerBucket, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref ExistingIssuerUrl, ""]]
        AssertDescription: ExistingIssuerBucket needs ExistingIssuerUrl.
  WholeVpc:
    RuleCondition: !Not [!Contains [!Ref RbacSubnets, ""]]
    Assertions:
      - Assert: !Not [!Contains [!Ref RbacSecurityGroups, ""]]
        AssertDescription: RbacSubnets needs RbacSecurityGroups.

Conditions:
  NewTable: !Equals [!Ref ExistingTable, ""]
  ExistingStream: !And [!Not [!Condition NewTable], !Not [!Equals [!Ref ExistingTableStreamArn, ""]]]
  HasStream: !Or [!Condition NewTable, !Condition ExistingStream]
  HasOrganization: !Not [!Equals [!Ref OrganizationId, ""]]
  HasAccounts: !Not [!Equals [!Select [0, !Ref Accounts], ""]]
  HasGateAccounts: !Not [!Equals [!Select [0, !Ref GateAccounts], ""]]
  # A trust policy has room for 75 ids. The commas pad the list, so that it has a 76th item to look at.
  AccountsFitInTrust: !Equals
    - !Select [75, !Split [",", !Join ["", [!Join [",", !Ref Accounts], ",,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,,"]]]]
    - ""
  HasMembers: !Or [!Condition HasOrganization, !Condition HasAccounts]
  Enforcing: !Equals [!Ref Mode, enforce]
  WritesProviders: !And [!Condition Enforcing, !Equals [!Ref ManageOidcProviders, "true"]]
  WritesTrust: !And [!Condition Enforcing, !Equals [!Ref ManageTrustPolicies, "true"]]
  WritesNodePolicies: !And
    - !Condition Enforcing
    - !Equals [!Ref ManageNodePolicies, "true"]
    - !Not [!Equals [!Select [0, !Ref AttachablePolicies], ""]]
  WritesRoles: !Or [!Condition WritesTrust, !Condition WritesNodePolicies]
  HasIssuer: !Equals [!Ref SelfManagedClusters, "true"]
  WritesIssuer: !And [!Condition Enforcing, !Condition HasIssuer]
  NewIssuer: !And [!Condition HasIssuer, !Equals [!Ref ExistingIssuerBucket, ""]]
  ExistingIssuer: !And [!Condition HasIssuer, !Not [!Equals [!Ref ExistingIssuerBucket, ""]]]
  IssuerBehindCloudFront: !And [!Condition NewIssuer, !Equals [!Ref IssuerHosting, cloudfront]]
  WritesRbac: !And [!Condition Enforcing, !Equals [!Ref ManageRbac, "true"]]
  RbacInVpc: !Not [!Equals [!Select [0, !Ref RbacSubnets], ""]]
  HasBoundary: !Not [!Equals [!Ref PermissionsBoundary, ""]]
  BoundaryIsArn: !Equals [!Select [0, !Split [":", !Ref PermissionsBoundary]], arn]
  HasRolePath: !Not [!Equals [!Ref RolePath, /]]
  HasKey: !Not [!Equals [!Ref KmsKeyArn, ""]]
  HasSpokeRolePath: !Not [!Equals [!Ref SpokeRolePath, ""]]
  ProtectsTable: !Equals [!Ref DeletionProtection, "true"]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]
  HasDashboard: !Equals [!Ref Monitoring, full]

Globals:
  Function:
    Runtime: python3.13
    Architectures: [x86_64]
    Handler: app.handler
    MemorySize: 512
    Timeout: 60
    Layers: [!Ref CoreLayer]
    Environment:
      Variables:
        EKSID_ACCOUNT: !Ref AWS::AccountId
        EKSID_PARTITION: !Ref AWS::Partition
        EKSID_TABLE: !If [NewTable, !Ref Table, !Ref ExistingTable]
        EKSID_QUEUE_URL: !Ref Queue
        EKSID_REGIONS: !Join [",", !Ref Regions]
        EKSID_ORGANIZATION_ID: !Ref OrganizationId
        EKSID_ACCOUNTS: !Join [",", !Ref Accounts]
        EKSID_EXCLUDED_ACCOUNTS: !Join [",", !Ref ExcludedAccounts]
        EKSID_SPOKE_ROLE_PREFIX: !Ref SpokeRolePrefix
        EKSID_SPOKE_ROLE_PATH: &spoke-path !If [HasSpokeRolePath, !Ref SpokeRolePath, !Ref RolePath]
        EKSID_MODE: !Ref Mode
        EKSID_PASSABLE_ROLES: !Join [",", !Ref PassableRoles]
        EKSID_MANAGE_OIDC_PROVIDERS: !Ref ManageOidcProviders
        EKSID_MANAGE_TRUST_POLICIES: !Ref ManageTrustPolicies
        EKSID_REMOVE_FOREIGN_ACCESS: !Ref RemoveForeignAccess
        EKSID_HOLD_RETAGGED_CLUSTERS: !Ref HoldRetaggedClusters
        EKSID_MANAGE_NODE_POLICIES: !Ref ManageNodePolicies
        EKSID_ATTACHABLE_POLICIES: !Join [",", !Ref AttachablePolicies]
        EKSID_MANAGE_RBAC: !Ref ManageRbac
        EKSID_HISTORY_RETENTION_DAYS: !Ref HistoryRetentionDays
        EKSID_MONITORING: !Ref Monitoring
        EKSID_STACK: !Ref AWS::StackName
        # Empty leaves the SDK's choice alone. `sam local invoke` can only override what is declared.
        AWS_ENDPOINT_URL: ""

Resources:
  CoreLayer:
    Type: AWS::Serverless::LayerVersion
    Properties:
      ContentUri: layers/core
      CompatibleRuntimes: [python3.13]
      CompatibleArchitectures: [x86_64]
      RetentionPolicy: Delete
    Metadata:
      BuildMethod: makefile
      BuildArchitecture: x86_64
      WorkingDirectory: .

  # ---- State and queues ----

  Table:
    Type: AWS::DynamoDB::Table
    Condition: NewTable
    # The table is the only record of what eksid owns.
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: S}
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      StreamSpecification: {StreamViewType: NEW_AND_OLD_IMAGES}
      PointInTimeRecoverySpecification: {PointInTimeRecoveryEnabled: true}
      TimeToLiveSpecification: {AttributeName: ttl, Enabled: true}
      DeletionProtectionEnabled: !If [ProtectsTable, true, !Ref AWS::NoValue]
      SSESpecification: !If
        - HasKey
        - {SSEEnabled: true, SSEType: KMS, KMSMasterKeyId: !Ref KmsKeyArn}
        - !Ref AWS::NoValue

  Queue:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: !If [HasKey, !Ref AWS::NoValue, true]
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      VisibilityTimeout: 720  # six times the reconcile function's timeout
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetters.Arn
        maxReceiveCount: 60  # a job that waits is received again each time it looks

  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: !If [HasKey, !Ref AWS::NoValue, true]
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      MessageRetentionPeriod: 1209600

  DeadLettersPolicy:
    Type: AWS::SQS::QueuePolicy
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
                  - !GetAtt ClusterCalls.Arn
                  - !GetAtt ClusterLifecycle.Arn
                  - !GetAtt ProviderCalls.Arn
                  - !GetAtt RoutineSweep.Arn
                  - !GetAtt DeepSweep.Arn
                  - !GetAtt ExpirySweep.Arn

  # ---- Other accounts may forward AWS's own events, which nobody can forge, and no others ----

  OrganizationEvents:
    Type: AWS::Events::EventBusPolicy
    Condition: HasOrganization
    Properties:
      StatementId: !Sub ${AWS::StackName}-org
      Statement:
        Effect: Allow
        Principal: "*"
        Action: events:PutEvents
        Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
        Condition:
          StringEquals: {aws:PrincipalOrgID: !Ref OrganizationId}
          ForAllValues:StringEquals: {events:source: [aws.eks, aws.iam]}

  AccountEvents:
    Type: AWS::Events::EventBusPolicy
    Condition: HasAccounts
    Properties:
      StatementId: !Sub ${AWS::StackName}-ids
      Statement:
        Effect: Allow
        Principal: {AWS: !Ref Accounts}
        Action: events:PutEvents
        Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
        Condition:
          ForAllValues:StringEquals: {events:source: [aws.eks, aws.iam]}

  # ---- on_iam_event: reads a changed role or user and records what it asks for ----

  OnIamEvent:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/on_iam_event
      Role: !GetAtt OnIamEventRole.Arn
      Environment:
        Variables:
          EKSID_WRITER_ROLE: !GetAtt ReconcileRole.Arn
      LoggingConfig: {LogGroup: !Ref Logs}
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt DeadLetters.Arn}

  OnIamEventRole:
    Type: AWS::IAM::Role
    Properties:
      # Left out by default: a Path that appears in an update replaces the role.
      Path: &role-path !If [HasRolePath, !Ref RolePath, !Ref AWS::NoValue]
      PermissionsBoundary: &boundary !If
        - HasBoundary
        - !If [BoundaryIsArn, !Ref PermissionsBoundary, !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:policy/${PermissionsBoundary}"]
        - !Ref AWS::NoValue
      AssumeRolePolicyDocument: &lambda-trust
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - &log
                Sid: Log
                Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - &enqueue
                Sid: Enqueue
                Effect: Allow
                Action: sqs:SendMessage
                Resource: [!GetAtt Queue.Arn, !GetAtt DeadLetters.Arn]
              # Each of these services uses the key with its caller's rights.
              - &log-key !If
                - HasKey
                - Sid: KeyForLogs
                  Effect: Allow
                  Action: [kms:Encrypt, kms:Decrypt, "kms:ReEncrypt*", "kms:GenerateDataKey*", kms:DescribeKey]
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {kms:ViaService: logs.*.amazonaws.com}
                - !Ref AWS::NoValue
              - &queue-key !If
                - HasKey
                - Sid: KeyForQueues
                  Effect: Allow
                  Action: [kms:GenerateDataKey, kms:Decrypt]
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {kms:ViaService: sqs.*.amazonaws.com}
                - !Ref AWS::NoValue
              - &table-key !If
                - HasKey
                - Sid: KeyForTable
                  Effect: Allow
                  Action: kms:Decrypt
                  Resource: !Ref KmsKeyArn
                  Condition:
                    StringLike: {kms:ViaService: dynamodb.*.amazonaws.com}
                - !Ref AWS::NoValue
              - Sid: ReadPrincipals
                Effect: Allow
                Action: [iam:GetRole, iam:GetUser, iam:ListGroupsForUser, iam:ListAttachedRolePolicies]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:*
              - Sid: ReadTable
                Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query]
                Resource: &table !If
                  - NewTable
                  - !GetAtt Table.Arn
                  - !Sub arn:${AWS::Partition}:dynamodb:${AWS::Region}:${AWS::AccountId}:table/${ExistingTable}
              - Sid: RecordPrincipals
                Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:BatchWriteItem]
                Resource: *table
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["input#principals#*", "history#*"]

  RoleCalls:
    Type: AWS::Events::Rule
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
        - {Id: function, Arn: !GetAtt OnIamEvent.Arn, DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}}

  RoleCallsPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref OnIamEvent
      Principal: events.amazonaws.com
      SourceArn: !GetAtt RoleCalls.Arn

  # ---- on_cluster_event: notes which cluster, and which resource on it, to look at ----

  OnClusterEvent:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/on_cluster_event
      Role: !GetAtt OnClusterEventRole.Arn
      LoggingConfig: {LogGroup: !Ref Logs}
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt DeadLetters.Arn}
      Environment:
        Variables:
          EKSID_WRITER_ROLE: !GetAtt ReconcileRole.Arn

  OnClusterEventRole:
    Type: AWS::IAM::Role
    Properties:
      Path: *role-path
      PermissionsBoundary: *boundary
      AssumeRolePolicyDocument: *lambda-trust
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - *log
              - *enqueue
              - *log-key
              - *queue-key
              - *table-key
              - Sid: FindClusters
                Effect: Allow
                Action: dynamodb:Query
                Resource: *table
              - Sid: NoteWork
                Effect: Allow
                Action: dynamodb:BatchWriteItem
                Resource: *table
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["work#*"]

  ClusterCalls:
    Type: AWS::Events::Rule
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
        - {Id: function, Arn: !GetAtt OnClusterEvent.Arn, DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}}

  ClusterCallsPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref OnClusterEvent
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ClusterCalls.Arn

  ClusterLifecycle:
    Type: AWS::Events::Rule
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
        - {Id: function, Arn: !GetAtt OnClusterEvent.Arn, DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}}

  ClusterLifecyclePermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref OnClusterEvent
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ClusterLifecycle.Arn

  ProviderCalls:
    Type: AWS::Events::Rule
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
        - {Id: function, Arn: !GetAtt OnClusterEvent.Arn, DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}}

  ProviderCallsPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref OnClusterEvent
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ProviderCalls.Arn

  # ---- on_mapping_change: turns a changed input into work for the clusters that it touches ----

  OnMappingChange:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/on_mapping_change
      Role: !GetAtt OnMappingChangeRole.Arn
      Timeout: 300  # a batch writes a note for each change on each cluster
      LoggingConfig: {LogGroup: !Ref Logs}

  OnMappingChangeRole:
    Type: AWS::IAM::Role
    Properties:
      Path: *role-path
      PermissionsBoundary: *boundary
      AssumeRolePolicyDocument: *lambda-trust
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - *log
              - *enqueue
              - *log-key
              - *queue-key
              - *table-key
              - !If
                - HasStream
                - Sid: ReadStream
                  Effect: Allow
                  Action: [dynamodb:DescribeStream, dynamodb:GetRecords, dynamodb:GetShardIterator]
                  Resource: !If [ExistingStream, !Ref ExistingTableStreamArn, !GetAtt Table.StreamArn]
                - !Ref AWS::NoValue
              - Sid: FindStream
                Effect: Allow
                Action: dynamodb:ListStreams
                Resource: "*"
              - Sid: ReadTable
                Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:Query]
                Resource: *table
              - Sid: NoteWork
                Effect: Allow
                Action: dynamodb:BatchWriteItem
                Resource: *table
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["work#*"]

  InputChanges:
    Type: AWS::Lambda::EventSourceMapping
    Condition: HasStream
    Properties:
      FunctionName: !Ref OnMappingChange
      EventSourceArn: !If [ExistingStream, !Ref ExistingTableStreamArn, !GetAtt Table.StreamArn]
      StartingPosition: TRIM_HORIZON
      BatchSize: 25
      MaximumRetryAttempts: 5
      BisectBatchOnFunctionError: true
      FunctionResponseTypes: [ReportBatchItemFailures]
      DestinationConfig:
        OnFailure: {Destination: !GetAtt DeadLetters.Arn}
      FilterCriteria:
        Filters:
          - Pattern: '{"dynamodb": {"Keys": {"pk": {"S": [{"prefix": "input#"}]}}}}'

  # ---- sweep: finds what events missed, and what has expired ----

  Sweep:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/sweep
      Role: !GetAtt SweepRole.Arn
      Timeout: 300
      LoggingConfig: {LogGroup: !Ref Logs}
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt DeadLetters.Arn}

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      Path: *role-path
      PermissionsBoundary: *boundary
      AssumeRolePolicyDocument: *lambda-trust
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - *log
              - *enqueue
              - *log-key
              - *queue-key
              - *table-key
              - !If
                - HasOrganization
                - {Sid: ListMembers, Effect: Allow, Action: organizations:ListAccounts, Resource: "*"}
                - !Ref AWS::NoValue
              - Sid: List
                Effect: Allow
                Action: [eks:ListClusters, iam:GetAccountAuthorizationDetails]
                Resource: "*"
              - Sid: ReadTable
                Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:Query, dynamodb:DescribeTable]
                Resource: *table
              - Sid: NoteWork
                Effect: Allow
                Action: dynamodb:BatchWriteItem
                Resource: *table
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["work#*", "expiries#*", "sweeps#*", "members#*"]

  RoutineSweep:
    Type: AWS::Events::Rule
    Properties:
      Description: Lists everything, which finds what is missing or extra
      ScheduleExpression: rate(15 minutes)
      Targets:
        - Id: function
          Arn: !GetAtt Sweep.Arn
          Input: '{"sweep": "routine"}'
          DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  RoutineSweepPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Sweep
      Principal: events.amazonaws.com
      SourceArn: !GetAtt RoutineSweep.Arn

  DeepSweep:
    Type: AWS::Events::Rule
    Properties:
      Description: Describes everything, which also finds what was edited
      ScheduleExpression: rate(1 day)
      Targets:
        - Id: function
          Arn: !GetAtt Sweep.Arn
          Input: '{"sweep": "deep", "spread": true}'
          DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  DeepSweepPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Sweep
      Principal: events.amazonaws.com
      SourceArn: !GetAtt DeepSweep.Arn

  ExpirySweep:
    Type: AWS::Events::Rule
    Properties:
      Description: Revokes grants whose time is up
      ScheduleExpression: rate(1 minute)
      Targets:
        - Id: function
          Arn: !GetAtt Sweep.Arn
          Input: '{"sweep": "expiry"}'
          DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}

  ExpirySweepPermission:
    Type: AWS::Lambda::Permission
    Properties:
      Action: lambda:InvokeFunction
      FunctionName: !Ref Sweep
      Principal: events.amazonaws.com
      SourceArn: !GetAtt ExpirySweep.Arn

  # ---- reconcile: the only writer to EKS and IAM ----

  Reconcile:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/reconcile
      Role: !GetAtt ReconcileRole.Arn
      Timeout: 120
      LoggingConfig: {LogGroup: !Ref Logs}
      Environment:
        Variables:
          EKSID_ISSUER_BUCKET: !If [NewIssuer, !Ref IssuerDocuments, !If [HasIssuer, !Ref ExistingIssuerBucket, ""]]
          EKSID_ISSUER_URL: &issuer-url !If
            - NewIssuer
            - !If [IssuerBehindCloudFront, !Sub "https://${IssuerDistribution.DomainName}", !Sub "https://${IssuerDocuments.RegionalDomainName}"]
            - !If [HasIssuer, !Ref ExistingIssuerUrl, ""]
          EKSID_RBAC_FUNCTION: !If [WritesRbac, !Ref Rbac, ""]
          EKSID_RBAC_ROLE_ARN: !If [WritesRbac, !GetAtt RbacRole.Arn, ""]

  Jobs:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref Reconcile
      EventSourceArn: !GetAtt Queue.Arn
      BatchSize: 10
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: {MaximumConcurrency: !Ref Workers}

  # Apart from the role, whose inline policy has no room for 150 accounts.
  ReconcileAccountsPolicy:
    Type: AWS::IAM::ManagedPolicy
    Condition: HasAccounts
    Properties:
      Description: Lets the reconcile function enter the listed accounts.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: EnterAccounts
            Effect: Allow
            Action: sts:AssumeRole
            Resource:
              - !Sub ["arn:${AWS::Partition}:iam::*:role${Path}${SpokeRolePrefix}-writer", {Path: *spoke-path}]
            Condition:
              StringEquals: {aws:ResourceAccount: !Ref Accounts}

  ReconcileRole:
    Type: AWS::IAM::Role
    Properties:
      ManagedPolicyArns: !If [HasAccounts, [!Ref ReconcileAccountsPolicy], !Ref AWS::NoValue]
      Path: *role-path
      PermissionsBoundary: *boundary
      AssumeRolePolicyDocument: *lambda-trust
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - *log
              - *log-key
              - *queue-key
              - *table-key
              - Sid: TakeJobs
                Effect: Allow
                Action:
                  - sqs:ReceiveMessage
                  - sqs:DeleteMessage
                  - sqs:GetQueueAttributes
                  - sqs:ChangeMessageVisibility
                  - sqs:SendMessage
                Resource: !GetAtt Queue.Arn
              - Sid: RememberInstallation  # outside the table, so that an emptied one is noticed
                Effect: Allow
                Action: [sqs:ListQueueTags, sqs:TagQueue]
                Resource: !GetAtt Queue.Arn
              - Sid: ReadTable
                Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:DescribeTable]
                Resource: *table
              - Sid: Record  # everything but files and approvals, which only administrators write
                Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:BatchWriteItem]
                Resource: *table
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys:
                      - "input#principals#*"
                      - "installation#*"
                      - "clusters#*"
                      - "resources#*"
                      - "work#*"
                      - "leases#*"
                      - "pins#*"
                      - "shares#*"
                      - "sweeps#*"
                      - "expiries#*"
                      - "history#*"
              - Sid: Publish
                Effect: Allow
                Action: events:PutEvents
                Resource: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
                Condition:
                  ForAllValues:StringEquals: {events:source: [eksid]}
              - Sid: ReadIam
                Effect: Allow
                Action: [iam:GetRole, iam:GetUser, iam:ListGroupsForUser, iam:ListAttachedRolePolicies, iam:GetOpenIDConnectProvider]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:*
              - !If
                - HasOrganization
                - Sid: EnterOrganization
                  Effect: Allow
                  Action: sts:AssumeRole
                  Resource:
                    - !Sub ["arn:${AWS::Partition}:iam::*:role${Path}${SpokeRolePrefix}-writer", {Path: *spoke-path}]
                  Condition:
                    StringEquals: {aws:ResourceOrgID: !Ref OrganizationId}
                - !Ref AWS::NoValue
              - Sid: ReadGroups
                Effect: Allow
                Action: iam:GetGroup
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:group/*
              - !If
                - WritesRbac
                - {Sid: ApplyRbac, Effect: Allow, Action: lambda:InvokeFunction, Resource: !GetAtt Rbac.Arn}
                - !Ref AWS::NoValue
              - Sid: ListPrincipals
                Effect: Allow
                Action: [iam:ListRoles, iam:ListUsers]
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
                - Enforcing
                - Sid: PassRolesToPods
                  Effect: Allow
                  Action: iam:PassRole
                  Resource: !Ref PassableRoles
                  Condition:
                    StringEquals: {iam:PassedToService: pods.eks.amazonaws.com}
                - !Ref AWS::NoValue
              - !If
                - Enforcing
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
                    - &our-providers !If
                      - HasIssuer
                      - !Sub
                        - arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/${Host}/*
                        - &issuer-host
                          Host: !If
                            - NewIssuer
                            - !If [IssuerBehindCloudFront, !GetAtt IssuerDistribution.DomainName, !GetAtt IssuerDocuments.RegionalDomainName]
                            - !Select [2, !Split ["/", !Sub "${ExistingIssuerUrl}//"]]
                      - !Ref AWS::NoValue
                    # IAM may authorise a provider's creation on its host alone.
                    - !If
                      - HasIssuer
                      - !Sub ["arn:${AWS::Partition}:iam::${AWS::AccountId}:oidc-provider/${Host}", *issuer-host]
                      - !Ref AWS::NoValue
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
                # Otherwise this function could widen its own rights, or take over the others'.
                - Sid: NotOurOwnRoles
                  Effect: Deny
                  Action: [iam:UpdateAssumeRolePolicy, iam:AttachRolePolicy]
                  Resource:
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role${RolePath}${AWS::StackName}-*Role-*
                    # CloudFormation shortens a long stack name in a role's name, and that pattern
                    # then misses. This role cannot refer to itself.
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*-ReconcileRole-*
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${SpokeRolePrefix}-ForwarderRole-*
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*/${SpokeRolePrefix}-ForwarderRole-*
                    - !GetAtt OnIamEventRole.Arn
                    - !GetAtt OnClusterEventRole.Arn
                    - !GetAtt OnMappingChangeRole.Arn
                    - !GetAtt SweepRole.Arn
                    - !GetAtt ReadyRole.Arn
                    - !GetAtt RequestsRole.Arn
                    - !If [HasMembers, !GetAtt ReadyCallerRole.Arn, !Ref AWS::NoValue]
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${SpokeRolePrefix}-ready-*
                    - !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:role/*/${SpokeRolePrefix}-ready-*
                    - !If [WritesRbac, !GetAtt RbacRole.Arn, !Ref AWS::NoValue]
                - !Ref AWS::NoValue
              - !If
                - WritesRoles
                - {Sid: ReadQuotas, Effect: Allow, Action: iam:GetAccountSummary, Resource: "*"}
                - !Ref AWS::NoValue
              - !If
                - HasIssuer
                - Sid: ReadIssuerDocuments  # without ListBucket, S3 calls a missing document forbidden
                  Effect: Allow
                  Action: [s3:GetObject, s3:ListBucket]
                  Resource:
                    - !If [ExistingIssuer, !Sub "arn:${AWS::Partition}:s3:::${ExistingIssuerBucket}", !GetAtt IssuerDocuments.Arn]
                    - !Sub ["arn:${AWS::Partition}:s3:::${Name}/*", {Name: !If [NewIssuer, !Ref IssuerDocuments, !Ref ExistingIssuerBucket]}]
                - !Ref AWS::NoValue
              - !If
                - WritesIssuer
                - Sid: PublishIssuerDocuments
                  Effect: Allow
                  Action: [s3:PutObject, s3:DeleteObject]
                  Resource:
                    - !Sub ["arn:${AWS::Partition}:s3:::${Name}/*/.well-known/openid-configuration", {Name: !If [NewIssuer, !Ref IssuerDocuments, !Ref ExistingIssuerBucket]}]
                    - !Sub ["arn:${AWS::Partition}:s3:::${Name}/*/keys.json", {Name: !If [NewIssuer, !Ref IssuerDocuments, !Ref ExistingIssuerBucket]}]
                - !Ref AWS::NoValue

  # ---- rbac: the only function that gets into clusters, and only with ManageRbac ----

  Rbac:
    Type: AWS::Serverless::Function
    Condition: WritesRbac
    Properties:
      CodeUri: functions/rbac
      Role: !GetAtt RbacRole.Arn
      Timeout: 30
      LoggingConfig: {LogGroup: !Ref Logs}
      VpcConfig: !If
        - RbacInVpc
        - {SubnetIds: !Ref RbacSubnets, SecurityGroupIds: !Ref RbacSecurityGroups}
        - !Ref AWS::NoValue

  RbacRole:
    Type: AWS::IAM::Role
    Condition: WritesRbac
    Properties:
      Path: *role-path
      PermissionsBoundary: *boundary
      AssumeRolePolicyDocument: *lambda-trust
      ManagedPolicyArns: !If
        - RbacInVpc
        - [!Sub "arn:${AWS::Partition}:iam::aws:policy/service-role/AWSLambdaVPCAccessExecutionRole"]
        - !Ref AWS::NoValue
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - *log
              - *log-key
              - !If
                - HasOrganization
                - Sid: EnterOrganization
                  Effect: Allow
                  Action: sts:AssumeRole
                  Resource:
                    - !Sub ["arn:${AWS::Partition}:iam::*:role${Path}${SpokeRolePrefix}-rbac", {Path: *spoke-path}]
                  Condition:
                    StringEquals: {aws:ResourceOrgID: !Ref OrganizationId}
                - !Ref AWS::NoValue
              - !If
                - HasAccounts
                - Sid: EnterAccounts
                  Effect: Allow
                  Action: sts:AssumeRole
                  Resource:
                    - !Sub ["arn:${AWS::Partition}:iam::*:role${Path}${SpokeRolePrefix}-rbac", {Path: *spoke-path}]
                  Condition:
                    StringEquals: {aws:ResourceAccount: !Ref Accounts}
                - !Ref AWS::NoValue
              - Sid: FindEndpoint
                Effect: Allow
                Action: eks:DescribeCluster
                Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*

  # ---- ready: waits for grants, for callers that have no rights of their own ----

  Ready:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/ready
      Role: !GetAtt ReadyRole.Arn
      Timeout: 900
      RecursiveLoop: Allow  # a request goes round Gates until its Timeout, often more than 16 times
      LoggingConfig: {LogGroup: !Ref Logs}
      Environment:
        Variables:
          EKSID_ISSUER_URL: *issuer-url
          EKSID_RBAC_ROLE_ARN: !If [WritesRbac, !GetAtt RbacRole.Arn, ""]
          EKSID_GATES_URL: !Ref Gates

  # CloudFormation's requests wait here between looks, where they use none of Lambda's concurrency.
  Gates:
    Type: AWS::SQS::Queue
    Properties:
      SqsManagedSseEnabled: !If [HasKey, !Ref AWS::NoValue, true]
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]
      VisibilityTimeout: 900  # Lambda allows no less than the function's timeout
      MessageRetentionPeriod: 3600  # the longest that CloudFormation waits for an answer

  GateLooks:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref Ready
      EventSourceArn: !GetAtt Gates.Arn
      BatchSize: 1
      ScalingConfig: {MaximumConcurrency: 2}

  ReadyRole:
    Type: AWS::IAM::Role
    Properties:
      Path: *role-path
      PermissionsBoundary: *boundary
      AssumeRolePolicyDocument: *lambda-trust
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - *log
              - *log-key
              - *queue-key
              - *table-key
              - {Sid: Enqueue, Effect: Allow, Action: sqs:SendMessage, Resource: !GetAtt Queue.Arn}
              - Sid: ReadTable
                Effect: Allow
                Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:DescribeTable]
                Resource: *table
              - Sid: NoteWork
                Effect: Allow
                Action: dynamodb:BatchWriteItem
                Resource: *table
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["work#*"]
              - Sid: HoldSlots
                Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:DeleteItem]
                Resource: *table
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["gates#*"]
              - Sid: PauseGates
                Effect: Allow
                Action: [sqs:SendMessage, sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                Resource: !GetAtt Gates.Arn
              - Sid: List
                Effect: Allow
                Action: [eks:ListClusters, iam:GetAccountAuthorizationDetails, lambda:GetAccountSettings]
                Resource: "*"
              - Sid: ReadPrincipals
                Effect: Allow
                Action: [iam:GetRole, iam:GetUser, iam:ListGroupsForUser, iam:ListAttachedRolePolicies]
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
                  - eks:ListAccessEntries
                  - eks:DescribeAccessEntry
                Resource: !Sub arn:${AWS::Partition}:eks:*:${AWS::AccountId}:*
              - &read-organization !If
                - HasOrganization
                - Sid: EnterOrganization
                  Effect: Allow
                  Action: sts:AssumeRole
                  Resource:
                    - !Sub ["arn:${AWS::Partition}:iam::*:role${Path}${SpokeRolePrefix}-operator", {Path: *spoke-path}]
                  Condition:
                    StringEquals: {aws:ResourceOrgID: !Ref OrganizationId}
                - !Ref AWS::NoValue
              - &read-accounts !If
                - HasAccounts
                - Sid: EnterAccounts
                  Effect: Allow
                  Action: sts:AssumeRole
                  Resource:
                    - !Sub ["arn:${AWS::Partition}:iam::*:role${Path}${SpokeRolePrefix}-operator", {Path: *spoke-path}]
                  Condition:
                    StringEquals: {aws:ResourceAccount: !Ref Accounts}
                - !Ref AWS::NoValue

  # Called by this name, the function wants proof of the caller's account and tells of no other.
  ReadyForMembers:
    Type: AWS::Lambda::Alias
    Condition: HasMembers
    Properties:
      Name: members
      FunctionName: !Ref Ready
      FunctionVersion: $LATEST

  ReadyCallerRole:
    Type: AWS::IAM::Role
    Condition: HasMembers
    Properties:
      Path: *role-path
      PermissionsBoundary: *boundary
      Description: Lets the spokes' ready functions call the hub's.
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - !If
            - HasOrganization
            - Effect: Allow
              Principal: {AWS: "*"}
              Action: sts:AssumeRole
              Condition:
                StringEquals: {aws:PrincipalOrgID: !Ref OrganizationId}
                ArnLike: &spokes-ready-roles
                  aws:PrincipalArn: !Sub ["arn:${AWS::Partition}:iam::*:role${Path}${SpokeRolePrefix}-ready-*", {Path: *spoke-path}]
            - !Ref AWS::NoValue
          - !If
            - HasAccounts
            - Effect: Allow
              Principal: {AWS: "*"}
              Action: sts:AssumeRole
              Condition:
                # As a Principal, each id would be stored as an ARN, at over twice the length.
                StringEquals:
                  aws:PrincipalAccount: !If
                    - HasGateAccounts
                    - !Ref GateAccounts
                    - !If [AccountsFitInTrust, !Ref Accounts, [!Ref AWS::AccountId]]
                ArnLike: *spokes-ready-roles
            - !Ref AWS::NoValue
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - {Sid: Wait, Effect: Allow, Action: lambda:InvokeFunction, Resource: !Sub "${Ready.Arn}:members"}
              - &request {Sid: Request, Effect: Allow, Action: lambda:InvokeFunction, Resource: !GetAtt Requests.Arn}

  # ---- requests: stores what teams ask for. Each pass judges that against the guardrails. ----

  Requests:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: functions/requests
      Role: !GetAtt RequestsRole.Arn
      LoggingConfig: {LogGroup: !Ref Logs}
      Environment:
        Variables:
          EKSID_ISSUER_URL: *issuer-url
          EKSID_RBAC_ROLE_ARN: !If [WritesRbac, !GetAtt RbacRole.Arn, ""]

  RequestsRole:
    Type: AWS::IAM::Role
    Properties:
      Path: *role-path
      PermissionsBoundary: *boundary
      AssumeRolePolicyDocument: *lambda-trust
      Policies:
        - PolicyName: eksid
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - *log
              - *log-key
              - *table-key
              - Sid: ReadTable
                Effect: Allow
                Action: [dynamodb:BatchGetItem, dynamodb:Query, dynamodb:DescribeTable]
                Resource: *table
              - Sid: StoreRequests
                Effect: Allow
                Action: dynamodb:PutItem
                Resource: *table
                Condition:
                  ForAllValues:StringLike:
                    dynamodb:LeadingKeys: ["input#requests#*", "messages#*", "history#*"]
              - Sid: ReadPrincipals
                Effect: Allow
                Action: [iam:GetRole, iam:GetUser, iam:ListAttachedRolePolicies]
                Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:*
              - *read-organization
              - *read-accounts

  # ---- The issuer of self-managed clusters. All of it outlives the stack: pods depend on it, and
  # whoever registered a deleted bucket's name could assume their roles. ----

  IssuerDocuments:
    Type: AWS::S3::Bucket
    Condition: NewIssuer
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      VersioningConfiguration: {Status: Enabled}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        IgnorePublicAcls: true
        BlockPublicPolicy: !If [IssuerBehindCloudFront, true, false]
        RestrictPublicBuckets: !If [IssuerBehindCloudFront, true, false]

  IssuerDocumentsPolicy:
    Type: AWS::S3::BucketPolicy
    Condition: NewIssuer
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      Bucket: !Ref IssuerDocuments
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: !If [IssuerBehindCloudFront, {Service: cloudfront.amazonaws.com}, "*"]
            Action: s3:GetObject
            Resource:
              - !Sub ${IssuerDocuments.Arn}/*/.well-known/openid-configuration
              - !Sub ${IssuerDocuments.Arn}/*/keys.json
            Condition: !If
              - IssuerBehindCloudFront
              - StringEquals:
                  aws:SourceArn: !Sub arn:${AWS::Partition}:cloudfront::${AWS::AccountId}:distribution/${IssuerDistribution}
              - !Ref AWS::NoValue

  IssuerAccess:
    Type: AWS::CloudFront::OriginAccessControl
    Condition: IssuerBehindCloudFront
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      OriginAccessControlConfig:
        Name: !Ref IssuerDocuments
        OriginAccessControlOriginType: s3
        SigningBehavior: always
        SigningProtocol: sigv4

  IssuerDistribution:
    Type: AWS::CloudFront::Distribution
    Condition: IssuerBehindCloudFront
    DeletionPolicy: RetainExceptOnCreate
    UpdateReplacePolicy: Retain
    Properties:
      DistributionConfig:
        Enabled: true
        Origins:
          - Id: documents
            DomainName: !GetAtt IssuerDocuments.RegionalDomainName
            OriginAccessControlId: !GetAtt IssuerAccess.Id
            S3OriginConfig: {OriginAccessIdentity: ""}
        DefaultCacheBehavior:
          TargetOriginId: documents
          ViewerProtocolPolicy: https-only
          ForwardedValues: {QueryString: false}
          # Short, so that a new or withdrawn key is soon seen.
          MinTTL: 0
          DefaultTTL: 60
          MaxTTL: 60

  # ---- Watching it; docs/runbook.md has an entry for each alarm ----

  Logs:
    Type: AWS::Logs::LogGroup
    DeletionPolicy: Delete
    UpdateReplacePolicy: Delete
    Properties:
      RetentionInDays: !Ref LogRetentionDays
      KmsKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  Alarms:
    Type: AWS::SNS::Topic
    Properties:
      KmsMasterKeyId: !If [HasKey, !Ref KmsKeyArn, !Ref AWS::NoValue]

  AlarmsByEmail:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref Alarms
      Protocol: email
      Endpoint: !Ref AlarmEmail

  DeadLettersAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Work failed every retry. `eksid doctor` says how to redo it.
      Namespace: AWS/SQS
      MetricName: ApproximateNumberOfMessagesVisible
      Dimensions: [{Name: QueueName, Value: !GetAtt DeadLetters.QueueName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 1
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  # Each sweep counts what is still held, and the window spans two sweeps.
  HeldAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A change is waiting for approval. See `eksid status --attention`.
      Namespace: eksid
      MetricName: Held
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 7
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  # Each sweep counts these again, from the table if no pass gets through.
  NotRevokedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Access that should have gone 15 minutes ago is still in place. See `eksid status --attention`.
      Namespace: eksid
      MetricName: NotRevoked
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 7
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  # Each sweep counts these again too.
  OrphansAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Resources have eksid's owner tag and no record, so nothing will revoke them. See `eksid doctor`.
      Namespace: eksid
      MetricName: Orphans
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 7
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  ForeignAccessAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A watched cluster has access that eksid did not make. See `eksid status --attention` and `eksid history`.
      Namespace: eksid
      MetricName: ForeignAccess
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 7
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  UnreadableItemsAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: The table has an item that eksid cannot read. `eksid doctor` names it and the repair.
      Namespace: eksid
      MetricName: UnreadableItems
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 300
      EvaluationPeriods: 7
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  TrustEditsLostAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: eksid overwrote someone's edit of a trust policy. Its log names the role.
      Namespace: eksid
      MetricName: TrustEditsLost
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  DeniedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: A role's tags or a request asked for something that no guardrail allows. See `eksid history`.
      Namespace: eksid
      MetricName: Denied
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  SweepStoppedAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: No sweep has finished for 45 minutes. Run `eksid sync` to see why.
      Namespace: eksid
      MetricName: Sweeps
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Sum
      Period: 900
      EvaluationPeriods: 3
      DatapointsToAlarm: 3
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Alarms]

  SweepFailingAlarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: Sweeps have been incomplete for 45 minutes. `eksid doctor` says what they cannot read.
      Namespace: eksid
      MetricName: SweepFailures
      Dimensions: [{Name: Stack, Value: !Ref AWS::StackName}]
      Statistic: Maximum
      Period: 900
      EvaluationPeriods: 3
      DatapointsToAlarm: 3
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      # With Monitoring=alarms, a sweep that has no failures sends nothing.
      TreatMissingData: !If [HasDashboard, ignore, notBreaching]
      AlarmActions: [!Ref Alarms]

  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Condition: HasDashboard
    Properties:
      DashboardBody: !Sub |
        {"widgets": [
          {"type": "alarm", "width": 24, "height": 2, "properties": {"title": "Alarms", "alarms": [
            "${DeadLettersAlarm.Arn}", "${NotRevokedAlarm.Arn}", "${HeldAlarm.Arn}", "${DeniedAlarm.Arn}",
            "${OrphansAlarm.Arn}", "${UnreadableItemsAlarm.Arn}", "${TrustEditsLostAlarm.Arn}",
            "${ForeignAccessAlarm.Arn}", "${SweepStoppedAlarm.Arn}", "${SweepFailingAlarm.Arn}"]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Grants", "region": "${AWS::Region}", "stat": "Sum", "period": 300,
            "metrics": [
              ["eksid", "Granted", "Stack", "${AWS::StackName}"],
              ["eksid", "Revoked", "Stack", "${AWS::StackName}"],
              ["eksid", "Denied", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Seconds from event to applied", "region": "${AWS::Region}", "stat": "p50", "period": 300,
            "metrics": [
              ["eksid", "EventToApplied", "Stack", "${AWS::StackName}"],
              ["eksid", "EventToApplied", "Stack", "${AWS::StackName}", {"stat": "p99"}]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Most that needs attention on one cluster", "region": "${AWS::Region}", "stat": "Maximum", "period": 900,
            "metrics": [
              ["eksid", "NotRevoked", "Stack", "${AWS::StackName}"],
              ["eksid", "Held", "Stack", "${AWS::StackName}"],
              ["eksid", "Orphans", "Stack", "${AWS::StackName}"],
              ["eksid", "ForeignAccess", "Stack", "${AWS::StackName}"],
              ["eksid", "UnreadableItems", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Sweeps", "region": "${AWS::Region}", "stat": "Sum", "period": 900,
            "metrics": [
              ["eksid", "Sweeps", "Stack", "${AWS::StackName}"],
              ["eksid", "SweepFailures", "Stack", "${AWS::StackName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Queues", "region": "${AWS::Region}", "stat": "Maximum", "period": 300,
            "metrics": [
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${Queue.QueueName}"],
              ["AWS/SQS", "ApproximateNumberOfMessagesVisible", "QueueName", "${DeadLetters.QueueName}"]]}},
          {"type": "metric", "width": 8, "height": 6, "properties": {
            "title": "Trouble", "region": "${AWS::Region}", "stat": "Sum", "period": 300,
            "metrics": [
              ["eksid", "FailedJobs", "Stack", "${AWS::StackName}"],
              ["eksid", "MalformedEvents", "Stack", "${AWS::StackName}"],
              ["eksid", "UnpublishedEvents", "Stack", "${AWS::StackName}"],
              ["eksid", "TrustEditsLost", "Stack", "${AWS::StackName}"],
              ["AWS/Lambda", "Errors", "FunctionName", "${Reconcile}"]]}}
        ]}

  # ---- Policies for the people and pipelines that run the CLI ----

  OperatorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Runs the eksid commands that change nothing.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - &find-stack
            Sid: FindStack
            Effect: Allow
            Action: cloudformation:DescribeStacks
            Resource: !Ref AWS::StackId
          - *table-key
          - &read-table
            Sid: ReadTable
            Effect: Allow
            Action: [dynamodb:GetItem, dynamodb:BatchGetItem, dynamodb:Query, dynamodb:DescribeTable]
            Resource: *table
          - *read-organization
          - *read-accounts
          - &check-alarms
            Sid: CheckAlarms
            Effect: Allow
            Action: [sqs:GetQueueAttributes, sns:ListSubscriptionsByTopic]
            Resource: [!GetAtt DeadLetters.Arn, !Ref Alarms]
          - &read-iam
            Sid: ReadIam
            Effect: Allow
            Action: [iam:GetRole, iam:GetUser, iam:ListGroupsForUser, iam:ListAttachedRolePolicies, iam:GetOpenIDConnectProvider]
            Resource: !Sub arn:${AWS::Partition}:iam::${AWS::AccountId}:*
          - &read-eks
            Sid: ReadEks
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
          - &list-and-check-delivery
            Sid: ListAndCheckDelivery  # an organization's trail is in another account
            Effect: Allow
            Action:
              - eks:ListClusters
              - iam:ListRoles
              - iam:ListUsers
              - iam:GetAccountAuthorizationDetails
              - cloudtrail:DescribeTrails
              - cloudtrail:GetTrailStatus
              - cloudtrail:GetEventSelectors
              - events:ListRuleNamesByTarget
              - events:DescribeRule
            Resource: "*"

  AdministratorPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Runs every eksid command, and so can give anyone access to any managed cluster.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          # It includes the operator's rights, so that this policy is enough by itself.
          - *find-stack
          - *table-key
          - *read-table
          - *check-alarms
          - *read-iam
          - *read-eks
          - *list-and-check-delivery
          - Sid: WriteTable
            Effect: Allow
            Action: [dynamodb:PutItem, dynamodb:UpdateItem, dynamodb:BatchWriteItem]
            Resource: *table
          - Sid: StartWork
            Effect: Allow
            Action: [sqs:SendMessage, lambda:InvokeFunction]
            Resource: [!GetAtt Queue.Arn, !GetAtt Sweep.Arn]
          - *queue-key
          - !If
            - HasOrganization
            - Sid: AdministerOrganization
              Effect: Allow
              Action: sts:AssumeRole
              Resource:
                - !Sub ["arn:${AWS::Partition}:iam::*:role${Path}${SpokeRolePrefix}-operator", {Path: *spoke-path}]
                - !Sub ["arn:${AWS::Partition}:iam::*:role${Path}${SpokeRolePrefix}-administrator", {Path: *spoke-path}]
              Condition:
                StringEquals: {aws:ResourceOrgID: !Ref OrganizationId}
            - !Ref AWS::NoValue
          - !If
            - HasAccounts
            - Sid: AdministerAccounts
              Effect: Allow
              Action: sts:AssumeRole
              Resource:
                - !Sub ["arn:${AWS::Partition}:iam::*:role${Path}${SpokeRolePrefix}-operator", {Path: *spoke-path}]
                - !Sub ["arn:${AWS::Partition}:iam::*:role${Path}${SpokeRolePrefix}-administrator", {Path: *spoke-path}]
              Condition:
                StringEquals: {aws:ResourceAccount: !Ref Accounts}
            - !Ref AWS::NoValue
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
              - *our-providers
            Condition:
              ForAllValues:StringEquals: {aws:TagKeys: [eksid/owner]}

  PipelinePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Waits for grants, and can do nothing else.
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - *find-stack
          - &wait
            Sid: Wait  # Terraform names the version
            Effect: Allow
            Action: lambda:InvokeFunction
            Resource: [!GetAtt Ready.Arn, !Sub "${Ready.Arn}:$LATEST"]

  RequesterPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Requests what a guardrail lets the caller request, and waits for grants.
      PolicyDocument:
        Version: "2012-10-17"
        Statement: [*find-stack, *wait, *request]

Outputs:
  Version:
    Value: !FindInMap [Eksid, Release, Version]
  TableFormat:
    Description: The latest format of table item that the functions read. The CLI writes no later one.
    Value: "2"
  HubBusArn:
    Value: !Sub arn:${AWS::Partition}:events:${AWS::Region}:${AWS::AccountId}:event-bus/default
  WriterRoleArn:
    Value: !GetAtt ReconcileRole.Arn
  IssuerBucket:
    Condition: HasIssuer
    Value: !If [NewIssuer, !Ref IssuerDocuments, !Ref ExistingIssuerBucket]
  IssuerUrl:
    Condition: HasIssuer
    Value: !If
      - NewIssuer
      - !If [IssuerBehindCloudFront, !Sub "https://${IssuerDistribution.DomainName}", !Sub "https://${IssuerDocuments.RegionalDomainName}"]
      - !Ref ExistingIssuerUrl
  RbacRoleArn:
    Condition: WritesRbac
    Value: !GetAtt RbacRole.Arn
  TableName:
    Value: !If [NewTable, !Ref Table, !Ref ExistingTable]
  QueueUrl:
    Value: !Ref Queue
  DeadLettersUrl:
    Value: !Ref DeadLetters
  SweepFunction:
    Value: !Ref Sweep
  EventRules:
    Value: !Sub ${RoleCalls} ${ProviderCalls} ${ClusterCalls} ${ClusterLifecycle} ${RoutineSweep} ${DeepSweep} ${ExpirySweep}
  LogGroup:
    Value: !Ref Logs
  AlarmTopicArn:
    Value: !Ref Alarms
  DashboardName:
    Condition: HasDashboard
    Value: !Ref Dashboard
  ReadyFunctionArn:
    Description: The ServiceToken of Custom::EksidReady.
    Value: !GetAtt Ready.Arn
  ReadyRoleArn:
    Value: !GetAtt ReadyRole.Arn
  ReadyCallerRoleArn:
    Condition: HasMembers
    Value: !GetAtt ReadyCallerRole.Arn
  RequestFunctionArn:
    Value: !GetAtt Requests.Arn
  RequestRoleArn:
    Value: !GetAtt RequestsRole.Arn
  RequesterPolicyArn:
    Value: !Ref RequesterPolicy
  PipelinePolicyArn:
    Value: !Ref PipelinePolicy
  OperatorPolicyArn:
    Value: !Ref OperatorPolicy
  AdministratorPolicyArn:
    Value: !Ref AdministratorPolicy
