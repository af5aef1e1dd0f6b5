"""How fast a GPU can compute and move data: the user's figures, then peaks.toml."""

import re
from functools import cache
from math import nan
from os import PathLike
from pathlib import Path
from typing import Annotated

import msgspec

from analysis.kernels.rule_files import read_list

Figure = Annotated[float, msgspec.Meta(gt=0, lt=1e9)]
_RUNS_AS_TF32 = re.compile(r"[tx]f32|s1688", re.IGNORECASE)
_PARTITION = re.compile(r"\bMIG\b")  # has only a part of its GPU's peaks
_HINT = "a GPU has a `name` pattern, `bandwidth` in GB/s, and TFLOP/s under fp64, fp32, tf32, fp16, bf16 or fp8"


class Gpu(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One row of `gpus` in a rules file; docs/traces.md describes the keys. NaN is unknown."""

    name: str
    bandwidth: Figure = nan
    fp64: Figure = nan
    fp32: Figure = nan
    tf32: Figure = nan
    fp16: Figure = nan
    bf16: Figure = nan
    fp8: Figure = nan

    def __post_init__(self) -> None:
        try:
            re.compile(self.name)
        except re.error as error:
            raise ValueError(f"bad pattern ({error})") from error

    @property
    def bytes_a_second(self) -> float:
        """Its memory's peak."""
        return self.bandwidth * 1e9

    def flops_a_second(self, precision: str, kernel: str) -> float:
        """Its peak for inputs of this precision. The kernel's name tells whether FP32 inputs ran as TF32."""
        if precision == "fp32" and _RUNS_AS_TF32.search(kernel):
            precision = "tf32"
        return getattr(self, precision, nan) * 1e12


class Peaks:
    """Call it with a GPU's name to get its figures, which are all unknown if no pattern fits."""

    def __init__(self, user_rules: str | PathLike[str] | None = None) -> None:
        self._own = read_list(Path(user_rules), "gpus", Gpu, _HINT) if user_rules else ()

    def __call__(self, name: str) -> Gpu:
        """The user's entries come first."""
        known = self._own if _PARTITION.search(name) else self._own + _built_in()
        return next((gpu for gpu in known if re.search(gpu.name, name, re.IGNORECASE)), Gpu(""))


@cache
def _built_in() -> tuple[Gpu, ...]:
    return read_list(Path(__file__).with_name("peaks.toml"), "gpus", Gpu, _HINT)
