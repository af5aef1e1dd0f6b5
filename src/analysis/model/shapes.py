"""An operator's recorded inputs, which tables hold as JSON, and its rates, written for people."""

import json
from typing import Any

from analysis.model.wording import number


def shape_text(shapes: str) -> str:
    """`[[512],[141,512],[]]` is `512, 141×512`. Scalars are left out."""
    return _text(json.loads(shapes or "[]"))


def main_type(dtypes: str) -> str:
    """That of the first input, without its namespace."""
    return str(next(iter(json.loads(dtypes or "[]")), "")).removeprefix("c10::")


def _text(shapes: list[Any]) -> str:
    return ", ".join(_one(shape) for shape in shapes if shape)


def _one(shape: Any) -> str:
    if not isinstance(shape, list):
        return str(shape)
    if any(isinstance(size, list) for size in shape):
        return f"[{_text(shape)}]"
    return "×".join(map(str, shape))


def flops_rate(rate: float) -> str:
    """FLOPs a second, such as `12.50 TFLOP/s`."""
    return f"{number(rate / 1e12)} TFLOP/s"


def bytes_rate(rate: float) -> str:
    """Bytes a second, such as `900.0 GB/s`."""
    return f"{number(rate / 1e9)} GB/s"
