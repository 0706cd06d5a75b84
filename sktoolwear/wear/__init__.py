"""Wear tracking and tool-change decisions."""
