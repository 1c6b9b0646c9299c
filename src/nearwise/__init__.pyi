from . import plot as plot
from .checks.description import describe as describe
from .errors import NearwiseError as NearwiseError
from .errors import NearwiseWarning as NearwiseWarning
from .features import FittedRecipe as FittedRecipe
from .features import Recipe as Recipe
from .features import boxcox as boxcox
from .findings import Finding as Finding
from .model import Explanation as Explanation
from .model import Model as Model
from .model import load as load
from .model import train as train
from .runtime.threads import set_threads as set_threads
from .scoring import Confusion as Confusion
from .scoring import Evaluation as Evaluation
from .scoring import confusion as confusion
from .search import Index as Index
from .tables import ReadingNote as ReadingNote
from .tables import ReadOptions as ReadOptions
from .tables import read as read
from .tuning import CV as CV
from .tuning import Bootstrap as Bootstrap
from .tuning import LeaveOneOut as LeaveOneOut
from .tuning import split as split
from .voting import Balance as Balance

__version__: str
