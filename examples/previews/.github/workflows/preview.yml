# Gives each pull request's preview environment its role, for as long as the pull request is active.
#
# It needs the guardrail in guardrail.yaml, and these repository variables:
#   EKSID_REQUESTER_ROLE  A role under /ci/payments/ in the clusters' account. Its only policy is the
#                         RequesterPolicyArn of that account's stack or spoke, and it trusts GitHub's
#                         OIDC provider for the subject repo:ID:environment:previews.
#   EKSID_REGION          The region of that stack or spoke
#   EKSID_PACKAGE         What `pipx install` takes for the stack's version of eksid
# eksid's docs/repository.md explains ID. Whoever can push a branch can edit this file, and so can
# ask for all that the guardrail allows.
name: preview

on:
  pull_request:
    types: [opened, reopened, synchronize, closed]

permissions: {}

# One run at a time for each pull request, so that a push's renewal cannot follow the end.
concurrency:
  group: preview-${{ github.event.pull_request.number }}

env:
  PACKAGE: ${{ vars.EKSID_PACKAGE }}
  NUMBER: ${{ github.event.pull_request.number }}
  SERVICE_ACCOUNT: payments-pr-${{ github.event.pull_request.number }}/api

jobs:
  access:
    name: access
    # A fork's pull request gets no OIDC token.
    if: github.event.pull_request.head.repo.full_name == github.repository
    environment: previews
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      id-token: write # to assume the role
    steps:
      - run: pipx install "$PACKAGE"
      - uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ vars.EKSID_REQUESTER_ROLE }}
          aws-region: ${{ vars.EKSID_REGION }}

      # Deploy after this step: a pod gets its credentials only when it starts.
      - name: Ask for the role, or renew the request
        if: github.event.action != 'closed'
        run: >-
          eksid grant --role preview-api --clusters env=dev --pod-identity "$SERVICE_ACCOUNT"
          --for 48h --reason "Pull request $NUMBER of $GITHUB_REPOSITORY" --yes --wait

      # If this never runs, the request ends by itself 48 hours after the last push.
      - name: End the request
        if: github.event.action == 'closed'
        shell: python
        run: |
          import json, os, subprocess

          listed = subprocess.run(["eksid", "grant", "--list", "--json"], stdout=subprocess.PIPE)
          for request in json.loads(listed.stdout)["grants"]:
              if os.environ["SERVICE_ACCOUNT"] in request["pod_identity"]:
                  subprocess.check_call(["eksid", "grant", "--end", request["id"], "--yes", "--wait"])
          listed.check_returncode()  # the list may have been incomplete
