from eksid_core.handlers.on_mapping_change import handler

__all__ = ["handler"]
