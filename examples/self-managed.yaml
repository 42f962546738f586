# IRSA for a cluster outside EKS. The stack needs SelfManagedClusters=true, and
# ManageTrustPolicies=true to write the roles' trust. After applying this, run
# `eksid issuer kubeadm-1` for the API server's flags.
version: 1
name: lab

selfManagedClusters:
  - name: kubeadm-1
    tags: {env: lab}
    # Replace this placeholder with the cluster's /etc/kubernetes/pki/sa.pub, or with a
    # path such as keys/sa.pub. List the old and the new key during a rotation.
    publicKeys:
      - |
        -----BEGIN PUBLIC KEY-----
        MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAEnnw73Ca2GhoLTvgsECgnOv0yzQhR
        cfnAM4pYRqFi082sDBYF+QmxDJPR/Yhp9Qflw5LVCctuenhi3lRWeCPyeQ==
        -----END PUBLIC KEY-----

mappings:
  - name: backups
    role: "arn:aws:iam::{account}:role/apps/backups"
    clusters: env=lab
    irsa: [velero/velero]

# Roles under /apps/payments/ may ask with eksid/clusters and eksid/irsa tags.
guardrails:
  - name: payments-lab
    roles: ["apps/payments/*"]
    clusters: env=lab
    namespaces: [payments]
    irsa: true
    editTrust: true
