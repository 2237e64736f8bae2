"""MinHash with banding, in numpy over whole batches of text."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Hashes = NDArray[np.uint64]
Positions = NDArray[np.int64]

HASHES = 112

_GOLDEN, _MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xD6E8FEB86659FD93)
_HALF = np.uint64(32)
_LOW_BYTES = np.array([2 ** (8 * count) - 1 for count in range(9)], np.uint64)
_IS_LETTER = bytes(byte >= 0x80 or chr(byte).isalnum() for byte in range(256))
_PUNCTUATION = 0xE2
"""In UTF-8, the first of three bytes for dashes, curly quotes and symbols."""


def bands_for(threshold: float) -> tuple[int, int]:
    """The bands, and the hashes in each, with which texts start to match at that similarity."""
    layouts = [(HASHES // size, size) for size in range(1, HASHES + 1)]
    return min(layouts, key=lambda own: abs((1 / own[0]) ** (1 / own[1]) - threshold))


def band_hashes(texts: pa.Array, ngram: int, bands: int, size: int) -> tuple[Positions, Hashes]:
    """The texts that have any words, and for each band a row with a hash for each of them."""
    words, counts = _words(texts)
    [rows] = np.nonzero(counts)
    if not len(rows):
        return rows, np.empty((bands, 0), np.uint64)
    counts = counts[rows]
    shingles, starts = _shingles(words, counts, ngram), np.cumsum(counts) - counts
    # Multiplying by an odd number permutes the hashes, and their high bits decide the minimum.
    factors = _mixed(np.arange(1, bands * size + 1, dtype=np.uint64)).astype(np.uint32) | 1
    permuted, least = np.empty_like(shingles), np.empty((bands * size, len(rows)), np.uint32)
    for factor, out in zip(factors, least, strict=True):
        np.minimum.reduceat(np.multiply(shingles, factor, out=permuted), starts, out=out)
    hashes = np.arange(1, bands + 1, dtype=np.uint64)[:, None]
    for one_of_each_band in least.reshape(size, bands, len(rows)):
        hashes = _mixed(hashes * _GOLDEN + one_of_each_band)
    return rows, hashes


def _words(texts: pa.Array) -> tuple[Hashes, Positions]:
    """A hash of each word in lower case, and how many words each text has."""
    texts = pc.utf8_lower(texts.cast(pa.large_string())).fill_null("")
    offsets = np.frombuffer(texts.buffers()[1], np.int64)[texts.offset :][: len(texts) + 1]
    content = texts.buffers()[2].to_pybytes()[: offsets[-1]] + bytes(8)
    data = np.frombuffer(content, np.uint8)
    is_letter = np.frombuffer(bytearray(content.translate(_IS_LETTER)), np.bool_)
    [wide] = np.nonzero(data >= 0xE0)
    signs = wide[data[wide] == _PUNCTUATION]
    is_letter[signs] = is_letter[signs + 1] = is_letter[signs + 2] = False
    # Chinese, Japanese and Korean have few spaces, so each of their characters counts as a word.
    alone = wide[(data[wide] > _PUNCTUATION) & (data[wide] < 0xF0)]
    continues = np.r_[False, is_letter[:-1]] & is_letter
    continues[offsets] = continues[alone] = continues[alone + 3] = False
    [starts] = np.nonzero(is_letter & ~continues)
    ends = np.flatnonzero(is_letter[:-1] & ~continues[1:]) + 1
    # A word is known by its length, and its first and last eight bytes, each read in one load.
    eights = np.ndarray(len(content) - 7, "<u8", content, strides=(1,))
    lengths = np.minimum(ends - starts, 8)
    first, last = eights[starts] & _LOW_BYTES[lengths], eights[ends - lengths] & _LOW_BYTES[lengths]
    words = _mixed(_mixed(first) + last * _GOLDEN + (ends - starts).astype(np.uint64))
    return words, np.diff(np.searchsorted(starts, offsets))


def _shingles(words: Hashes, counts: Positions, ngram: int) -> NDArray[np.uint32]:
    """One for each word, with those after it. Zeros between the texts keep them apart."""
    places = np.arange(len(words)) + np.repeat(np.arange(len(counts)) * (ngram - 1), counts)
    padded = np.zeros(places[-1] + ngram, np.uint64)
    padded[places] = words
    shingles = padded[: places[-1] + 1].copy()
    for step in range(1, ngram):
        shingles *= _GOLDEN
        shingles += padded[step : step + len(shingles)]
    return _mixed(shingles[places]).astype(np.uint32)


def _mixed(hashes: Hashes) -> Hashes:
    hashes = (hashes ^ (hashes >> _HALF)) * _MIXER
    hashes = (hashes ^ (hashes >> _HALF)) * _MIXER
    return hashes ^ (hashes >> _HALF)
