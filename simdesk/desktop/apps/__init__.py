"""Behaviour that is too rich for triggers and effects."""

from simdesk.desktop.apps import calculator
from simdesk.desktop.apps.app import APPS, App

__all__ = ["APPS", "App", "calculator"]
