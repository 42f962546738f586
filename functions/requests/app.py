from eksid_core.handlers.requests import handler

__all__ = ["handler"]
