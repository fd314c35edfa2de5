"""Which files a `source` names. The search never steps outside the root, so reveals nothing."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from os.path import realpath
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from leastwise.errors import Invalid, Notice, counted, quote, quote_all
from leastwise.tables.formats.columnar import PARQUET
from leastwise.tables.read import format_by_name

SOURCE_FORMATS = ("parquet", "csv", "tsv")

_HIDDEN = (".", "_")  # such as Spark's `_SUCCESS` and `.crc` files
# These keep deleted and replaced rows in files that only their own log tells from the others.
_VERSIONED = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def find_files(root: Path, pattern: str, any_name: bool) -> tuple[dict[str, Path], list[Notice]]:
    """Each table's name under `root` and its real path, in order, and a word on other files.

    With `any_name`, a file that the pattern itself matches is a table whatever it is called.
    """
    wanted = PurePosixPath(pattern)
    if wanted.is_absolute() or ".." in wanted.parts or len(wanted.parts) > 64:
        raise Invalid("`source` must be a path under the source folder, with no leading / or '..'.")
    root = Path(realpath(root))
    found = {root}
    for part in wanted.parts:
        found = {path for folder in found for path in _matches(root, folder, part)}
    matched = {path for path in found if path.is_file()}
    folders = (folder for top in found for folder in _matches(root, top, "**"))
    files = matched | {p for folder in folders for p in _matches(root, folder, "*") if p.is_file()}
    asked_for = matched if any_name or found == {root / wanted} else set()
    names: dict[Path, str] = {}
    skipped = []
    for path in sorted(files, key=_in_order):
        name = path.relative_to(root).as_posix()
        if (path in asked_for or format_of_file(path) in SOURCE_FORMATS) and path.stat().st_size:
            names.setdefault(Path(realpath(path)), name)  # a file and a link to it count once
        else:
            skipped.append(name)
    if not names:
        raise Invalid(
            f"`source` {quote(pattern)} matches no Parquet or CSV file under the source folder."
        )
    _refuse_versioned(root, names)
    message = (
        f"Skipped {counted(len(skipped), 'file')} as empty, or not named as Parquet or CSV: "
        f"{quote_all(skipped)}. A glob with `format` reads files of any name."
    )
    notices = [Notice(code="skipped_files", message=message)] if skipped else []
    return {name: path for path, name in names.items()}, notices


def _refuse_versioned(root: Path, files: Iterable[Path]) -> None:
    for folder in {up for path in files for up in path.parents if up.is_relative_to(root)}:
        for sign, kind in _VERSIONED.items():
            if any(folder.glob(sign)):
                raise Invalid(
                    f"{quote(folder.relative_to(root))} is a table of {kind}, whose files hold "
                    "deleted rows too. Export its current rows to a plain Parquet folder."
                )


def partitions(name: str) -> dict[str, str | None]:
    """The columns that Hive's folder names hold, as in `sales/year=2024/part-0.parquet`."""
    pairs = (folder.partition("=") for folder in PurePosixPath(name).parent.parts)
    return {
        unquote(key): None if value in ("", "__HIVE_DEFAULT_PARTITION__") else unquote(value)
        for key, sign, value in pairs
        if key and sign
    }


def format_of_file(path: Path) -> str | None:
    """By its name or, since Hive gives its files no extension, by Parquet's signature."""
    if format := format_by_name(path.name):
        return format
    with path.open("rb") as file:
        return "parquet" if file.read(len(PARQUET)) == PARQUET else None


def _in_order(path: Path) -> tuple[list[str], Path]:
    """So that part.2 comes before part.10, which folds in time rely on."""
    return [re.sub(r"\d+", lambda digits: digits[0].zfill(30), part) for part in path.parts], path


def _matches(root: Path, folder: Path, part: str) -> Iterator[Path]:
    """The entries of `folder` that one part of a pattern names."""
    if not folder.is_dir():
        return
    if part == "**":
        yield folder
    paths = list(folder.iterdir())
    # sales[1].csv is a name, if a file has it, and otherwise a pattern.
    for path in [path for path in paths if path.name == part and "*" not in part] or paths:
        is_shown = not path.name.startswith(_HIDDEN)
        if part == "**":
            if is_shown and not path.is_symlink():
                yield from _matches(root, path, part)
        elif path.name == part or (is_shown and fnmatchcase(path.name, part)):
            if path.is_symlink() and not Path(realpath(path)).is_relative_to(root):
                link = quote(path.relative_to(root))
                raise Invalid(f"{link} is a link that leads outside the source folder. Remove it.")
            yield path
