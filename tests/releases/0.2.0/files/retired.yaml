guardrails:
- access:
  - view
  - edit
  clusterAccess:
  - view
  - cluster-admin
  clusters: all
  editTrust: true
  groups:
  - '*'
  irsa: true
  name: open
  namespaces:
  - pay*
  podIdentity: true
  roles:
  - retired/*
name: retired
version: 1
