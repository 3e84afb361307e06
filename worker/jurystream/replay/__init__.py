"""A test set through the whole system, with its scores and a report."""
