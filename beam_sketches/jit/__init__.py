"""How the inner loops are compiled, cached and run on threads. All that is private to numba stays here."""
