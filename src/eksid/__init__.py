"""The `eksid` command, its Python API and its sandbox. `eksid_core` is what Lambda runs."""
