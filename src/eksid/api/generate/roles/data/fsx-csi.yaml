summary: The Amazon FSx for Lustre CSI driver's controller
notes:
  - The policy that AWS's guide names covers every FSx file system in the account.
checked:
  - source: awsdocs/amazon-eks-user-guide latest/ug/workloads/workloads-add-ons-available-eks.adoc
    version: commit 027430e09023
managedPolicies:
  - arn:{partition}:iam::aws:policy/AmazonFSxFullAccess
