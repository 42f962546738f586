# yaml-language-server: $schema=../docs/eksid.schema.json
# Pods that reach into another account, and a role from another account that reaches in.
version: 1
name: cross-account

mappings:
  - name: reports
    role: "arn:aws:iam::{account}:role/apps/reports" # within PassableRoles
    clusters: env=prod
    podIdentity:
      - namespace: bi
        serviceAccount: reports
        targetRoleArn: arn:aws:iam::444455556666:role/warehouse
        disableSessionTags: true
        policy:
          Version: 2012-10-17
          Statement:
            - Effect: Allow
              Action: s3:GetObject
              Resource: arn:aws:s3:::warehouse/reports/*

  - name: audit
    role: arn:aws:iam::444455556666:role/security/auditor
    clusters: all
    access: [view]
