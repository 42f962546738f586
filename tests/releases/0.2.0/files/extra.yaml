mappings:
- access:
  - view
  clusters: dev
  name: extra
  role: reports
- clusters: prod
  name: rival
  podIdentity:
  - pay/api
  role: ci
name: extra
version: 1
