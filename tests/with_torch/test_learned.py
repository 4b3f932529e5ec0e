"""LPIPS and DISTS. VGG16 has its real weights. AlexNet has seeded random ones, in ours and in the peer."""

import functools
import hashlib
import http.server
import json
import pickle
import shutil
import threading
from pathlib import Path

import numpy as np
import pytest

import imgmetrics as im
from tests.helpers import PHOTO, codes, command

torch, peer = pytest.importorskip("torch"), pytest.importorskip("lpips")
pytestmark = pytest.mark.torch

from imgmetrics.metrics._networks import backbones, distances, weights  # noqa: E402 - they import PyTorch


@pytest.fixture
def photos():
    return [im.load(path).pixels[100:171, 200:293] for path in PHOTO]


def as_tensor(pixels):
    return torch.tensor(pixels).permute(2, 0, 1)[None] / 255


@pytest.fixture
def alexnet(tmp_path, monkeypatch):
    """Publish random weights on a local server, and give the peer that has them."""
    torch.manual_seed(0)
    model = peer.LPIPS(net="alex", pnet_rand=True, verbose=False)
    served = tmp_path / "served" / "alexnet.pth"
    served.parent.mkdir()
    torch.save(
        {f"features.{name.partition('.')[2]}": each for name, each in model.net.state_dict().items()}, served
    )
    server = http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(http.server.SimpleHTTPRequestHandler, directory=served.parent)
    )
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    published = weights.BACKBONES["alex"]._replace(
        address=f"http://127.0.0.1:{server.server_port}/alexnet.pth",
        size=served.stat().st_size,
        sha256=hashlib.sha256(served.read_bytes()).hexdigest(),
    )
    monkeypatch.setitem(weights.BACKBONES, "alex", published)
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv(weights.FOLDER_VARIABLE, raising=False)
    backbones.backbone.cache_clear()
    weights.convolution_weights.cache_clear()
    yield model, served
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("name", ["I03", "I04", "I06", "I08", "I19"])
def test_the_published_values(shared_data, name):
    folder = shared_data / "reconstruction"
    expected = json.loads((folder / "perceptual.json").read_text())["values"][name]
    pair = [folder / "tid2013" / side / f"{name}.bmp" for side in ("ref", "dist")]
    assert im.lpips(*pair) == pytest.approx(expected["lpips_vgg"], abs=1e-4)
    assert im.dists(*pair) == pytest.approx(expected["dists"], abs=1e-4)


def test_alexnet_equals_the_peer_and_is_downloaded_with_progress(alexnet, photos, capfd):
    expected = alexnet[0](*map(as_tensor, photos), normalize=True).item()
    assert im.lpips(*photos, network="alex") == pytest.approx(expected, rel=1e-4)
    assert "100%" in capfd.readouterr().err


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_cpus_value(alexnet, photos):
    expected = pytest.approx(im.lpips(*photos, network="alex"), rel=1e-5)
    assert im.lpips(*photos, network="alex", device="cuda") == expected
    with torch.autocast("cuda"):
        assert im.lpips(*(as_tensor(each).cuda() for each in photos), network="alex", axes="NCHW") == expected


def test_a_folder_works_offline_and_a_wrong_file_is_refused_and_kept(alexnet, photos, here):
    Path("mine").mkdir()
    shutil.move(alexnet[1], "mine/renamed.bin")
    assert im.lpips(*photos, network="alex", weights="mine") > 0
    with pytest.raises(im.InputError, match=r"could not be downloaded.*alexnet\.pth into a folder"):
        im.lpips(*photos, network="alex", weights="empty")
    Path("other").mkdir()
    for folder, path in (("other", Path("other/alexnet.pth")), ("new", alexnet[1])):
        path.write_bytes(pickle.dumps(MakesAFile()))
        with pytest.raises(im.InputError, match="not the published AlexNet"):
            im.lpips(*photos, network="alex", weights=folder)
        assert path.exists()
    assert not Path("unpickled").exists()


class MakesAFile:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_identify_names_the_network_and_the_unscaled_mistake(alexnet, photos):
    right = alexnet[0](*map(as_tensor, photos), normalize=True).item()
    found = im.identify(*photos, f"{right:.4g}", claimed="lpips")
    assert (codes(found)[0], found[0].metric) == ("confirmed", "lpips_alex")
    assert codes(im.identify(*photos, f"{right:.4g}", claimed="lpips_vgg"))[0] == "mix-up"
    found = im.identify(*photos, f"{alexnet[0](*map(as_tensor, photos)).item():.4g}", claimed="lpips")
    assert codes(found)[0] == "mix-up"
    assert "LPIPS (AlexNet) given 0 to 1" in found.verdict


def test_the_mistake_on_a_published_pair_without_alexnet(alexnet, shared_data):
    alexnet[1].unlink()
    pair = [shared_data / "reconstruction/tid2013" / side / "I04.bmp" for side in ("ref", "dist")]
    run = command("identify", *pair, "0.1424", "--claimed", "lpips", "--json")
    findings = json.loads(run.stdout)["findings"]
    assert (run.exit_code, findings[0]["code"], findings[-1]["code"]) == (1, "mix-up", "not-searched")
    assert "the LPIPS (VGG) is 0.2090" in findings[0]["message"]


@pytest.mark.parametrize("metric", [im.lpips, im.dists])
def test_no_form_of_a_picture_changes_its_score(photos, metric, monkeypatch):
    x, y = photos
    expected, (first, second) = pytest.approx(metric(x, y), abs=2e-6), map(as_tensor, photos)
    assert metric(x, x) == pytest.approx(0, abs=1e-7)
    assert metric(2 * first - 1, 2 * second - 1, axes="NCHW", data_range=(-1, 1)) == expected
    assert metric(x, y, mask=np.ones(x.shape[:2], bool), device=torch.device("cpu")) == expected
    with torch.autocast("cpu"):
        assert metric(x, y) == expected
    for wrong in (None, 1, 2):
        with pytest.raises(im.InputError, match=r"data_range=\(-1, 1\)"):
            metric(2 * first - 1, 2 * second - 1, axes="NCHW", data_range=wrong)
    with pytest.raises(im.InputError) as refusal:
        metric(x, y, device="cuda:99")
    assert metric(x, y, **dict(refusal.value.options)) == expected
    monkeypatch.setattr(backbones, "_FEWEST_ROWS", 2)
    monkeypatch.setattr(backbones, "_BAND_FEATURES", {"cpu": 1})
    assert metric(x, y) == expected


@pytest.mark.parametrize("metric", [im.lpips, im.dists])
def test_a_mask_weighs_the_places(metric):
    x, y = (im.load(path).pixels[100:132] for path in PHOTO)
    changed, left = np.concatenate([x[:, :-64], y[:, -64:]], axis=1), np.indices(x.shape[:2])[1] < 64
    assert metric(x, changed, mask=left) == pytest.approx(0, abs=1e-7)
    assert metric(x, changed, mask=~left) > metric(x, changed) > 1e-4


def test_evaluate_takes_the_references_features_once(photos, monkeypatch):
    x, y = photos
    models, passes = {"a": [y, x // 2], "b": [x // 2, y], "c": [y[::-1], y]}, []
    alone = {
        name: [im.lpips(*pair) for pair in zip([x, x[::-1]], own, strict=True)]
        for name, own in models.items()
    }
    monkeypatch.setattr(distances, "bands_of", lambda *given: passes.append(1) or backbones.bands_of(*given))
    found = im.evaluate([x, x[::-1]], models, metrics="lpips_vgg,dists")
    assert len(passes) == 2 * 2 * (1 + 3)
    for name, scores in alone.items():
        assert [each["lpips_vgg"] for each in found[name].images.values()] == scores
    assert "LPIPS (VGG)" in found.methods


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("metric", [im.lpips, im.dists])
def test_a_gpu_agrees(metric):
    assert metric(*PHOTO, device="cuda") == pytest.approx(metric(*PHOTO), abs=1e-5)


@pytest.mark.skipif(not hasattr(torch.backends, "fp32_precision"), reason="it came with PyTorch 2.9")
@pytest.mark.parametrize("metric", [im.lpips, im.dists])
def test_a_programs_precision_changes_no_score_and_is_kept(photos, metric):
    backends, expected = torch.backends, metric(*photos)
    owners = backends.mkldnn.conv, backends.mkldnn.matmul, backends.cuda.matmul
    with backends.flags(fp32_precision="tf32"):
        assert metric(*photos) == expected
        with distances._in_float32("cpu"):
            assert backends.mkldnn.conv.fp32_precision == "ieee"
        assert {owner.fp32_precision for owner in owners} == {"tf32"}
    assert {owner.fp32_precision for owner in owners} == {"none"}


def test_a_mask_is_pooled_on_the_host(monkeypatch):
    """Apple's MPS cannot pool to most sizes."""
    devices, pool = [], distances.functional.adaptive_avg_pool2d
    monkeypatch.setattr(
        distances.functional,
        "adaptive_avg_pool2d",
        lambda values, size: devices.append(values.device.type) or pool(values, size),
    )
    picture, band = np.zeros((7, 7, 3)), backbones.Band(0, slice(None), (3, 3), None)
    pictures = distances.Pictures(picture, picture, np.ones((7, 7), bool), None)
    ((*_, shares),) = distances._paired_bands(
        distances.Network("vgg", None, "meta"), pictures, lambda _: [band]
    )
    assert (devices, shares.device.type) == (["cpu"], "meta")
