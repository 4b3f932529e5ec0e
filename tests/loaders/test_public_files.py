import json

import numpy as np
import pytest

import imgmetrics as im


@pytest.mark.parametrize(("kind", "count"), [("png", 161), ("tiff", 54)])
def test_every_public_file_loads_to_its_truth_in_silence(shared_data, kind, count, capfd, caplog):
    folder = shared_data / "formats"
    records = json.loads((folder / "truth.json").read_text())[kind]
    assert len(records) == count
    with np.load(folder / f"{kind}_truth.npz") as truth:
        for name, record in records.items():
            image = im.load(folder / kind / name)
            assert (list(image.shape), str(image.dtype)) == (record["shape"], record["dtype"]), name
            np.testing.assert_allclose(
                image.to_float(), truth[name], rtol=0, atol=record["tolerance"], err_msg=name
            )
            plain_axes = 2 + (record.get("pages", 1) > 1)
            assert image.channel_axis == (-1 if len(image.shape) > plain_axes else None), name
    assert capfd.readouterr().err == ""
    assert caplog.text == ""


def test_cmyk_is_not_taken_for_rgba(shared_data):
    path = shared_data / "formats/tiff/flower-separated-contig-08.tif"
    rgba = im.Image(im.load(path).pixels, channel_axis=-1, channel_names=["red", "green", "blue", "alpha"])
    with pytest.raises(im.InputError, match="CMYK"):
        im.mse(path, rgba)
    with pytest.raises(im.InputError, match="cyan"):
        im.mse(path, path, channels="rgb")
