"""Complete pipelines to run and to copy from. Each takes Beam's options, so it runs on any runner."""

import logging

# Without its extra `gcp`, Beam warns on import that it has no BigQuery client. None of these pipelines uses BigQuery.
logging.getLogger().addFilter(lambda record: not str(record.msg).startswith("apitools not found"))
