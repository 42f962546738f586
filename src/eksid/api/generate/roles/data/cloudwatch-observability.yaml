summary: The CloudWatch Observability add-on's agent
checked:
  - source: awsdocs/amazon-eks-user-guide latest/ug/workloads/workloads-add-ons-available-eks.adoc
    version: commit 027430e09023
managedPolicies:
  - arn:{partition}:iam::aws:policy/CloudWatchAgentServerPolicy
  - arn:{partition}:iam::aws:policy/AWSXrayWriteOnlyAccess
