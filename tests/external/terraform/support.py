"""The real Terraform, OpenTofu and AWS provider, which make installs, kept off the net."""

import os

from tests.external.deployed.support import REGION, TOOLS, environment, run

PROGRAMS = {"terraform": TOOLS / "terraform/bin/terraform", "opentofu": TOOLS / "opentofu/bin/tofu"}
NOWHERE = "http://127.0.0.1:9"

PROVIDER = f"""\
provider "aws" {{
  region                  = "{REGION}"
  skip_metadata_api_check = true
}}
"""


def terraform(folder, *arguments, endpoint=NOWHERE, codes=(0,), tool="terraform", **variables):
    """One command's standard output. Every AWS call goes to `endpoint`, with dummy credentials."""
    assert endpoint.startswith("http://127.0.0.1:"), endpoint
    inherited = environment(endpoint, **variables)
    sealed = {name: value for name, value in inherited.items() if not name.startswith("TF_")} | {
        "CHECKPOINT_DISABLE": "1",
        "TF_CLI_ARGS": "-no-color",
        "TF_CLI_CONFIG_FILE": os.devnull,
        "TF_IN_AUTOMATION": "1",
        "TF_INPUT": "0",
    }
    return run(PROGRAMS[tool], *arguments, env=sealed, cwd=folder, codes=codes)


def initialise(folder, configuration=None, provider=PROVIDER, tool="terraform"):
    """Makes `folder` a root module, with `configuration` as its main.tf if one is given."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "provider.tf").write_text(provider)
    if configuration is not None:
        (folder / "main.tf").write_text(configuration, encoding="utf-8")
    terraform(folder, "init", f"-plugin-dir={TOOLS / tool / 'plugins'}", tool=tool)
    return folder
