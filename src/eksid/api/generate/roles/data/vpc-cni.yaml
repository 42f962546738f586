summary: The Amazon VPC CNI plugin, on IPv4 clusters
checked:
  - source: awsdocs/amazon-eks-user-guide latest/ug/workloads/workloads-add-ons-available-eks.adoc
    version: commit 027430e09023
managedPolicies:
  - arn:{partition}:iam::aws:policy/AmazonEKS_CNI_Policy
