"""Output files appear whole and together, or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError, listing


class Drafts:
    """Hands out a hidden file beside each target, after checking the target early."""

    def __init__(self, source: str | None) -> None:
        self._source = source
        self.targets: dict[Path, Path] = {}

    def add(self, option: str, path: Path | None, suffixes: Sequence[str] = ()) -> Path | None:
        if path is None:
            return None
        name = f"{option} {str(path)!r}"
        if str(path) == "-":
            raise InputError(f"{option} needs a file's name. Standard output is for the rows")
        with suppress(FileNotFoundError):
            path.stat()  # a loop of links fails here, and names itself
        if self._is_input(path):
            raise InputError(f"{name} would replace the input. Choose another name")
        if path.is_dir():
            raise InputError(f"{name} is a folder. Name a file")
        is_stream = path.exists() and not path.is_file()  # a pipe, or a device such as /dev/null
        if (
            suffixes
            and path.suffix.lower() not in suffixes
            and not (is_stream and ".csv" in suffixes)
        ):
            raise InputError(f"{name} must end in one of {listing(suffixes)}")
        if is_stream:
            return path
        if _is_open_as(path, 2) or (option != "--output" and _is_open_as(path, 1)):
            raise InputError(f"{name} is where the shell sends other output. Choose another name")
        target = path.resolve()
        if target in self.targets.values():
            raise InputError(f"{name} is already the name of another output")
        draft = target.with_name(f".{uuid.uuid4().hex}{path.suffix.lower()}")
        try:
            draft.touch(exist_ok=False)
        except OSError as error:
            raise InputError(f"{name} cannot be written: {error.strerror}") from error
        self.targets[draft] = target
        if target.exists():
            if not os.access(target, os.W_OK):
                raise InputError(f"{name} is read-only")
            shutil.copymode(target, draft)
        return draft

    def _is_input(self, path: Path) -> bool:
        if self._source is None:
            return False
        try:
            if self._source == "-":
                return _is_open_as(path, 0)
            source = Path(os.path.realpath(self._source))
            inside = source in path.resolve().parents and path.suffix.lower() == ".parquet"
            return inside or path.samefile(source)
        except OSError:
            return False


def _is_open_as(path: Path, descriptor: int) -> bool:
    try:
        return path.is_file() and os.path.samestat(os.fstat(descriptor), path.stat())
    except OSError:
        return False


@contextmanager
def drafts(source: str | None) -> Iterator[Drafts]:
    pending = Drafts(source)
    try:
        yield pending
        for draft, target in pending.targets.items():
            draft.replace(target)
    finally:
        for draft in pending.targets:
            draft.unlink(missing_ok=True)
