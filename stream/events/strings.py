"""A list of texts packed into two arrays, so that kernels can read it."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np


class StringArray(NamedTuple):
    """Text i is the UTF-8 in `text[offsets[i]:offsets[i + 1]]`. `offsets[0]` is 0."""

    text: np.ndarray  # uint8
    offsets: np.ndarray  # int64, one more than there are texts

    @property
    def size(self) -> int:
        return len(self.offsets) - 1

    def at(self, index: int) -> str:
        return self.text[self.offsets[index] : self.offsets[index + 1]].tobytes().decode()

    def since(self, start: int) -> "StringArray":
        """A copy of the texts from `start` on."""
        first = self.offsets[start]
        return StringArray(self.text[first : self.offsets[-1]].copy(), self.offsets[start:] - first)

    def first(self, count: int) -> "StringArray":
        return StringArray(self.text[: self.offsets[count]], self.offsets[: count + 1])

    def take(self, indices: np.ndarray) -> "StringArray":
        """A copy of the texts at these distinct indices, which rise."""
        if len(indices) == self.size:
            return self.since(0)
        lengths, chosen = np.diff(self.offsets), np.zeros(self.size, np.bool_)
        chosen[indices] = True
        text = self.text[: self.offsets[-1]][np.repeat(chosen, lengths)]
        return StringArray(text, np.append(0, np.cumsum(lengths[indices])))

    def letters(self, indices: np.ndarray) -> np.ndarray:
        """The places in `text` of these texts' bytes, one text after another."""
        starts, lengths = self.offsets[indices], self.offsets[indices + 1] - self.offsets[indices]
        return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())

    def tolist(self) -> list[str]:
        text, offsets = self.text.tobytes(), self.offsets.tolist()
        return [text[offsets[i] : offsets[i + 1]].decode() for i in range(self.size)]


def pack_strings(texts: Iterable[str]) -> StringArray:
    encoded = [text.encode(errors="surrogatepass") for text in texts]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int64)
    return StringArray(np.frombuffer(bytearray().join(encoded), np.uint8), offsets)
