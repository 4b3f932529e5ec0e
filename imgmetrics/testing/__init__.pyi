from .assertion import assert_images_close as assert_images_close
from .fixture import ImageBaseline as ImageBaseline
from .tolerance import Tolerances as Tolerances
