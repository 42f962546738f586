from eksid_core.handlers.reconcile import handler

__all__ = ["handler"]
