accessPolicies:
  mesh:
    rules:
    - apiGroups:
      - istio.io
      resources:
      - '*'
      verbs:
      - get
  reader:
    clusterRole: view
clusterSettings:
- clusters: env=prod
  nodePolicies:
  - nodeGroups:
    - main*
    policy: arn:aws:iam::{account}:policy/nodes/dns
  - nodeRoles:
    - karpenter
    policy: arn:aws:iam::{account}:policy/nodes/dns
  oidcProvider: true
  podIdentityAgent: true
- clusters: dev
  enableAccessEntries: true
mappings:
- access:
  - edit@pay
  - mesh@pay
  clusters: env=prod region:us-east-1 account:123456789012
  groups:
  - deployer
  name: ci
  role: ci
  username: ci:{{SessionName}}
- clusters: prod
  name: reports
  podIdentity:
  - disableSessionTags: true
    namespace: bi
    policy:
      Statement:
      - Action: s3:GetObject
        Effect: Allow
        Resource: '*'
      Version: '2012-10-17'
    serviceAccount: reports
    targetRoleArn: arn:aws:iam::444455556666:role/warehouse
  role: arn:aws:iam::123456789012:role/reports
- clusters: env=lab env=prod
  irsa:
  - velero/velero
  name: backups
  role: backups
- clusters: prod
  name: nodes
  role: karpenter
  type: EC2_LINUX
- access:
  - view
  clusters: dev
  iamGroup: devs
  name: devs
  username: dev:{user}
- access:
  - view
  clusters: dev
  name: oncall
  permissionSet: OnCall
- access:
  - view
  clusters: dev
  name: audit
  role: arn:aws:iam::444455556666:role/auditor
- access:
  - view
  clusters: dev
  expires: 2026-01-05T12:00Z
  name: visit
  user: visitor
- access:
  - view
  clusters: dev
  name: reborn
  role: reborn
- clusters: dev
  groups:
  - readers
  name: manual
  role: manual
name: platform
selfManagedClusters:
- name: lab
  publicKeys:
  - '-----BEGIN PUBLIC KEY-----

    MFkwEwYHKoZIzj0CAQYIKoZIzj0DAQcDQgAENp/oDIvlvlAiWsHOxBw7yo7XVS+X

    3+YIVnQm1xYJ1WDoiHyXnuwR9b2SgaWftw+lei7H3R8qpnTwC0RDcevAmg==

    -----END PUBLIC KEY-----

    '
  tags:
    env: lab
version: 1
