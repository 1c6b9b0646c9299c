from . import plot as plot
from .errors import NearwiseError as NearwiseError
from .errors import NearwiseWarning as NearwiseWarning
from .features import FittedRecipe as FittedRecipe
from .features import Recipe as Recipe
from .features import boxcox as boxcox
from .findings import Finding as Finding
from .runtime.threads import set_threads as set_threads
from .scoring import Confusion as Confusion
from .scoring import Evaluation as Evaluation
from .scoring import confusion as confusion
from .search import Index as Index
from .tables import ReadingNote as ReadingNote
from .tables import ReadOptions as ReadOptions
from .tables import read as read

__version__: str
