"""The `beam-sketches` command: its arguments, the sketch table that they describe, and the output.

`--help` and wrong arguments must not wait for NumPy, Arrow or numba. So `main`, `app`, `request`, `answer`, `messages`,
`text` and the `commands` import those only inside the functions that need them.
"""
