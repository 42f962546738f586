# Publishes the very archive that passed CI, when a tag such as v1.2.3 is pushed.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

concurrency:
  group: release-${{ github.ref }}

jobs:
  ci:
    # zizmor prefers `$/`, which actionlint refuses. For a workflow, `./` names the same commit.
    uses: ./.github/workflows/ci.yml # zizmor: ignore[self-repository]

  publish:
    name: publish
    needs: ci
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write # to create the release
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: release
      - env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          name="eksid-${GITHUB_REF_NAME#v}"
          test -f "$name.tar.gz" || { echo "The tag is not eksid.__version__." >&2; exit 1; }
          sha256sum --check SHA256SUMS
          awk '/^## /{section++; next} section == 1' "$name/CHANGELOG.md" > notes.md
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md \
            "$name.tar.gz" SHA256SUMS "$name"/*.whl
