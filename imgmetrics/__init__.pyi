from . import loaders as loaders
from . import metrics as metrics
from .api.auditing import audit as audit
from .api.comparison import compare as compare
from .api.identifying import identify as identify
from .api.result import Result as Result
from .core.errors import CrossCheckError as CrossCheckError
from .core.errors import InputError as InputError
from .core.finding import Finding as Finding
from .core.geometry import Geometry as Geometry
from .core.image import Image as Image
from .diagnosis.formulas.search import Match as Match
from .inputs.options import Options as Options
from .inputs.prepare import load_pair as load_pair
from .loaders import load as load
from .metrics import adjusted_r2 as adjusted_r2
from .metrics import mae as mae
from .metrics import max_error as max_error
from .metrics import mse as mse
from .metrics import nmse as nmse
from .metrics import nrmse as nrmse
from .metrics import psnr as psnr
from .metrics import r2 as r2
from .metrics import rmse as rmse

__version__: str
