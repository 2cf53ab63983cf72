"""Making numba's disk cache only ever a saving of time: no state of it may stop a fit.

Importing this module changes numba in two ways. A damaged entry counts as absent, so it is compiled
and written again. Where no cache folder can be written to, a temporary one serves.
"""

import atexit
import shutil
from collections.abc import Callable
from functools import cache, wraps
from importlib import import_module
from pathlib import Path
from pickle import UnpicklingError
from tempfile import mkdtemp
from typing import Any

from numba.core.caching import CacheImpl, IndexDataCacheFile, UserWideCacheLocator


@cache
def scratch_folder() -> Path:
    """A folder that lasts as long as the process."""
    folder = mkdtemp(prefix="bayes_bt_")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)


def numba_back_end() -> Any:
    """PyTensor's numba back end, which cannot be imported unless its cache folder exists."""
    from pytensor import config

    try:
        (config.base_compiledir / "numba").mkdir(parents=True, exist_ok=True)
    except OSError:
        # The public setter refuses any change once PyTensor is imported.
        config._config_var_dict["base_compiledir"].val = scratch_folder()
    return import_module("pytensor.link.numba.dispatch.basic")


class _ScratchLocator(UserWideCacheLocator):
    def get_cache_path(self) -> str:
        return str(scratch_folder() / self.get_suitable_cache_subpath(self._py_file))


def _absent_if_damaged(read: Callable[..., Any], absent: Callable[[], Any]) -> Callable[..., Any]:
    @wraps(read)
    def forgiving(*arguments: Any) -> Any:
        try:
            return read(*arguments)
        except EOFError, UnpicklingError:
            return absent()

    return forgiving


CacheImpl._locator_classes.append(_ScratchLocator)
IndexDataCacheFile._load_index = _absent_if_damaged(IndexDataCacheFile._load_index, dict)
IndexDataCacheFile._load_data = _absent_if_damaged(IndexDataCacheFile._load_data, lambda: None)
