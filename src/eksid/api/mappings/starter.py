"""The file that `eksid init` writes, and the name of the schema beside it."""

SCHEMA_FILE = "eksid.schema.json"
STARTER = f"# yaml-language-server: $schema={SCHEMA_FILE}\n"
STARTER += """\
# An eksid mappings file. Check it with `eksid validate FILE`, preview it with
# `eksid plan FILE`, and put it in force with `eksid apply FILE`.
version: 1

# Applying this file replaces whatever was last applied under this name.
name: platform

# Role tags grant nothing until a guardrail allows them. With this one, a role
# under the IAM path /apps/example/ can be tagged
#
#   eksid/clusters      env=dev
#   eksid/pod-identity  example/api
#
# and the service account example/api gets it on every cluster tagged env=dev.
# {team} is that segment of the path, so whoever may create roles under
# /apps/NAME/ gets the namespace NAME. Limit each team to its own path in IAM.
guardrails:
  - name: teams
    description: Each team serves itself in its own namespace, outside production.
    roles: ["apps/{team}/*"]  # path and name, case-sensitive
    clusters: env=dev
    namespaces: ["{team}"]
    podIdentity: true
    access: [view]  # allows eksid/access = view@example

# Mappings need no tags, and guardrails do not limit them.
# mappings:
#   - name: deploy
#     role: ci-deploy
#     clusters: env=dev
#     access: [edit@example]

# What the clusters themselves need.
# clusterSettings:
#   - clusters: env=dev
#     podIdentityAgent: true
#     oidcProvider: true
"""
