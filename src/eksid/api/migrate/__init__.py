"""Brings existing access under eksid, and lets it go: `import`, `adopt` and `release`."""
