"""Top items: which are the heaviest."""
