from eksid_core.handlers.rbac import handler

__all__ = ["handler"]
