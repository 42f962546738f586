# yaml-language-server: $schema=../../docs/eksid.schema.json
# eksid's half of the cluster in main.tf. Apply it first.
version: 1
name: clusters

clusterSettings:
  - clusters: env=prod
    podIdentityAgent: true
    oidcProvider: true

mappings:
  - name: terraform # in place of the creator's entry
    role: terraform
    clusters: env=prod
    access: [cluster-admin]

  - name: argocd # not on the cluster that has the capability, where EKS makes the entry
    role: argocd-capability
    clusters: env=prod
    access: [cluster-admin]

  - name: dns
    role: "arn:aws:iam::{account}:role/apps/external-dns"
    clusters: env=prod
    podIdentity: [external-dns/external-dns]
