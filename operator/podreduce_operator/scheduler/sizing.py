"""Suggests another size of pod to a job whose requests are far from what it uses."""

import math

from podreduce.model.quantity import MIB
from podreduce.model.slots import MIN_SLOT_MEMORY, TRACKER_MEMORY
from podreduce.model.usage import Usage

# In a pod that lives for less, starting up hides what the job needs.
MIN_SECONDS_A_WORKER = 15
FAR_BELOW = 0.3
MEMORY_NEARLY_FULL = 0.9
CPU_FAR_ABOVE = 1.5
MEMORY_MARGIN = 1.5


def suggest_size(usage: Usage, workers: int, *, has_spilled: bool) -> str:
    seconds = usage.worker_seconds
    if seconds < MIN_SECONDS_A_WORKER * max(1, workers) or not usage.cpu_seconds_used:
        return ""
    changes = []
    cpus, used = usage.cpu_seconds_reserved / seconds, usage.cpu_seconds_used / seconds
    fitting = math.ceil(used * 10) / 10
    if cpus and not FAR_BELOW * cpus <= fitting <= CPU_FAR_ABOVE * cpus:
        changes.append(f"cpu: {fitting:g} (a pod requests {cpus:.3g}, and used {used:.2f})")
    memory, peak = usage.memory_byte_seconds_reserved / seconds, usage.peak_worker_memory
    enough = max(MEMORY_MARGIN * peak, MIN_SLOT_MEMORY + TRACKER_MEMORY)
    # A job that spills would be slower with less.
    is_too_large = peak < FAR_BELOW * memory and enough < memory / 2 and not has_spilled
    if memory and (is_too_large or peak > MEMORY_NEARLY_FULL * memory):
        amounts = f"a pod requests {memory / MIB:.0f}Mi, and peaked at {peak / MIB:.0f}Mi"
        changes.append(f"memory: {128 * math.ceil(enough / MIB / 128)}Mi ({amounts})")
    return f"In workers.resources, try {' and '.join(changes)}" if changes else ""
