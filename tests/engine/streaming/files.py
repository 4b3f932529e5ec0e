"""Write one volume in each layout that is streamed."""

import h5py
import numpy as np
import tifffile
import zarr


def _tiff(**options):
    def write(path, volume):
        tifffile.imwrite(path, volume, **{"photometric": "minisblack"} | options)

    return write


def _hdf5(**options):
    def write(path, volume):
        with h5py.File(path, "w") as file:
            file.create_dataset("volume", data=volume, **options)

    return write


def _zarr(**options):
    return lambda path, volume: zarr.create_array(path, data=volume, **options)


WRITERS = {
    "c.npy": np.save,
    "fortran.npy": lambda path, volume: np.save(path, np.asfortranarray(volume)),
    "swapped.npy": lambda path, volume: np.save(path, volume.astype(volume.dtype.newbyteorder(">"))),
    "pages.tif": _tiff(metadata=None),
    "swapped.tif": _tiff(byteorder=">", bigtiff=True),
    "strips.tif": _tiff(rowsperstrip=7, compression="zlib"),
    "tiles.tif": _tiff(tile=(16, 32), compression="zstd"),
    "cubes.tif": _tiff(tile=(4, 16, 16), volumetric=True),
    "stack.ome.tif": _tiff(metadata={"axes": "ZYX"}, tile=(16, 16)),
    "one_header.tif": _tiff(truncate=True),
    "plain.h5": _hdf5(),
    "chunks.h5": _hdf5(chunks=(5, 9, 11), compression="gzip"),
    "v3.zarr": _zarr(chunks=(8, 16, 24)),
    "v2.zarr": _zarr(chunks=(10, 25, 13), zarr_format=2, order="F"),
    "shards.zarr": _zarr(chunks=(8, 16, 16), shards=(16, 32, 32)),
}


def written(folder, kind, role, volume):
    path = folder / f"{role}_{kind}"
    WRITERS[kind](path, volume)
    return path


def volumes(rng, dtype="uint16", shape=(21, 45, 52)):
    """Return a pair whose slabs differ in range, so that a rule that looks at one slab goes wrong."""
    ramp = np.linspace(0.01, 1, shape[0]).reshape(-1, *[1] * (len(shape) - 1))
    reference = ramp * rng.uniform(0, 3000, shape) + 100
    return reference.astype(dtype), (reference + rng.uniform(-90, 90, shape)).astype(dtype)
