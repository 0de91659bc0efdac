"""Regression with high-dimensional fixed effects, on a GPU or on all cores.

    fit = feregress.fit("sales ~ ndi | state + year", frame, cluster="state")

Options are keywords with the names that `fereg --help` lists, with `_` for `-`, and `if_` for `--if`.
"""

from ._library import Error, FitWarning, library
from ._results import Fit, Fits, Table, plot, table
from ._session import Session, fit

__all__ = ["Error", "Fit", "FitWarning", "Fits", "Session", "Table", "fit", "plot", "table"]
__version__: str = library.fereg_version().decode()
