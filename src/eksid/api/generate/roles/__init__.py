"""Reads presets, and writes IAM roles from them."""
