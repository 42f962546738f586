clusterSettings:
- allowForeign:
  - role/break-glass
  clusters: strict
  foreignAccess: remove
name: strict
version: 1
