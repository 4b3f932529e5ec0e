"""Plant known causes in photographs, CT, screenshots and doses, and see what diagnosis names.

`python -m tests.compare.planted SEED ROUNDS` prints the table of docs/findings.md.
"""

import sys
from collections import Counter

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage
from skimage import data

import imgmetrics as im
from tests.helpers import CT, DOSE

CAUSES = {
    *("local-change", "blur", "sharpened", "gain", "bias", "nonlinear", "shift", "flipped", "channel-order"),
    *("outliers", "heavy-outliers", "heteroscedastic", "scale-mismatch"),
}


def screenshot(rng, digit="6"):
    """Draw a window of text, the same for one state of `rng` but for one digit."""
    is_dark, size = rng.random() < 0.3, int(rng.integers(10, 20))
    paper, ink = ((30, 32, 36), (220, 220, 215)) if is_dark else ((255, 255, 255), (20, 20, 20))
    picture = Image.new("RGB", (421, 303), paper)
    draw, font = ImageDraw.Draw(picture), ImageFont.load_default(size)
    draw.rectangle((0, 0, 421, 30), tuple(rng.integers(40, 200, 3)))
    draw.rectangle((300, 260, 400, 290), tuple(rng.integers(40, 220, 3)))
    lines = int(rng.integers(1, 8))
    for line in range(lines):
        dose = f"{digit}0" if line == lines // 2 else rng.integers(10, 99)
        draw.text(
            (12, 45 + 28 * line), f"Beam {line + 1}: {dose} Gy in {rng.integers(5, 35)} fractions", ink, font
        )
    return np.asarray(picture)


def photograph(rng):
    pixels = getattr(data, rng.choice(["astronaut", "chelsea", "coffee", "camera", "rocket", "coins"]))()
    top, left = (rng.integers(size - 260) for size in pixels.shape[:2])
    return pixels[top : top + 251, left : left + 259]


def ct(rng):
    """The sample phantom, with the noise of a scan or without."""
    pixels = ndimage.rotate(
        im.load(CT[0]).to_float(), rng.uniform(0, 360), reshape=False, order=1, mode="nearest"
    )
    return np.int16(np.rint(pixels - 2000 + rng.choice([0, 10, 25]) * rng.normal(size=pixels.shape)))


def dose(rng):
    pixels = im.load(DOSE[0]).to_float()[rng.integers(5) :, rng.integers(9) :, : 64 - rng.integers(9)]
    return pixels if rng.random() < 0.5 else pixels[len(pixels) // 2]


def _by_axis(x, value):
    return [value, value, 0] if x.shape[-1] == 3 else [value] * x.ndim


def _blurred(x, sigma):
    return ndimage.gaussian_filter(x, _by_axis(x, sigma))


def _edited(x, rng):
    y, sides = (
        x.copy(),
        [max(3, int(size * rng.uniform(0.03, 0.2))) for size in x.shape[: 2 if x.shape[-1] == 3 else None]],
    )
    starts = [
        rng.integers(size // 5, 4 * size // 5 - side) for size, side in zip(x.shape, sides, strict=False)
    ]
    box = tuple(slice(start, start + side) for start, side in zip(starts, sides, strict=True))
    y[box] += np.ptp(x) * rng.uniform(0.1, 0.4) * (1 if x[box].mean() < (x.min() + x.max()) / 2 else -1)
    return y


def _curved(x, rng):
    return x.min() + np.ptp(x) * ((x - x.min()) / np.ptp(x)) ** rng.choice([0.45, 0.7, 1.5, 2.2])


def _shifted(x, rng):
    offset = np.multiply(_by_axis(x, 1), rng.choice([-3, -2, -1, 0.5, 1, 1.5, 4], x.ndim))
    return ndimage.shift(x, offset, order=1, mode="nearest")


def _speckled(x, rng):
    y, places = x.copy(), rng.choice(x.size, max(1, x.size // 5000), replace=False)
    y.flat[places] = np.where(x.flat[places] < (x.min() + x.max()) / 2, x.max(), x.min())
    return y


PLANTED = {  # the finding that is right, and how to plant its cause
    "Local edit": ("local-change", _edited),
    "Blur": ("blur", lambda x, rng: _blurred(x, rng.uniform(0.6, 3))),
    "Sharpening": (
        "sharpened",
        lambda x, rng: x + rng.uniform(0.5, 1.5) * (x - _blurred(x, rng.uniform(0.8, 2))),
    ),
    "Gain": ("gain", lambda x, rng: x * rng.choice([0.7, 0.8, 0.9, 0.95, 1.05, 1.1])),
    "Colour cast": (
        "gain",
        lambda x, rng: x * rng.permutation([rng.uniform(0.8, 0.93), 1, rng.uniform(1, 1.1)]),
    ),
    "Offset": (
        "bias",
        lambda x, rng: x + np.ptp(x) * rng.uniform(0.02, 0.08) * (-1 if x.mean() > 127 else 1),
    ),
    "Gamma curve": ("nonlinear", _curved),
    "Shift": ("shift", _shifted),
    "Flip": ("flipped", lambda x, rng: x[::-1] if x.ndim < 3 or rng.random() < 0.5 else x[:, ::-1]),
    "Swapped channels": ("channel-order", lambda x, _: x[..., ::-1]),
    "Hot pixels": ("outliers", _speckled),
    "Noise alone": (None, lambda x, rng: x + np.ptp(x) * rng.uniform(0.005, 0.03) * rng.normal(size=x.shape)),
}
IMAGES = {"Photographs": photograph, "CT": ct, "Screenshots": screenshot, "Doses": dose}


def planted_pair(kind, planted, seed):
    """Half of the pairs also get noise, of up to half of the planted RMSE. None if it does not apply."""
    rng = np.random.default_rng(seed)
    x = IMAGES[kind](rng)
    if planted in ("Colour cast", "Swapped channels") and x.shape[-1] != 3:
        return None
    if (kind, planted) == ("Screenshots", "Local edit") and rng.random() < 0.7:
        y = screenshot(np.random.default_rng(seed), rng.choice(list("0123589"))).astype(float)
    else:
        y = PLANTED[planted][1](x.astype(float), rng)
    y = y + rng.choice([0, rng.uniform(0, 0.5)]) * np.sqrt(np.mean((y - x) ** 2)) * rng.normal(size=x.shape)
    if x.dtype.kind in "ui":
        y = np.rint(y).clip(np.iinfo(x.dtype).min, np.iinfo(x.dtype).max)
    return x, y.astype(x.dtype)


def trials(seed, rounds):
    """Yield the kind of image, what was planted, its seed, the right code and the codes that were named."""
    for number, (kind, planted) in enumerate((kind, planted) for kind in IMAGES for planted in PLANTED):
        for repeat in range(rounds):
            if pair := planted_pair(kind, planted, own := (seed, number, repeat)):
                findings = im.compare(*pair, metrics="rmse", diagnose=True).findings
                named = [each.code.removeprefix("heavy-") for each in findings if each.code in CAUSES]
                yield kind, planted, own, PLANTED[planted][0], named


def scores_of(results):
    """Count the pairs, those whose first cause is the planted one, and those that name any other."""
    scores = Counter()
    for kind, planted, _, right, named in results:
        for key in ((planted, kind), (planted,), ()):
            scores[*key, "pairs"] += 1
            scores[*key, "first"] += next(iter(named), None) == right
            scores[*key, "wrong"] += any(code != right for code in named)
    return scores


def main(seed, rounds):
    scores = scores_of(trials(seed, rounds))
    print(
        f"| Planted | Right finding | {' | '.join(IMAGES)} | A wrong cause |\n|{'---|' * (len(IMAGES) + 3)}"
    )
    for planted, (right, _) in PLANTED.items():
        cells = [
            f"{scores[planted, kind, 'first']} / {scores[planted, kind, 'pairs']}"
            if scores[planted, kind, "pairs"]
            else ""
            for kind in IMAGES
        ]
        print(
            f"| {planted} | {f'`{right}`' if right else 'None'} | {' | '.join(cells)} | "
            f"{scores[planted, 'wrong']} |"
        )
    first, wrong = (scores[(key,)] / scores[("pairs",)] for key in ("first", "wrong"))
    print(
        f"\nOf {scores[('pairs',)]:,} pairs, {first:.1%} lead with the right finding, and {wrong:.1%} name a "
        "wrong cause."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
