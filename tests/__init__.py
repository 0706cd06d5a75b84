"""A regular package, since the benchmark peer TSFEL installs a `tests` that would hide it."""
