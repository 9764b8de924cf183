"""Guards `partial_fit`, where one bad batch would harm every later update."""

import warnings

import numpy as np
from scipy import sparse

from rbm import _native
from rbm._tables import Cells, Floats

# A cell so many spreads away is no measurement, and the running means of training would take ages to forget it.
_MOST_SPREADS = 1000
# A column's own spread is the size that this share of its values stay within.
_ORDINARY_SHARE = 0.9
# In fewer rows, a column of real numbers may well show only one or two values.
_FEWEST_FIRST_ROWS = 10


def _own_spreads(cells: Cells) -> Floats:
    """Rough spreads about 0, which a few wild cells do not move. They are at least 1."""
    sizes = abs(cells.matrix())
    spreads = np.ones(cells.width, np.float32)
    suspects = np.unique((sizes > _MOST_SPREADS).nonzero()[1])
    columns = sparse.csc_array(sizes[:, suspects])
    for place, column in zip(suspects, np.split(columns.data, columns.indptr[1:-1]), strict=False):
        spreads[place] = max(1, np.nanquantile(column, _ORDINARY_SHARE, method="lower"))
    return spreads


def without_wild_cells(cells: Cells, model: _native.Model | None) -> Cells:
    """Makes the cells that are far outside their column's range missing, with a warning."""
    is_sparse = isinstance(cells.values, tuple)
    values = cells.values[3] if is_sparse else cells.values
    if values.dtype == np.uint8:
        return cells
    # Rust names a column that is absent.
    if model is not None and cells.names and model.names not in (None, cells.names):
        return cells
    scales = None if model is None else model.scales()
    centres, spreads = scales or (np.zeros(cells.width, np.float32), _own_spreads(cells))
    places = cells.values[2] if is_sparse else slice(None)
    with np.errstate(over="ignore"):
        reach = spreads * np.float32(_MOST_SPREADS)
        wild = (values < (centres - reach)[places]) | (values > (centres + reach)[places])
    # Rust refuses infinite values.
    if not wild.any() or np.isinf(values).any():
        return cells
    first = int(wild.argmax())
    column = cells.column_name(int(cells.values[2][first]) if is_sparse else first % cells.width)
    warnings.warn(
        f"X: {wild.sum()} of the cells, the first a {values.flat[first]:g} in {column}, are far outside their "
        "column's range, and count as missing",
        stacklevel=3,
    )
    tamed = np.where(wild, np.float32(np.nan), values)
    return cells._replace(values=(*cells.values[:3], tamed) if is_sparse else tamed)


def check_first_batch(cells: Cells, model: _native.Model) -> None:
    """Fails if the batch was too small to show what values its columns take."""
    rows = cells.rows
    if rows < _FEWEST_FIRST_ROWS and (narrow := model.narrow_columns):
        raise ValueError(
            f"X: {cells.column_name(narrow[0])} has too few different values to tell what it holds. The first batch "
            f"settles that, so give it at least {_FEWEST_FIRST_ROWS} rows, not {rows}; later ones may have one"
        )
