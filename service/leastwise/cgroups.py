"""Limits that Linux sets on this process: a container's, or those of a systemd unit."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

ROOT = Path("/")


def memory_limits(root: Path = ROOT) -> Iterator[int]:
    """In bytes."""
    for folder in _folders("memory", root):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):  # version 2, 2, 1
            with suppress(OSError, ValueError):  # absent, or "max"
                yield int((folder / name).read_text())


def cpu_quotas(root: Path = ROOT) -> Iterator[float]:
    """In cores."""
    for folder in _folders("cpu", root):
        for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):  # version 2, 1
            with suppress(OSError):
                quota, period = " ".join((folder / name).read_text() for name in names).split()
                if quota.isdigit():  # rather than "max" or -1
                    yield int(quota) / int(period)


def _folders(controller: str, root: Path) -> Iterator[Path]:
    """This process's group and every group above it, since all their limits apply."""
    try:
        memberships = (root / "proc/self/cgroup").read_text().splitlines()
    except OSError:
        return
    for membership in memberships:
        _, controllers, path = membership.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 names none
            mount, group = root / "sys/fs/cgroup" / (controllers and controller), Path(path[1:])
            yield from (mount / folder for folder in (group, *group.parents))
