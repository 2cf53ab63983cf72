"""The normal distribution of the log-worths, with the judges' tastes eliminated block by block.

Answers of information w give a graph Laplacian L. A judge's tastes, of scale t, have covariance
t^2 B given the log-worths, where B = (I + t^2 L)^-1. That judge adds (I - B) / t^2 to the
log-worths' precision, which is at most I / t^2 however many answers there are.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from bayes_bt.data.records import components

_GROWTH = 1.2  # of the sizes to which blocks are padded, so that few batches hold them all


def laplacian(first: np.ndarray, second: np.ndarray, weight: np.ndarray, size: int) -> np.ndarray:
    """The sum of weight x x' over the pairs x = e_first - e_second."""
    links = np.bincount(first * size + second, weight, size**2).reshape(size, size)
    links = links + links.T
    return np.diag(links.sum(1)) - links


def of_pairs(matrix: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """x' matrix x for each pair."""
    diagonal = matrix.diagonal()
    return diagonal[first] + diagonal[second] - 2 * matrix[first, second]


def covariance_of(precision: np.ndarray, spread: float) -> np.ndarray:
    """The log-worths' covariance, from the answers' precision and the prior's spread."""
    factor = np.linalg.cholesky(precision + np.eye(len(precision)) / spread**2)
    lower = lapack.dpotri(factor, lower=True)[0]
    return lower + np.tril(lower, -1).T


class _Batch(NamedTuple):
    """Blocks of one padded size: (blocks, size) of slots and their objects, and their entries."""

    slots: np.ndarray
    objects: np.ndarray
    entries: slice


class Blocks:
    """The tastes that answers tie together: a block for each connected part of a judge's pairs.

    A *slot* is one judge's taste for one object that the judge saw. `keys` gives each slot's
    judge * size + object, in order. Blocks are padded with one more slot and one more object.
    """

    def __init__(self, first: np.ndarray, second: np.ndarray, judge: np.ndarray, size: int) -> None:
        self.size = size
        both = np.r_[judge * size + first, judge * size + second]
        self.keys, slots = np.unique(both, return_inverse=True)
        self.first, self.second = slots.reshape(2, -1)
        block = components(self.first, self.second, len(self.keys))  # the largest first
        lengths, order = np.bincount(block), np.argsort(block, kind="stable")
        place = np.empty_like(block)
        place[order] = np.arange(len(block)) - np.repeat(lengths.cumsum() - lengths, lengths)
        grade = np.ceil(np.log(lengths) / np.log(_GROWTH))
        starts = np.flatnonzero(np.diff(grade, prepend=np.inf))
        counts = np.diff(starts, append=len(lengths))
        padded = np.repeat(lengths[starts], counts)
        offsets, slot_offsets = np.r_[0, (padded**2).cumsum()], np.r_[0, padded.cumsum()]
        table = np.full(slot_offsets[-1], len(self.keys))
        table[slot_offsets[block] + place] = np.arange(len(block))
        objects = np.append(self.keys % size, size)
        self.batches = []
        for start, stop in zip(starts, starts + counts, strict=True):
            own = table[slot_offsets[start] : slot_offsets[stop]].reshape(stop - start, -1)
            self.batches.append(_Batch(own, objects[own], slice(offsets[start], offsets[stop])))
        self.n_entries, row = offsets[-1], offsets[block] + place * padded[block]
        a, b = self.first, self.second
        # Where each answer's x x' falls among the blocks' entries, and with what sign.
        self.corners = np.array([row[i] + place[j] for i, j in ((a, a), (b, b), (a, b), (b, a))])
        self.signs = np.array([1.0, 1.0, -1.0, -1.0])


class Elimination:
    """The blocks at some information by answer and a taste scale. `precision` is what is left."""

    def __init__(self, blocks: Blocks, information: np.ndarray, taste: float) -> None:
        self._blocks, self._variance, width = blocks, taste**2, blocks.size + 1
        signed = np.outer(blocks.signs, information * taste**2)
        entries = np.bincount(blocks.corners.ravel(), signed.ravel(), blocks.n_entries)
        self._shrinkage, total = [], np.zeros(width**2)
        for batch in blocks.batches:
            identity = np.eye(batch.slots.shape[1])
            own = np.linalg.inv(entries[batch.entries].reshape(-1, *identity.shape) + identity)
            self._shrinkage.append(own)
            places = batch.objects[:, :, None] * width + batch.objects[:, None, :]
            np.add.at(total, places.ravel(), (identity - own).ravel())
        self.precision = total.reshape(width, width)[:-1, :-1] / taste**2

    def shrink(self, by_slot: np.ndarray) -> np.ndarray:
        """B times a vector."""
        padded, result = np.append(by_slot, 0), np.zeros(len(by_slot) + 1)
        for batch, own in zip(self._blocks.batches, self._shrinkage, strict=True):
            result[batch.slots] = (own @ padded[batch.slots][..., None])[..., 0]
        return result[:-1]

    def uncertainty(self, covariance: np.ndarray) -> tuple[np.ndarray, float]:
        """The variance of each answer's eta, and how many tastes the answers in effect measure."""
        blocks, padded, measured = self._blocks, np.pad(covariance, (0, 1)), 0.0
        entries = np.empty(blocks.n_entries)
        for batch, own in zip(blocks.batches, self._shrinkage, strict=True):
            shared = padded[batch.objects[:, :, None], batch.objects[:, None, :]]
            half = own @ shared
            of_judge = half @ own + self._variance * own
            entries[batch.entries] = of_judge.ravel()
            of_tastes = np.einsum("bii->", of_judge - 2 * half + shared)
            measured += batch.slots.size - of_tastes / self._variance
        return blocks.signs @ entries[blocks.corners], measured
