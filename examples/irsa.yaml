# IRSA for a Fargate workload, and a guardrail that lets a team ask for it by tag.
version: 1
name: irsa
mappings:
  - name: legacy
    role: "arn:aws:iam::{account}:role/apps/legacy"
    clusters: env=prod
    irsa: [payments/legacy]
guardrails:
  - name: batch-team
    roles: ["apps/batch/*"]
    clusters: env=prod env=staging
    namespaces: [batch]
    irsa: true
    editTrust: true # counts only with the stack parameter ManageTrustPolicies
