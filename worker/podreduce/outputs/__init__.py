"""From a task's records to the parts of the job's output."""
