"""Write into a folder without destroying anything that benchbook did not write there."""

import hashlib
import os
from collections.abc import Collection
from pathlib import Path

from analysis import manifest
from analysis.errors import InputError
from analysis.manifest import Card
from analysis.readers.files import checksum


class Update:
    """New contents for a folder. It is checked when made, so that several can be made before any is applied."""

    def __init__(
        self, folder: Path, files: dict[str, bytes], card: Card | None = None, inputs: Collection[str] = ()
    ) -> None:
        self._folder, self._files = folder, files
        sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
        self._manifest = manifest.encode(sums, card)
        written, protected = manifest.read(folder).files, {Path(path).resolve() for path in inputs}

        if written and any(name.endswith(".ipynb") for name in written) != any(
            name.endswith(".ipynb") for name in files
        ):
            raise InputError("cannot hold both one report and a site of several. Choose another folder.", str(folder))

        def is_ours(name: str) -> bool:
            path = (folder / name).resolve()
            inside = path.is_relative_to(folder.resolve()) and path not in protected
            return inside and path.is_file() and checksum(path) in (written.get(name), sums.get(name))

        for name in files:
            if os.path.lexists(folder / name) and not is_ours(name):
                cause = "was changed after benchbook wrote it" if name in written else "was not written by benchbook"
                cause = "is an input" if (folder / name).resolve() in protected else cause
                raise InputError(
                    f"{cause}, so nothing was written. Move it, or choose another folder.", str(folder / name)
                )
        self._obsolete = [name for name in written if name not in files and is_ours(name)]

    def apply(self) -> None:
        try:
            for name, content in {**self._files, manifest.NAME: self._manifest}.items():
                path = self._folder / name
                path.parent.mkdir(parents=True, exist_ok=True)
                if not path.is_file() or path.read_bytes() != content:
                    draft = path.with_name(f".{path.name}.{os.getpid()}")
                    draft.write_bytes(content)
                    draft.replace(path)
            for name in self._obsolete:
                (self._folder / name).unlink()
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror}.", str(error.filename or self._folder)) from None
