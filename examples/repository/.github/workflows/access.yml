# Comments the plan on a pull request, and applies it on merge.
# eksid's docs/repository.md lists the variables, roles and environment that this needs.
name: access

on:
  pull_request:
    branches: [main]
  push:
    branches: [main]

permissions: {}

# One run at a time for main, and an apply is never cancelled.
concurrency:
  group: access-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  SET: access # no other repository may use this name, or each would prune the other's files
  PACKAGE: ${{ vars.EKSID_PACKAGE }}

jobs:
  comment:
    name: comment
    # A fork's pull request gets no OIDC token.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      id-token: write # to assume the role
      pull-requests: write # to comment
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: pipx install "$PACKAGE"
      - run: eksid validate mappings
      - uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ vars.EKSID_OPERATOR_ROLE }}
          aws-region: ${{ vars.EKSID_REGION }}
      # Exit code 3 says that the plan has changes, or grants that need attention.
      - run: eksid plan mappings --set "$SET" --prune --markdown > plan.md || test $? -eq 3
      - run: gh pr comment "$NUMBER" --body-file plan.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}

  # A pull request can change its own workflow, so only a plan made from main is ever applied.
  plan:
    name: plan
    if: github.event_name == 'push'
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read
      id-token: write # to assume the role
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: pipx install "$PACKAGE"
      - uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ vars.EKSID_OPERATOR_ROLE }}
          aws-region: ${{ vars.EKSID_REGION }}
      - run: eksid plan mappings --set "$SET" --prune --out access.plan --markdown > plan.md || test $? -eq 3
      - run: cat plan.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: plan
          path: access.plan
          overwrite: true
          retention-days: 7

  apply:
    name: apply
    needs: plan
    environment: access # its required reviewers, if any, approve the plan in the run's summary
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      id-token: write # to assume the role
    steps:
      - run: pipx install "$PACKAGE"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: plan
      - uses: aws-actions/configure-aws-credentials@e6de054238d6b7531b4efff3b6587d9aade6a06c # v6.2.3
        with:
          role-to-assume: ${{ vars.EKSID_ADMINISTRATOR_ROLE }}
          aws-region: ${{ vars.EKSID_REGION }}
      - run: eksid apply --plan access.plan --yes
