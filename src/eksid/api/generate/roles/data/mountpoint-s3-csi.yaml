summary: The Mountpoint for Amazon S3 CSI driver, with read and write access
notes:
  - Directory buckets need `s3express:CreateSession`, which you add with `--statements`.
  - The actions for `--key` are those that S3 needs for SSE-KMS; the guide lists none.
checked:
  - source: awsdocs/amazon-eks-user-guide latest/ug/storage/s3-csi-create.adoc
    version: commit 13d4eea708b5
needs: bucket
statements:
  - Sid: List
    Action: s3:ListBucket
    Resource: "{bucket}"
  - Sid: ReadAndWrite
    Action: [s3:AbortMultipartUpload, s3:DeleteObject, s3:GetObject, s3:PutObject]
    Resource: "{bucket}/*"
  - Sid: EncryptObjects
    Action: [kms:Decrypt, kms:GenerateDataKey]
    Resource: "{key}"
