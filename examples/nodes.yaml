# A policy for the ingress nodes, and an access entry for Karpenter's.
version: 1
name: nodes
mappings:
  - name: karpenter-nodes
    role: "arn:aws:iam::{account}:role/apps/KarpenterNodeRole-{cluster}" # within PassableRoles
    clusters: all not:compute:auto # Auto Mode runs its own nodes
    type: EC2_LINUX
clusterSettings:
  - clusters: env=prod
    nodePolicies: # needs the stack parameters ManageNodePolicies and AttachablePolicies
      - policy: "arn:aws:iam::{account}:policy/nodes/route53-records"
        nodeGroups: ["ingress-*"]
