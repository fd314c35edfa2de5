"""Which files a `source` names. The search never steps outside the root, so reveals nothing."""

from collections.abc import Iterator
from fnmatch import fnmatchcase
from os.path import realpath
from pathlib import Path, PurePosixPath

from leastwise.errors import Invalid, quote
from leastwise.tables.read import format_by_name

SOURCE_FORMATS = ("parquet", "csv", "tsv")

_HIDDEN = (".", "_")  # such as Spark's `_SUCCESS` and `.crc` files


def find_files(root: Path, pattern: str) -> dict[str, Path]:
    """Each file's name under `root` and its real path, in sorted order."""
    wanted = PurePosixPath(pattern)
    if wanted.is_absolute() or ".." in wanted.parts or len(wanted.parts) > 64:
        raise Invalid("`source` must be a path under the source folder, with no leading / or '..'.")
    root = Path(realpath(root))
    found = {root}
    for part in wanted.parts:
        found = {path for folder in found for path in _matches(root, folder, part)}
    is_literal = found == {root / wanted}
    files = {path for path in found if path.is_file() and (is_literal or _is_table(path))}
    for top in found:
        for folder in _matches(root, top, "**"):
            files.update(p for p in _matches(root, folder, "*") if _is_table(p) and p.is_file())
    if not files:
        raise Invalid(
            f"`source` {quote(pattern)} matches no Parquet or CSV file under the source folder."
        )
    names: dict[Path, str] = {}
    for path in sorted(files):  # a file and a link to it count once
        names.setdefault(Path(realpath(path)), path.relative_to(root).as_posix())
    return {name: path for path, name in names.items()}


def _is_table(path: Path) -> bool:
    return format_by_name(path.name) in SOURCE_FORMATS


def _matches(root: Path, folder: Path, part: str) -> Iterator[Path]:
    """The entries of `folder` that one part of a pattern names."""
    if not folder.is_dir():
        return
    if part == "**":
        yield folder
    for path in folder.iterdir():
        is_shown = not path.name.startswith(_HIDDEN)
        if part == "**":
            if is_shown and not path.is_symlink():
                yield from _matches(root, path, part)
        elif path.name == part or (is_shown and fnmatchcase(path.name, part)):
            if path.is_symlink() and not Path(realpath(path)).is_relative_to(root):
                link = quote(path.relative_to(root))
                raise Invalid(f"{link} is a link that leads outside the source folder. Remove it.")
            yield path
