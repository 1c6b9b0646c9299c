"""The model file: safetensors, with all that is not an array in its JSON metadata.

Loading runs no code. A state is a tree of JSON values, arrays and tables; each array becomes a
tensor, each table a tensor of Parquet bytes, and the tree names them in their place.
"""

import hashlib
import io
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import polars as pl
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from nearwise.arrays import State
from nearwise.errors import NearwiseError
from nearwise.formatting import printable, quoted
from nearwise.model.migrations import MIGRATIONS
from nearwise.runtime.files import PathLike, replacing

FORMAT_VERSION = 2

Tensors = dict[str, NDArray[Any]]
Loaded = TypeVar("Loaded")

_SIGNS_OF_DAMAGE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    pl.exceptions.PolarsError,
    pl.exceptions.PanicException,
)


def write_state(state: State, path: PathLike) -> None:
    tensors: Tensors = {}
    tree = json.dumps(_packed(state, tensors))
    metadata = {
        "nearwise_format": str(FORMAT_VERSION),
        "state": tree,
        "sha256": _checksum(tree, tensors),
    }
    with replacing(path) as file:
        file.write(safetensors.numpy.save(tensors, metadata))


def read_state(path: PathLike, build: Callable[[State], Loaded]) -> Loaded:
    """What `build` makes of the file's state, once the file has proved whole."""
    name = quoted(str(path))
    metadata, tensors = _opened(Path(path).expanduser(), name)
    version = metadata.get("nearwise_format", "")
    if not version.isdecimal():
        raise NearwiseError(f"{name} is not a nearwise model. Name a file that train saved.")
    if int(version) > FORMAT_VERSION:
        raise NearwiseError(
            f"{name} was saved by a newer nearwise, in format {version}; this one reads up to "
            f"format {FORMAT_VERSION}. Upgrade nearwise to open it."
        )
    tree = metadata.get("state", "")
    if int(version) < 1 or metadata.get("sha256") != _checksum(tree, tensors):
        raise _damaged(name, "it has changed since it was saved")
    try:
        state = _unpacked(json.loads(tree), tensors)
        for earlier in range(int(version), FORMAT_VERSION):
            state = MIGRATIONS[earlier](state)
        return build(state)
    except _SIGNS_OF_DAMAGE as error:
        raise _damaged(name, printable(error, 200)) from error


def _opened(path: Path, name: str) -> tuple[dict[str, str], Tensors]:
    if not path.is_file():
        raise NearwiseError(f"There is no model file at {name}. Check the path.")
    try:
        with safetensors.safe_open(path, framework="numpy") as file:
            return file.metadata() or {}, {key: file.get_tensor(key) for key in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise NearwiseError(f"Cannot read {name}: {error}.") from error
    except (safetensors.SafetensorError, *_SIGNS_OF_DAMAGE) as error:
        raise NearwiseError(
            f"{name} is not a nearwise model, or is cut short or damaged. "
            "Check the path, copy the file again, or train again."
        ) from error


def _damaged(name: str, reason: str) -> NearwiseError:
    return NearwiseError(f"{name} is damaged: {reason}. Copy the file again, or train again.")


def _checksum(tree: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(tree.encode())
    for key, tensor in sorted(tensors.items()):
        digest.update(f"{key} {tensor.dtype.str} {tensor.shape}".encode())
        digest.update(tensor.reshape(-1).view(np.uint8).data)
    return digest.hexdigest()


def _packed(value: Any, tensors: Tensors) -> Any:
    """Every dict is wrapped, so that no name of a user's can pass for a reference to a tensor."""
    match value:
        case dict():
            return {"dict": {key: _packed(item, tensors) for key, item in value.items()}}
        case list() | tuple():
            return [_packed(item, tensors) for item in value]
        case np.generic():
            return value.item()
        case np.ndarray():  # safetensors would silently scramble any other order
            return {"array": _stored(np.asarray(value, order="C"), tensors)}
        case pl.DataFrame():
            buffer = io.BytesIO()
            value.write_parquet(buffer, compression="lz4", statistics=False)
            return {"table": _stored(np.frombuffer(buffer.getbuffer(), np.uint8), tensors)}
    return value


def _stored(tensor: NDArray[Any], tensors: Tensors) -> str:
    key = str(len(tensors))
    tensors[key] = tensor
    return key


def _unpacked(value: Any, tensors: Tensors) -> Any:
    match value:
        case {"dict": items}:
            return {key: _unpacked(item, tensors) for key, item in items.items()}
        case {"array": key}:
            return tensors[key]
        case {"table": key}:
            return pl.read_parquet(tensors[key].tobytes())
        case list():
            return [_unpacked(item, tensors) for item in value]
    return value
