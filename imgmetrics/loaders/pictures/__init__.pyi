from . import avif as avif
from . import exr as exr
from . import jpeg_2000 as jpeg_2000
from . import jpeg_xl as jpeg_xl
from . import netpbm as netpbm
from . import pillow as pillow
from . import png as png
from . import radiance as radiance
