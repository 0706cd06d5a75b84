"""The clock: a tracker that reads no sensor."""

from sklearn.base import clone

from ..wear._tracking import Tracker


def clock_of(tracker: Tracker) -> tuple[Tracker, list[str]]:
    """Return an unfitted copy of a tracker without its features, and the columns that it reads."""
    conditions = [] if tracker.conditions is None else list(tracker.conditions)
    # Readings stay, or the sensors would be credited with the microscope's work.
    named = [tracker.tool, tracker.age, *conditions, tracker.measured]
    columns = [name for name in dict.fromkeys(named) if name is not None]
    return clone(tracker).set_params(features=[]), columns
