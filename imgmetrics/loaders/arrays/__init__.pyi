from . import fits as fits
from . import matlab as matlab
