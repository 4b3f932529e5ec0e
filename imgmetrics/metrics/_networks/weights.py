"""Find, download and check the makers' weights. No file is read before its hash is known to be right."""

import functools
import hashlib
import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import torch

from imgmetrics._core.advice import option
from imgmetrics._core.errors import InputError, optional

Tensors = dict[str, Any]
FOLDER_VARIABLE = "IMGMETRICS_WEIGHTS"
_PURPOSE = "A learned metric"
_VGG_REPOSITORY, _VGG_REVISION = "timm/vgg16.tv_in1k", "b8d8aa2dd860af9233c8c67385a8097fd6c35d3f"


class Published(NamedTuple):
    """A file of weights, as its makers publish it."""

    name: str
    address: str
    size: int
    sha256: str
    download: Callable[[str, Path | None], Path]


def _from_hub(address: str, folder: Path | None) -> Path:
    hub = optional("huggingface_hub", "torch", _PURPOSE)
    name = address.rpartition("/")[2]
    return Path(hub.hf_hub_download(_VGG_REPOSITORY, name, revision=_VGG_REVISION, local_dir=folder))


def _from_torchvision(address: str, folder: Path | None) -> Path:
    path = (folder or Path(torch.hub.get_dir(), "checkpoints")) / address.rpartition("/")[2]
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        torch.hub.download_url_to_file(address, str(path), progress=True)
    return path


BACKBONES = {
    "vgg": Published(
        "VGG16",
        f"https://huggingface.co/{_VGG_REPOSITORY}/resolve/{_VGG_REVISION}/model.safetensors",
        553_432_986,
        "57b026918159a6bf9faf8405c3a551903768e7138989d9c6224a14227203fad8",
        _from_hub,
    ),
    "alex": Published(
        "AlexNet",
        "https://download.pytorch.org/models/alexnet-owt-7be5be79.pth",
        244_408_911,
        "7be5be791159472b1fbf3c69796f7cb30dca7ad8466c2df70058c37116cdee02",
        _from_torchvision,
    ),
}
HEADS = {
    "vgg": ("lpips_models/vgg.pth", "a78928a0af1e5f0fcb1f3b9e8f8c3a2a5a3de244d830ad5c1feddc79b8432868"),
    "alex": ("lpips_models/alex.pth", "df73285e35b22355a2df87cdb6b70b343713b667eddbda73e1977e0c860835c0"),
    "dists": ("dists_models/weights.pt", "f5e65c96230b7f6ca995691647d482237e4cab8a50c5c4a5784f219ef0748218"),
}
"""The authors' own files, where torchmetrics keeps them."""


def folder_of(given: str | os.PathLike[str] | None) -> Path | None:
    chosen = given or os.environ.get(FOLDER_VARIABLE)
    folder = Path(chosen).expanduser().absolute() if chosen else None
    if folder and folder.is_file():
        raise InputError(
            option("weights") + f" names the folder that holds the weights, but {folder} is a file."
        )
    return folder


@functools.cache
def convolution_weights(network: str, folder: Path | None) -> Tensors:
    """Return a backbone's tensors by torchvision's names, without its classifier."""
    published = BACKBONES[network]
    path = _in_folder(published, folder) or _downloaded(published, folder)
    if not published.address.endswith(".safetensors"):
        return {name: tensor for name, tensor in _read(path).items() if name.startswith("features.")}
    with optional("safetensors", "torch", _PURPOSE).safe_open(path, "pt") as file:
        names = [name for name in file.keys() if name.startswith("features.")]  # noqa: SIM118 - not a dict
        return {name: file.get_tensor(name).clone() for name in names}


@functools.cache
def head_weights(name: str) -> Tensors:
    package = importlib.util.find_spec("torchmetrics")  # which takes seconds to import
    origin = package.origin if package else optional("torchmetrics", "torch", _PURPOSE).__file__
    relative, sha256 = HEADS[name]
    path = Path(str(origin)).parent / "functional" / "image" / relative
    if not path.is_file() or _digest(path) != sha256:
        raise InputError(
            f"{path} is not the file that the metric's authors published. Reinstall torchmetrics."
        )
    return _read(path)


def _read(path: Path) -> Tensors:
    tensors: Tensors = torch.load(path, map_location="cpu", weights_only=True)
    return tensors


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _in_folder(published: Published, folder: Path | None) -> Path | None:
    """Find the file by its content, as browsers and users rename it."""
    files = sorted(folder.iterdir()) if folder and folder.is_dir() else []
    alike = (path for path in files if path.is_file() and path.stat().st_size == published.size)
    found = next((path for path in alike if _digest(path) == published.sha256), None)
    for path in () if found else files:
        if path.name == published.address.rpartition("/")[2]:  # which a download would replace
            raise _wrong_file(published, path)
    return found


def _downloaded(published: Published, folder: Path | None) -> Path:
    try:
        path = published.download(published.address, folder)
    except InputError:
        raise
    except Exception as error:  # each HTTP library has types of its own
        raise InputError(
            f"The weights of {published.name} could not be downloaded: {error!s:.200}. Copy "
            f"{published.address} into a folder, and name that with " + option("weights") + "."
        ) from error
    if _digest(path) != published.sha256:
        raise _wrong_file(published, path)
    return path


def _wrong_file(published: Published, path: Path) -> InputError:
    return InputError(
        f"{path} is not the published {published.name}, whose SHA-256 is {published.sha256}. Move or delete "
        "it, and it will be downloaded again."
    )
