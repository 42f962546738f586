# eksid role examples/presets/log-store.yaml --path /apps/ --clusters env=prod --bucket acme-logs
name: log-store
serviceAccount: logging/log-store
summary: Keeps each cluster's logs in its own folder of a shared bucket
needs: bucket
statements:
  - Action: s3:ListBucket
    Resource: "{bucket}"
  - Action: [s3:GetObject, s3:PutObject]
    Resource: "{bucket}/${aws:PrincipalTag/eks-cluster-name}/*"
  - Action: [kms:Decrypt, kms:GenerateDataKey]
    Resource: "{key}"
