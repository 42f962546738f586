"""What `revoke`, `reinstate` and `grant` do."""
