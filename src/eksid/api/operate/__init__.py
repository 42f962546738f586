"""Watches and drives the stack: `status`, `wait`, `sync`, `history`, `doctor` and `selftest`."""
