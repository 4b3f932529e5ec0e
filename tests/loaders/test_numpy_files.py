import numpy as np
import pytest

import imgmetrics as im


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", ">f8", "i2", ">u2", "i8", "?", "c8", ">c16"])
@pytest.mark.parametrize("order", "CF")
def test_arrays_keep_their_values_and_precision(here, rng, dtype, order):
    dose = (rng.random((3, 4, 5)) * 70).astype(dtype, order=order)
    np.save("a.npy", dose)
    np.savez_compressed("a.npz", dose)
    for name in ("a.npy", "a.npz"):
        pixels = im.load(name).pixels
        assert pixels.dtype == dose.dtype.newbyteorder("=")
        np.testing.assert_array_equal(pixels, dose)


def test_an_archive_is_read_by_key_and_lists_its_keys(here):
    np.savez("a.npz", dose=[1.0, 2.0], ct=[5, 6], notes=np.array([{}]))
    np.save("b.npy", [1.0, 4.0])
    assert im.load("a.npz", key="ct").pixels.tolist() == [5, 6]
    assert im.mae("a.npz", "b.npy", key="dose") == 1
    for key in (None, "Dose"):
        with pytest.raises(im.InputError, match=r"a\.npz .*'dose', 'ct', 'notes'"):
            im.load("a.npz", key=key)
    with pytest.raises(im.InputError, match="no keys"):
        im.load("b.npy", key="dose")


def test_a_saved_array_has_channels_as_it_did_in_memory(here):
    np.save("a.npy", np.ones((5, 6, 3)))
    assert im.compare("a.npy", "a.npy").conventions["channel_axis"] == 2
