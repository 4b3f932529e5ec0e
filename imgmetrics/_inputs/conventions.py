"""The record of how a pair was read and what was counted."""

from typing import Any

from imgmetrics._core.arrays import type_name
from imgmetrics._core.axes import UNNAMED
from imgmetrics._core.finding import Finding
from imgmetrics._core.image import Image
from imgmetrics._core.text import counted
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._inputs.pair import Pair

Conventions = dict[str, Any]


def input_record(image: Image) -> Conventions:
    record: Conventions = {"name": image.name, "shape": list(image.shape), "dtype": type_name(image.dtype)}
    if image.calibration:
        record["calibration"] = image.calibration._asdict()
    return record


def conventions_of(pair: Pair) -> Conventions:
    """Describe the pair, or any one image of a batch."""
    channels, crop = pair.options.channels, pair.options.crop or 0
    shape, axes = list(pair.shape), pair.reference.axes
    if "N" in axes:
        del shape[axes.index("N")]
        shape, axes = shape or [1], axes.replace("N", "") or UNNAMED
    return {
        "preset": pair.options.preset,
        "shape": shape,
        "reconciled": pair.notes,
        "axes": axes,
        "channel_axis": axes.index("C") if "C" in axes else None,
        "channels": channels
        if channels is None or isinstance(channels, str)
        else list(pair.channel_labels or ["0"]),
        "crop": crop if crop == "square" else int(crop),
        "modcrop": int(pair.options.modcrop or 0) or None,
        "background": pair.options.background,
        "scale": pair.scale.name,
        **(
            {"prediction_range": pair.options.prediction_range}
            if pair.options.prediction_range is not None
            else {}
        ),
        "scale_factors": {
            "reference": pair.scale.reference.factor,
            "prediction": pair.scale.prediction.factor,
        },
        "clip": pair.options.is_clipping,
        "quantize": bool(pair.options.quantize),
        "magnitude": pair.options.magnitude,
        "orientation": pair.options.orientation,
        "nan": pair.options.nan,
    }


def counts_of(size: int, moments: Moments) -> Conventions:
    return {
        "samples": moments.samples,
        "masked_out": size - moments.samples - moments.no_data - moments.unmatched,
        "no_data": moments.no_data,
        "omitted": moments.unmatched,
    }


def omission_finding(moments: Moments) -> Finding:
    message = (
        f"Left out {counted(moments.unmatched, 'sample')} with a NaN or infinity that the other side does "
        "not share. If the model produced them, the scores flatter it."
    )
    return Finding("samples-omitted", "warning", message)
