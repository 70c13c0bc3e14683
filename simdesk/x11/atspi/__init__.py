"""The accessibility tree, published over AT-SPI on a private bus."""

from simdesk.x11.atspi.service import publishing

__all__ = ["publishing"]
