from .errors import NearwiseError as NearwiseError
from .errors import NearwiseWarning as NearwiseWarning
from .findings import Finding as Finding
from .runtime.threads import set_threads as set_threads

__version__: str
