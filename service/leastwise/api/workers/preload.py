"""Imported by the fork server alone, so that every worker process is born warm.

Nothing here may start a thread or run polars: neither survives a fork.
"""

import gc
import signal

import leastwise.api.workers.child
import leastwise.api.workers.tasks
import leastwise.cli  # noqa: F401  (each child imports the main script)
from leastwise.cores import single_threaded_blas
from leastwise.models.warm import warm_up

single_threaded_blas()
warm_up()
gc.freeze()  # so that collections in the children don't copy shared pages
# A signal to the whole process group must leave running fits to drain.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
signal.signal(signal.SIGINT, signal.SIG_IGN)
