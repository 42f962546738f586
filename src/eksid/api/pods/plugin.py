"""Runs a kubeconfig's exec plugin with a time limit, which the Kubernetes client lacks.

The client runs this file in the plugin's place: `python plugin.py SECONDS COMMAND...`.
"""

import shutil
import subprocess
import sys

if __name__ == "__main__":
    seconds, command, *arguments = sys.argv[1:]
    try:
        # The plugin gets neither of the client's pipes, or a child of its own could hold them open.
        answer = subprocess.check_output(
            [shutil.which(command) or command, *arguments],  # on Windows, `aws` may be aws.cmd
            stderr=None if sys.stderr.isatty() else subprocess.DEVNULL,
            timeout=float(seconds),
        )
    except (OSError, subprocess.SubprocessError, KeyboardInterrupt):
        sys.exit(1)  # a traceback would quote the arguments
    sys.stdout.buffer.write(answer)
