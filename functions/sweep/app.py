from eksid_core.handlers.sweep import handler

__all__ = ["handler"]
