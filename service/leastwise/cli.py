"""The `leastwise` command. Heavy imports wait until a subcommand needs them."""

import argparse
import os
import sys

from pydantic import ValidationError

from leastwise import __version__
from leastwise.cores import core_count
from leastwise.settings import KEYS, Settings, variable

_MALLOC_SETTINGS = ":".join(
    f"glibc.malloc.{setting}"
    for setting in ("hugetlb=1", f"mmap_threshold={2**25}", f"trim_threshold={2**26}")
)


def main() -> None:
    # Both libraries size their thread pools as they are imported.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ.setdefault("POLARS_MAX_THREADS", str(core_count()))
    # For worker processes: page faults on fresh memory are a sixth of a large fit, so use huge
    # pages, and let malloc keep the blocks that a pass frees and needs again.
    os.environ.setdefault("GLIBC_TUNABLES", _MALLOC_SETTINGS)
    # What polars has freed must leave the process, or it would count against the memory limit.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "muzzy_decay_ms:0")
    flags = vars(_parser().parse_args())
    flags.pop("command")(**flags)


def serve(**flags: object) -> None:
    """Run the service."""
    from leastwise.api.server import run

    # As variables, the flags reach every server process.
    os.environ.update({variable(name): str(value) for name, value in flags.items()})
    try:
        settings = Settings()
    except ValidationError as error:
        fault = error.errors()[0]
        subject = "".join(f"{_flag(str(name))} ({variable(str(name))}): " for name in fault["loc"])
        sys.exit(f"leastwise: {subject}{fault['msg'].removeprefix('Value error, ')}.")
    try:
        settings.data_dir.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        sys.exit(f"leastwise: can't use {settings.data_dir} as --data-dir: {error.strerror}.")
    run(settings)


def compile_kernels() -> None:
    """Compile the solvers now, so that the service starts quickly."""
    from leastwise.fitting.warm import warm_up

    warm_up()


def print_openapi() -> None:
    """Print the OpenAPI description."""
    import orjson

    from leastwise.api.app import create_api

    layout = orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE
    sys.stdout.buffer.write(orjson.dumps(create_api().openapi(), option=layout))


def _flag(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("leastwise", description="Fit and serve regression models.")
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    serving = commands.add_parser(
        "serve",
        help=serve.__doc__,
        argument_default=argparse.SUPPRESS,
        epilog="Each flag is also a variable, such as LEASTWISE_DATA_DIR. Keys are variables "
        "only: LEASTWISE_API_KEY and LEASTWISE_READ_KEY.",
    )
    serving.set_defaults(command=serve)
    for name, field in Settings.model_fields.items():
        default = "" if field.default in (None, [], "") else f" (default: {field.default})"
        meaning = f"{field.description}{default}"
        if field.annotation is bool:
            serving.add_argument(_flag(name), help=meaning, action=argparse.BooleanOptionalAction)
        elif name not in KEYS:
            serving.add_argument(_flag(name), help=meaning, metavar=name.split("_")[-1].upper())
    for name, command in {"compile": compile_kernels, "openapi": print_openapi}.items():
        commands.add_parser(name, help=command.__doc__).set_defaults(command=command)
    return parser
