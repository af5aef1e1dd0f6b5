"""The TOML files that hold rules, built in or given with `--rules`."""

import tomllib
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import webencodings

from analysis.model.errors import InputError

Item = TypeVar("Item")


class _Lists(msgspec.Struct, forbid_unknown_fields=True):
    rules: list[Any] = []
    gpus: list[Any] = []


def read_list(path: Path, key: str, item: type[Item], hint: str) -> tuple[Item, ...]:
    """The file's list under this key, which may be absent. Raises, with the hint, if it is not as `item` declares."""
    try:
        text, _ = webencodings.decode(path.read_bytes(), "utf-8")
        lists = msgspec.convert(tomllib.loads(text), _Lists)
        return tuple(msgspec.convert(entry, item) for entry in getattr(lists, key))
    except OSError as error:
        raise InputError(f"cannot read the rules: {error.strerror}.", str(path)) from None
    except (tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{error}. Rules are TOML, as in docs/kernels.md; {hint}.", str(path)) from None
