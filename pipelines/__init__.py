"""Complete pipelines to run and to copy from. Each takes Beam's options, so it runs on any runner."""
