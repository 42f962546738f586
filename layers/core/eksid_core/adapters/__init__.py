"""The only code that does I/O. SDK errors are translated here, once."""
