"""The fork server's program. It loads and compiles everything, so that workers are born warm.

Nothing here may start a thread or run polars: neither survives a fork.
"""

import gc
import signal


def main() -> None:
    # A signal to the whole process group must leave running fits to drain.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()  # imports make no garbage

    import leastwise.api.tasks
    import leastwise.api.v2.call  # noqa: F401
    from leastwise.cores import single_threaded_blas
    from leastwise.fitting.warm import warm_up
    from leastwise.workers import child
    from leastwise.workers.forks import serve_forks

    single_threaded_blas()
    warm_up()
    gc.freeze()  # so that collections in the workers don't copy shared pages
    gc.enable()
    serve_forks(child.serve)


if __name__ == "__main__":
    main()
