"""Steps that prepare signals and labels."""
