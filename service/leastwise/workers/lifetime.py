"""No process outlives the one that started it, even one that was killed."""

import multiprocessing
import os
import threading


def end_with_parent(signal_number: int) -> None:
    if parent := multiprocessing.parent_process():

        def watch() -> None:
            parent.join()
            os.kill(os.getpid(), signal_number)

        threading.Thread(target=watch, daemon=True).start()


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError):  # the second: another user has the id now
        return False
    return True
