"""Telling a damaged saved fit from a sound one. Each refusal is a ValueError with the reason."""

from __future__ import annotations

import json
from collections.abc import Iterator
from hashlib import sha256
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import h5netcdf
import numpy as np
import xarray as xr

from bayes_bt.data.records import Records
from bayes_bt.data.scales import Categories
from bayes_bt.results.arviz_groups import parameter_group

if TYPE_CHECKING:
    from bayes_bt.fit import Fit

# A disk loses whole sectors, of 64 numbers or more. No sampler draws half as many zeros.
_ZEROS_IN_A_ROW = 32


def seal(image: BytesIO) -> None:
    """Add to a netCDF file the checksum of its contents."""
    with h5netcdf.File(image, "r+") as file:
        file.attrs["checksum"] = _checksum(file)


def verify(path: Path) -> None:
    """Refuse a file whose contents are not those that were sealed."""
    with h5netcdf.File(path, "r") as file:
        if file.attrs.get("checksum") != _checksum(file):
            raise ValueError("its contents do not match its checksum")


def _checksum(file: h5netcdf.File) -> str:
    """Of the values as stored, so that it holds however a later xarray decodes them."""
    digest = sha256()
    for name, value in _contents(file):
        array = np.asarray(value)
        digest.update(json.dumps([name, array.shape]).encode())
        if array.dtype.kind in "OSU":
            texts = [v.decode(errors="replace") if isinstance(v, bytes) else v for v in array.flat]
            digest.update(json.dumps(texts).encode())
        else:
            digest.update(np.ascontiguousarray(array, array.dtype.newbyteorder("<")).data)
    return f"sha256:{digest.hexdigest()}"


def _contents(group: h5netcdf.Group) -> Iterator[tuple[str, Any]]:
    for key in sorted(group.attrs):
        if (group.name, key) != ("/", "checksum"):
            yield f"{group.name}@{key}", group.attrs[key]
    for name, variable in sorted(group.variables.items()):
        yield f"{group.name}/{name}({','.join(variable.dimensions)})", variable[...]
        for key in sorted(variable.attrs):
            yield f"{group.name}/{name}@{key}", variable.attrs[key]
    for name in sorted(group.groups):
        yield from _contents(group.groups[name])


def refuse_impossible_data(data: Records) -> None:
    """Refuse rows that no reader makes."""
    share, count = data.share[data.answered], data.count
    possible = {
        "first": (data.first >= 0) & (data.first < len(data.objects)),
        "second": (data.second >= 0) & (data.second < len(data.objects)),
        "pair": data.first != data.second,
        "judge": (data.judge >= 0) & (data.judge < max(len(data.judges), 1)),
        "share": (share >= 0) & (share <= 1),
        "count": np.isfinite(count) & (count >= 1) & (count == np.floor(count)),
    }
    if isinstance(data.scale, Categories):
        steps = share.clip(0, 1) * (len(data.scale.levels) - 1)
        possible["category"] = abs(steps - steps.round()) < 1e-9
    if data.discount is not None:
        possible["discount"] = (data.discount > 0) & (data.discount <= 1)
    for name, rows in possible.items():
        if not rows.all():
            raise ValueError(f"a comparison's {name} is impossible")


def refuse_impossible_draws(fit: Fit, stored: xr.Dataset) -> None:
    """Refuse draws that no sampler makes. `stored` has the parameters as the file holds them."""
    effects = fit.model.design.effects
    drawn = {str(name): array.values for name, array in stored.items()}
    drawn |= {n: v for n, v in fit.statistics.items() if n in ("lp", "energy", "step_size")}
    for name, values in drawn.items():
        if not np.isfinite(values).all():
            raise ValueError(f"a draw of {name} is not finite")
        if name in fit.scales and (values <= 0).any():
            raise ValueError(f"a draw of {name} is not positive")
        zeros, reach = np.flatnonzero(values == 0), _ZEROS_IN_A_ROW - 1
        fixed = name in effects and (effects[name].fixed is not None or effects[name].by_user)
        if not fixed and (zeros[reach:] - zeros[:-reach] == reach).any():
            raise ValueError(f"a run of the draws of {name} is zero")
    if any(values.shape != fit.parameters.shape[:2] for values in fit.statistics.values()):
        raise ValueError("the sampler's statistics are not of these draws")


def refuse_disagreement(fit: Fit, tree: xr.DataTree) -> None:
    """For want of a checksum, hold the draws and the answers against their copies for ArviZ."""
    model, expected = fit.model, parameter_group(fit)
    for name in ("log_worth", "worth_coefficients", *model.design.effects, *fit.scales):
        if name != "worth" and name in expected and name in tree["posterior"]:
            ours, copy = expected[name].values, np.asarray(tree["posterior"][name])
            if ours.shape == copy.shape and not (abs(ours - copy) <= 1e-3 * abs(ours).max()).all():
                raise ValueError(f"its two copies of the draws of {name} differ")
    if "observed_data" in tree.children:
        scale, answers = model.data.scale, tree["observed_data"].to_dataset()["answer"]
        share = model.data.singly().share[answers["comparison"].values]
        coded = scale.positions(share) if isinstance(scale, Categories) else scale.answers(share)
        if not np.allclose(coded, answers.values, equal_nan=True):
            raise ValueError("its two copies of the answers differ")
