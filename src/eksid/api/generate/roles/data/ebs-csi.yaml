summary: The Amazon EBS CSI driver's controller
notes:
  - Give `--key` for each customer managed key that encrypts volumes.
  - The policy covers only volumes and snapshots that are tagged `ebs.csi.aws.com/cluster=true`, as
    the driver's own are, or that the in-tree plugin made. Tag any that you made yourself, or add
    the wider policy with `--policy 'arn:{partition}:iam::aws:policy/service-role/AmazonEBSCSIDriverPolicy'`.
checked:
  - source: docs.aws.amazon.com/aws-managed-policy/latest/reference/AmazonEBSCSIDriverPolicyV2.html
    version: policy version v1
  - source: awsdocs/amazon-eks-user-guide latest/ug/workloads/workloads-add-ons-available-eks.adoc
    version: commit 027430e09023
  - source: kubernetes-sigs/aws-ebs-csi-driver docs/install.md
    version: commit 00b2f79e919a
managedPolicies:
  - arn:{partition}:iam::aws:policy/AmazonEBSCSIDriverPolicyV2
statements:
  - Sid: EncryptVolumes
    Action: [kms:CreateGrant, kms:Decrypt, kms:GenerateDataKeyWithoutPlaintext]
    Resource: "{key}"
