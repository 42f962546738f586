# yaml-language-server: $schema=../docs/eksid.schema.json
# What every cluster gets from the platform team, including clusters made later.
version: 1
name: platform

clusterSettings:
  - clusters: all
    podIdentityAgent: true
  - clusters: env=prod
    oidcProvider: true

mappings:
  - name: dns
    role: "arn:aws:iam::{account}:role/apps/external-dns" # within PassableRoles
    clusters: all
    podIdentity: [external-dns/external-dns]

  - name: deploy
    role: ci-deploy
    clusters: env=prod env=staging
    access: [view, edit@payments]
    groups: [deployer]
    username: "ci:{{SessionName}}"

  - name: contractor
    user: dana
    clusters: env=staging region:eu-west-1
    access: [view]
    username: "contractor:{user}"
    expires: 2030-01-31T18:00Z
