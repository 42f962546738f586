"""The real Terraform and AWS provider, which `make test-terraform` installs, kept off the net."""

import os

from tests.external.deployed.support import REGION, TOOLS, environment, run

TERRAFORM = TOOLS / "terraform/bin/terraform"
PLUGINS = TOOLS / "terraform/plugins"
NOWHERE = "http://127.0.0.1:9"

PROVIDER = f"""\
provider "aws" {{
  region                  = "{REGION}"
  skip_metadata_api_check = true
}}
"""


def terraform(folder, *arguments, endpoint=NOWHERE, codes=(0,), **variables):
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
    return run(TERRAFORM, *arguments, env=sealed, cwd=folder, codes=codes)


def initialise(folder, configuration=None, provider=PROVIDER):
    """Makes `folder` a root module, with `configuration` as its main.tf if one is given."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "provider.tf").write_text(provider)
    if configuration is not None:
        (folder / "main.tf").write_text(configuration, encoding="utf-8")
    terraform(folder, "init", f"-plugin-dir={PLUGINS}")
    return folder
