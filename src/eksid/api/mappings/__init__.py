"""Reads mappings files, and describes their format."""

from eksid.api.mappings.problems import FileErrors, Problem
from eksid.api.mappings.reader import read_mappings, read_mappings_file
from eksid.api.mappings.schema import json_schema
from eksid.api.mappings.starter import STARTER

__all__ = [
    "STARTER",
    "FileErrors",
    "Problem",
    "json_schema",
    "read_mappings",
    "read_mappings_file",
]
