"""What every package builds on: reading ``X``, the base of the steps, and shared checks."""
