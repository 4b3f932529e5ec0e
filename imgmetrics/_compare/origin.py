"""How a result finds its images again, so that it need not hold the pixels of files."""

import os
from pathlib import Path
from typing import Any, NamedTuple

from imgmetrics._compare.config import ScoringConfig
from imgmetrics._core.errors import InputError
from imgmetrics._core.image import Image
from imgmetrics._engine.moments.sums import Moments
from imgmetrics._inputs.counting import with_moments
from imgmetrics._inputs.opening import Inputs, open_inputs
from imgmetrics._inputs.pair import Pair
from imgmetrics._inputs.parts import each_image


def _kept(given: Any, image: Image) -> Path | Image:
    return Path(given).absolute() if isinstance(given, str | os.PathLike) else image


class Origin(NamedTuple):
    reference: Any
    prediction: Any
    config: ScoringConfig
    moments: list[Moments]
    """Of each image, as it was when it was compared."""

    @classmethod
    def of(cls, reference: Any, prediction: Any, inputs: Inputs, config: ScoringConfig) -> "Origin":
        """Keep paths for files, and otherwise the arrays alone, without a tensor's graph."""
        if config.options.client is not None:  # which may be closed by the time that a picture is drawn
            config = config.with_options(client=None)
        return cls(_kept(reference, inputs.reference), _kept(prediction, inputs.prediction), config, [])

    def names(self) -> list[str]:
        given = self.reference, self.prediction, self.config.options.mask
        return [os.fspath(each) for each in given if isinstance(each, str | os.PathLike)]

    def worst_index(self) -> int:
        errors = [moments.squared_sum / moments.samples for moments in self.moments]
        return errors.index(max(errors))

    def worst_pair(self) -> tuple[Pair, str]:
        """Return the pair, or a batch's worst, with the words that say which."""
        options, index = self.config.options, self.worst_index()
        pairs = self.config.pairs(
            open_inputs(self.reference, self.prediction, options).in_memory("Drawing", options),
            self.reference,
        )
        images = [image for batch in pairs.batches(pairs.survey) for image in each_image(batch)]
        pair = with_moments(images[index]) if len(images) == len(self.moments) else None
        if pair is None or not pair.moments.is_like(self.moments[index]):
            raise InputError("The images have changed since they were compared. Call compare again.")
        return pair, f"image {index}, the worst of {len(images)}" if len(images) > 1 else ""
