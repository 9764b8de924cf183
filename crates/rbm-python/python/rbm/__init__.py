"""Fast Restricted Boltzmann Machines that fit scikit-learn."""

from rbm import _native
from rbm._classifier import RBMClassifier
from rbm._imputer import RBMImputer
from rbm._regressor import RBMRegressor
from rbm._stacks import DBN, DBNClassifier, DBNRegressor
from rbm._transformer import RBM

__all__ = ["DBN", "RBM", "DBNClassifier", "DBNRegressor", "RBMClassifier", "RBMImputer", "RBMRegressor", "backends"]
__version__ = _native.VERSION


def backends() -> list[str]:
    """The names of the backends that are compiled in. The first is the default."""
    return _native.Engine.backends()
