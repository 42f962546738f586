from eksid_core.handlers.ready import handler

__all__ = ["handler"]
