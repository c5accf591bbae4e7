"""One job, through Flink's REST API."""

from tests.runners.servers import wait_for


class FlinkJob:
    def __init__(self, cluster, job_id):
        self._cluster = cluster
        self._id = job_id

    def state(self):
        """RUNNING, RESTARTING, FINISHED, FAILED and so on."""
        return self._get()["state"]

    def restarts(self):
        """Counted from the history of failures, because metrics end with the job."""
        failures = self._get("/exceptions")["exceptionHistory"]["entries"]
        return len(failures) - (self.state() == "FAILED")

    def completed_checkpoints(self):
        return self._get("/checkpoints")["counts"]["completed"]

    def restored_checkpoints(self):
        return self._get("/checkpoints")["counts"]["restored"]

    def bytes_shuffled(self):
        """All that passed from one task to another, whether or not it left its task manager."""
        return sum(vertex["metrics"]["write-bytes"] for vertex in self._get()["vertices"])

    def busy_task_managers(self):
        """The names of those that are running a part of this job."""
        return sorted(
            {
                subtask["taskmanager-id"]
                for vertex in self._get()["vertices"]
                for subtask in self._get(f"/vertices/{vertex['id']}")["subtasks"]
                if subtask["status"] == "RUNNING"
            }
        )

    def cancel(self):
        """Frees the job's slots. Beam's `PipelineResult.cancel` leaves the job running on Flink."""
        if not self._has_ended():
            self._cluster.rest(f"jobs/{self._id}", method="PATCH")
            wait_for(self._has_ended, "the job to end")

    def _has_ended(self):
        return self.state() in ("FINISHED", "FAILED", "CANCELED")

    def _get(self, path=""):
        return self._cluster.rest(f"jobs/{self._id}{path}")
