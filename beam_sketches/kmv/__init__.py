"""K minimum values: how many different ones."""
