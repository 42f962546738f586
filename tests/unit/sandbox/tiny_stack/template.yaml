Transform: AWS::Serverless-2016-10-31
Description: The smallest stack that has one of everything the sandbox runs.

Parameters:
  Greeting: {Type: String, Default: hello}
  MayPoll: {Type: String, Default: "true", AllowedValues: ["true", "false"]}

Conditions:
  Polls: !Equals [!Ref MayPoll, "true"]

Globals:
  Function:
    Handler: app.handler
    Timeout: 60
    Environment:
      Variables: {GREETING: !Ref Greeting, AWS_ENDPOINT_URL: ""}

Resources:
  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{AttributeName: pk, AttributeType: S}]
      KeySchema: [{AttributeName: pk, KeyType: HASH}]
      StreamSpecification: {StreamViewType: NEW_AND_OLD_IMAGES}
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: 600
      RedrivePolicy: {deadLetterTargetArn: !GetAtt DeadLetters.Arn, maxReceiveCount: 3}
  DeadLetters:
    Type: AWS::SQS::Queue
  Bucket:
    Type: AWS::S3::Bucket
  Topic:
    Type: AWS::SNS::Topic
  Alarm:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmActions: [!Ref Topic]

  Probe:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: probe
      Role: !GetAtt Role.Arn
      DeadLetterQueue: {Type: SQS, TargetArn: !GetAtt DeadLetters.Arn}
      Environment:
        Variables: {QUEUE_URL: !Ref Queue}
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - {Effect: Allow, Principal: {Service: lambda.amazonaws.com}, Action: sts:AssumeRole}
      Policies:
        - PolicyName: probe
          PolicyDocument:
            Statement:
              - Effect: Allow
                Action:
                  - logs:*
                  - sqs:SendMessage
                  - sqs:ChangeMessageVisibility
                  - dynamodb:*Stream*
                  - dynamodb:GetRecords
                  - dynamodb:GetShardIterator
                  - eks:Create*
                  - iam:CreateOpenIDConnectProvider
                Resource: "*"
              - !If
                - Polls
                - Effect: Allow
                  Action: [sqs:ReceiveMessage, sqs:DeleteMessage, sqs:GetQueueAttributes]
                  Resource: !GetAtt Queue.Arn
                - !Ref AWS::NoValue
              - Effect: Allow
                Action: [dynamodb:PutItem, dynamodb:BatchWriteItem, dynamodb:Query]
                Resource: !Sub ${Table.Arn}
                Condition:
                  ForAllValues:StringLike: {dynamodb:LeadingKeys: ["mine#*"]}
              - Effect: Allow
                Action: eks:TagResource
                Resource: "*"
                Condition:
                  ForAllValues:StringEquals: {aws:TagKeys: [owner]}
              - Effect: Allow
                Action: iam:PassRole
                Resource: arn:aws:iam::*:role/apps/*
                Condition:
                  StringEquals: {iam:PassedToService: pods.eks.amazonaws.com}
              - {Effect: Allow, Action: iam:GetRole, Resource: "arn:aws:iam::*:role/apps/*"}
              - {Effect: Deny, Action: iam:GetRole, Resource: "arn:aws:iam::*:role/apps/secret"}

  Jobs:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref Probe
      EventSourceArn: !GetAtt Queue.Arn
      BatchSize: 2
      FunctionResponseTypes: [ReportBatchItemFailures]
      ScalingConfig: {MaximumConcurrency: 2}
  Changes:
    Type: AWS::Lambda::EventSourceMapping
    Properties:
      FunctionName: !Ref Probe
      EventSourceArn: !GetAtt Table.StreamArn
      StartingPosition: TRIM_HORIZON
      BatchSize: 3
      MaximumRetryAttempts: 2
      BisectBatchOnFunctionError: true
      FunctionResponseTypes: [ReportBatchItemFailures]
      DestinationConfig:
        OnFailure: {Destination: !GetAtt DeadLetters.Arn}
      FilterCriteria:
        Filters:
          - Pattern: '{"dynamodb": {"Keys": {"pk": {"S": [{"prefix": "input#"}]}}}}'

  Wanted:
    Type: AWS::Events::Rule
    Properties:
      EventPattern:
        $or:
          - source: [test]
          - detail-type: [EKS Cluster Creation Succeeded]
          - detail: {requestParameters: {tags: {key: [{prefix: probe/}]}}}
      Targets: [{Id: probe, Arn: !GetAtt Probe.Arn}]
  Tick:
    Type: AWS::Events::Rule
    Properties:
      ScheduleExpression: rate(5 minutes)
      Targets: [{Id: probe, Arn: !GetAtt Probe.Arn, Input: '{"tick": true}'}]
  WithoutPermission:
    Type: AWS::Events::Rule
    Properties:
      EventPattern: {source: [unpermitted]}
      Targets:
        - {Id: probe, Arn: !GetAtt Probe.Arn, DeadLetterConfig: {Arn: !GetAtt DeadLetters.Arn}}
  WantedPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Probe
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Wanted.Arn
  TickPermission:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Probe
      Principal: events.amazonaws.com
      SourceArn: !GetAtt Tick.Arn

Outputs:
  Queue: {Value: !Ref Queue}
  Table: {Value: !Ref Table}
  Probe: {Value: !Ref Probe}
  Topic: {Value: !Ref Topic}
  Bucket: {Value: !Ref Bucket}
