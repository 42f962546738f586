summary: Velero, with backups in S3 and EBS snapshots
notes:
  - The service account is the Helm chart's. After `velero install`, pass `--service-account velero`.
  - Give `--key` for each key that encrypts the bucket, the snapshots or the restored volumes
    (`ebsKmsKeyId`). The key's own policy must allow its use too.
  - Unlike the plugin's policy, this one lets only AWS services, such as EC2, make grants on a key.
checked:
  - source: vmware-tanzu/velero-plugin-for-aws README.md
    version: plugin 1.14, commit 00a36250aac7
  - source: vmware-tanzu/helm-charts charts/velero/templates/_helpers.tpl
    version: commit 09adb77fe4af
needs: bucket
statements:
  - Sid: ListBackups
    Action: s3:ListBucket
    Resource: "{bucket}"
  - Sid: KeepBackups
    Action:
      - s3:AbortMultipartUpload
      - s3:DeleteObject
      - s3:GetObject
      - s3:ListMultipartUploadParts
      - s3:PutObject
      - s3:PutObjectTagging
    Resource: "{bucket}/*"
  - Sid: EncryptBackups
    Action:
      - kms:Decrypt
      - kms:DescribeKey
      - kms:Encrypt
      - kms:GenerateDataKey*
      - kms:ListGrants
      - kms:ListRetirableGrants
      - kms:ReEncrypt*
      - kms:RetireGrant
    Resource: "{key}"
  # With no condition, the role could hand the key to anyone.
  - Sid: LetEbsUseTheKey
    Action: [kms:CreateGrant, kms:RevokeGrant]
    Resource: "{key}"
    Condition:
      Bool:
        kms:GrantIsForAWSResource: "true"
  - Sid: SnapshotAndRestoreVolumes
    Action:
      - ec2:CreateSnapshot
      - ec2:CreateTags
      - ec2:CreateVolume
      - ec2:DeleteSnapshot
      - ec2:DescribeSnapshots
      - ec2:DescribeVolumes
    Resource: "*"
