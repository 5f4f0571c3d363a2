"""Read Fashion-MNIST (Han Xiao, Kashif Rasul and Roland Vollgraf, Zalando Research)."""

import gzip
from pathlib import Path

import numpy as np

NAMES = (
    "T-shirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "boot",
)


def load(folder: Path, part: str) -> tuple[np.ndarray, np.ndarray]:
    """The "train" or "t10k" images, as rows of float32 pixels from 0 to 1, and their labels."""
    labels = _bytes(folder / f"{part}-labels-idx1-ubyte.gz", header=8)
    pixels = _bytes(folder / f"{part}-images-idx3-ubyte.gz", header=16)
    return pixels.reshape(len(labels), -1) / np.float32(255), labels


def _bytes(path: Path, header: int) -> np.ndarray:
    if not path.is_file():
        raise SystemExit(f"{path} is missing: give the folder with Fashion-MNIST's four .gz files")
    return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)
