"""Count-Min: how often."""
