guardrails:
- clusterAccess:
  - view
  clusters: dev
  maxDuration: 8h
  name: brief
  roles:
  - brief/*
mappings:
- access:
  - view
  clusters: dev
  name: analyst
  role: analyst
- access:
  - view
  clusters: dev
  name: phoenix
  role: phoenix
- access:
  - edit@pay
  clusters: dev
  name: leaked
  role: leaked
name: data
version: 1
