"""The `beam-sketches` command: arguments, the pipeline that they describe, and output."""
