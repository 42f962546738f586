summary: AWS Node Termination Handler, as a queue processor
notes:
  - The chart names the service account after the release.
  - Clusters must not share a queue. To give each its own, pass a name like
    `--queue 'nth-${aws:PrincipalTag/eks-cluster-name}'`.
checked:
  - source: aws/aws-node-termination-handler README.md
    version: v1.18.3, commit 00b210e40305
  - source: aws/aws-node-termination-handler config/helm/aws-node-termination-handler/templates/_helpers.tpl
    version: commit 01a56432749b
needs: queue
statements:
  - Sid: TakeEvents
    Action: [sqs:DeleteMessage, sqs:ReceiveMessage]
    Resource: "{queue}"
  - Sid: FindNodes
    Action:
      - autoscaling:DescribeAutoScalingInstances
      - autoscaling:DescribeTags
      - ec2:DescribeInstances
    Resource: "*"
  - Sid: ReleaseDrainedNodes
    Action: autoscaling:CompleteLifecycleAction
    Resource: "*"
