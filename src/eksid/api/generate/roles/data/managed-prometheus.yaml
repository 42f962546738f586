summary: A Prometheus server that writes to Amazon Managed Service for Prometheus
notes:
  - The service account is the one that AWS's guide sets in the community chart's values.
  - The policy allows `aps:RemoteWrite` on every workspace, and no queries. It was chosen by its
    contents; the cited page does not name it.
checked:
  - source: docs.aws.amazon.com/prometheus/latest/userguide/AMP-onboard-ingest-metrics-existing-Prometheus-fargate.html
    version: unversioned
managedPolicies:
  - arn:{partition}:iam::aws:policy/AmazonPrometheusRemoteWriteAccess
