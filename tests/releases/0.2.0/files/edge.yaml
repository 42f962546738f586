clusterSettings:
- clusters: edge
  oidcProvider: true
mappings:
- clusters: edge
  name: nodes
  role: edge-nodes
  type: EC2_LINUX
name: edge
version: 1
