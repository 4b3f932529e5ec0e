"""The scores of one window, from its local sums. The plain definition and the kernel both use these.

SSIM works on the sum s and the difference d of the two sides, of which it needs only four local sums.
"""

from typing import Any, Literal

from imgmetrics._core.elementwise import maximum, where

Score = Literal["similarity", "structure", "information"]
_VIF_EPSILON, _VIF_NOISE = 1e-10, 2.0


def similarity_loss(s_mean: Any, d_mean: Any, s_variance: Any, d_variance: Any, c1: Any, c2: Any) -> Any:
    """Return (1 - SSIM) / 2. The constants are twice SSIM's."""
    level, gap, contrast = s_mean * s_mean + c1, d_mean * d_mean, s_variance + c2
    return (level * d_variance + contrast * gap) / ((level + gap) * (contrast + d_variance))


def structure_loss(s_variance: Any, d_variance: Any, c2: Any) -> Any:
    """Return the same loss without the term for luminance, as in the finer scales of MS-SSIM."""
    return d_variance / (s_variance + c2 + d_variance)


def information(x_variance: Any, y_variance: Any, covariance: Any) -> tuple[Any, Any]:
    """Return VIF's signal-to-noise ratios for the prediction and the reference."""
    signal = where(x_variance < _VIF_EPSILON, 0.0, x_variance)
    gain = where((y_variance < _VIF_EPSILON) | (covariance < 0), 0.0, covariance / (signal + _VIF_EPSILON))
    noise = maximum(y_variance - gain * covariance, _VIF_EPSILON)
    return gain * gain * signal / (noise + _VIF_NOISE) + 0 * covariance, signal / _VIF_NOISE  # NaN stays


FORMULAS: tuple[Any, ...] = information, similarity_loss, structure_loss
