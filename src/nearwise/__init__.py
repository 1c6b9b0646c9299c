"""From a table to a tuned, checked and explained k-nearest-neighbors model.

    model = nearwise.train("churn.csv", target="Churn")

The public names are listed in `__init__.pyi`. Each is imported on first use, so that a program
pays only for the libraries that it needs.
"""

import lazy_loader

__version__ = "0.2.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
