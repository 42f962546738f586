# yaml-language-server: $schema=../docs/eksid.schema.json
# Lets teams serve themselves with role tags, each within its own namespaces.
version: 1
name: guardrails

guardrails:
  # For a role under /apps/payments/, {team} is payments.
  - name: teams
    description: Each team gives its roles to its own pods.
    roles: ["apps/{team}/*"]
    clusters: env=prod env=staging
    namespaces: ["{team}", "{team}-*"]
    podIdentity: true
    access: [view]

  - name: teams-staging
    description: Outside production a team may also deploy, and look around the cluster.
    roles: ["apps/{team}/*"]
    clusters: env=staging
    namespaces: ["{team}", "{team}-*"]
    access: [edit]
    clusterAccess: [view]
    groups: ["{team}-deployer"]
