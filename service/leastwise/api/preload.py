"""Imported by the fork server alone, so that every worker process is born warm.

Nothing here may start a thread or run polars: neither survives a fork.
"""

import gc
import signal
from importlib import import_module

gc.disable()  # imports make no garbage
import_module("leastwise.cli")  # each child runs the main script's imports
import_module("leastwise.api.tasks")
import_module("leastwise.cores").single_threaded_blas()
import_module("leastwise.models.warm").warm_up()
gc.freeze()  # so that collections in the children don't copy shared pages
gc.enable()
# A signal to the whole process group must leave running fits to drain.
signal.signal(signal.SIGTERM, signal.SIG_IGN)
signal.signal(signal.SIGINT, signal.SIG_IGN)
