summary: The Amazon EFS CSI driver's controller, for EFS and S3 Files
notes:
  - AWS's guide lets every `efs-csi-*` service account use the role. If the node pods need it,
    print a second one with `--service-account efs-csi-node-sa --name efs-csi-node`.
  - For S3 Files, later copies of the guide also give the controller `AmazonS3FilesClientFullAccess`,
    which mounts any S3 file system as root. Add it with `--policy` if you use S3 Files.
  - To mount S3 Files, the node pods' role needs `--no-preset-policy`, and a `--policy` for each of
    `AmazonS3FilesClientFullAccess`, `AmazonElasticFileSystemsUtils` and `AmazonS3ReadOnlyAccess`.
    The last one reads every bucket in the account.
checked:
  - source: awsdocs/amazon-eks-user-guide latest/ug/workloads/workloads-add-ons-available-eks.adoc
    version: commit 027430e09023
  - source: awsdocs/amazon-eks-user-guide latest/ug/storage/s3files-csi.adoc
    version: commit 12a7fa923321, and a later copy whose commit is not known
managedPolicies:
  - arn:{partition}:iam::aws:policy/service-role/AmazonEFSCSIDriverPolicy
  - arn:{partition}:iam::aws:policy/service-role/AmazonS3FilesCSIDriverPolicy
