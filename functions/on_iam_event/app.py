from eksid_core.handlers.on_iam_event import handler

__all__ = ["handler"]
