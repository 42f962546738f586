accounts:
- '222222222222'
mappings:
- access:
  - view
  clusters: all
  name: late
  role: late
name: members
version: 1
