from eksid_core.handlers.on_cluster_event import handler

__all__ = ["handler"]
