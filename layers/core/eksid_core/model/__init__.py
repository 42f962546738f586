"""What users write, as frozen values. Nothing here does I/O or reads a clock."""
