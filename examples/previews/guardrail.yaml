# yaml-language-server: $schema=../../docs/eksid.schema.json
# An administrator applies this once. Each team's pipeline can then ask for its own previews.
version: 1
name: previews
# For teams in member accounts, add `accounts: all`.

guardrails:
  - name: previews
    description: Pods of a pull request's preview environment
    roles: ["apps/{team}/preview-*"]
    clusters: env=dev
    namespaces: ["{team}-pr-*"]
    podIdentity: true
    maxDuration: 3d
    requesters: ["role/ci/{team}/*"]
