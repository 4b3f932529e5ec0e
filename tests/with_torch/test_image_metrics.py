"""`ImageMetrics` among torchmetrics' own, under Lightning, and across processes."""

import argparse
import ast
import copy
import dataclasses
import json
import pickle
import subprocess
import sys
from pathlib import Path

import pytest
from skimage.metrics import structural_similarity

import imgmetrics as im
from tests.helpers import ROOT, precisely

torch, torchmetrics = pytest.importorskip("torch"), pytest.importorskip("torchmetrics")
pytestmark = pytest.mark.torch

from imgmetrics.torch import ImageMetrics  # noqa: E402 - it imports PyTorch

KEYS = ["psnr", "ssim", "nrmse_min_max", "max_error"]


def batches():
    random = torch.Generator().manual_seed(0)
    target = torch.rand(11, 3, 20, 22, generator=random)
    return 0.9 * target + torch.linspace(0.01, 0.1, 11)[:, None, None, None] * torch.randn(
        target.shape, generator=random
    ), target


def expected(part=slice(None)):
    preds, target = batches()
    return im.evaluate(target[part], preds[part], metrics=KEYS, axes="NCHW")


def floats(scores):
    return {key: float(value) for key, value in scores.items()}


def test_in_a_collection():
    peer = torchmetrics.image.PeakSignalNoiseRatio(data_range=1.0, dim=(1, 2, 3))
    collection = torchmetrics.MetricCollection(
        {"ours": ImageMetrics(KEYS, data_range=1), "one": ImageMetrics("mae"), "peer": peer}
    )
    preds, target = batches()
    for _ in range(2):
        for part in (slice(0, 2), slice(2, 9), slice(9, 11)):
            assert collection(preds[part], target[part])["ssim"].item() == precisely(expected(part)["ssim"])
        for each in (collection, pickle.loads(pickle.dumps(collection)), copy.deepcopy(collection).half()):
            found = floats(each.compute())
            assert {key: found[key] for key in KEYS} == precisely(dict(expected()))
        assert floats(collection.compute())["peer"] == pytest.approx(found["psnr"], rel=1e-6)
        assert found["one"] == pytest.approx((preds - target).abs().mean().item())
        collection.reset()
    assert (collection["one"].higher_is_better, collection.state_dict()) == (False, {})


def test_names_masks_volumes_and_refusals():
    (preds, target), metric = batches(), ImageMetrics(["mae"])
    mask = target[:, :1] > 0.5
    metric.update(preds[:2], target[:2], mask=mask[:2], names=["a", "b"])
    metric.update(preds[None, 2:3], target[None, 2:3], names=torch.tensor([7]))
    images = metric.evaluation().images
    assert list(images) == ["a", "b", "7"]
    assert images["b"]["mae"] == pytest.approx((preds - target)[1].abs().masked_select(mask[1]).mean().item())
    for arguments, cause in (
        ((preds[0], target[0]), "NCHW"),
        ((preds, target, None, None, ["a"]), "1 name for 11 images"),
    ):
        with pytest.raises(im.InputError, match=cause):
            metric.update(*arguments)
    metric.update(preds[5:6], target[5:6], names=["a"])
    with pytest.raises(im.InputError, match="Two different images are called 'a'"):
        metric.compute()


def test_another_prediction_under_one_name_is_refused():
    (preds, target), metric = batches(), ImageMetrics("psnr")
    for error in (0.001, 0.3):
        metric.update(target[:1] + error, target[:1], names=["a"])
    with pytest.raises(im.InputError, match=r"'a'.* psnr is 60"):
        metric.compute()
    metric.reset()
    for output in (preds[:1], preds[:1].nextafter(target[:1])):
        metric.update(output, target[:1], names=["a"])
    assert len(metric.evaluation().images) == 1


@dataclasses.dataclass
class Largest:
    error: float


class Worst(im.Metric):
    def update(self, block):
        return Largest(abs(block.prediction - block.reference).max())

    def merge(self, first, second):
        return Largest(max(first.error, second.error))

    def compute(self, state):
        return state.error


def test_a_checkpoint_restores_the_scores(tmp_path):
    preds, target = batches()
    saved, restored = (ImageMetrics([*KEYS, "pearson", Worst()]) for _ in range(2))
    saved.persistent(True)
    saved.update(preds, target, labels=(target[:, :1] > 0.5).long() + 1)
    torch.save(saved.state_dict(), tmp_path / "state.pt")
    restored.load_state_dict(torch.load(tmp_path / "state.pt", weights_only=True))
    direct = im.Accumulator([*KEYS, "pearson", Worst()], axes="NCYX")
    direct.update(target, preds, labels=(target[:, :1] > 0.5).long() + 1)
    assert restored.evaluation().to_dict() == direct.result().to_dict()
    assert restored.evaluation().pooled["worst"] == pytest.approx((preds - target).abs().max().item())


def test_a_checkpoint_keeps_the_conventions_under_which_it_was_scored():
    saved, restored = ImageMetrics("psnr", crop=2, data_range=2), ImageMetrics("psnr")
    saved.persistent(True)
    saved.update(*batches())
    restored.load_state_dict(saved.state_dict())
    assert restored.evaluation().to_dict() == saved.evaluation().to_dict()


def test_a_checkpoint_that_is_cut_short_is_refused():
    metric = ImageMetrics("psnr")
    metric.update(*batches())
    header, _ = bytes(metric.updates[-1].numpy()).splitlines(keepends=True)
    metric.load_state_dict({"updates": [torch.tensor(list(header), dtype=torch.uint8)]})
    with pytest.raises(im.InputError, match="cannot be read"):
        metric.evaluation()


def test_pixel_metrics_alone_equal_evaluate_and_keep_a_real_state():
    """A collection shares one state among the metrics whose states are equal after the first update."""
    (preds, target), keys = batches(), ["psnr", "max_error"]
    collection = torchmetrics.MetricCollection(
        {
            "all": ImageMetrics(keys),
            "wide": ImageMetrics("psnr", data_range=10),
            "mae": ImageMetrics("mae"),
            "rmse": ImageMetrics("rmse"),
        }
    )
    for part in (slice(0, 4), slice(4, 8)):
        collection.update(preds[part], target[part])
    collection.update(preds[8:], target[8:], labels=torch.ones(20, 22, dtype=torch.uint8))
    whole = im.evaluate(target, preds, metrics=[*keys, "mae", "rmse"], axes="NCHW")
    assert floats(collection.compute()) == precisely({**whole, "wide": whole["psnr"] + 20})


def test_a_checkpoint_cannot_run_code(here):
    class Touch:
        def __reduce__(self):
            return Path("ran").touch, ()

    for content in (pickle.dumps(Touch()), b"[1,2]\n", b'{"tuple":[[],{"tup'):
        metric = ImageMetrics("psnr")
        metric.load_state_dict({"updates": [torch.tensor(list(content), dtype=torch.uint8)]})
        with pytest.raises(im.InputError, match="cannot be read"):
            metric.evaluation()
    assert not Path("ran").exists()


def test_a_state_that_is_not_plain_data_is_refused_at_once():
    class Opaque(Worst):
        def update(self, block):
            return argparse.Namespace(error=1.0)

    with pytest.raises(im.InputError, match="opaque: a Namespace is not plain data"):
        ImageMetrics([Opaque()]).update(*batches())


def test_under_lightning_with_mixed_precision(here):
    lightning = pytest.importorskip("lightning")

    class Denoiser(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.net, self.outputs = torch.nn.Conv2d(3, 3, 1), []
            self.psnr, self.scores = (
                ImageMetrics("psnr", data_range=1),
                ImageMetrics(["ssim", "mae"], data_range=1),
            )

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

        def training_step(self, batch):
            self.psnr(output := self.net(batch[0]), batch[1])
            self.log("train_psnr", self.psnr)
            return (output - batch[1]).square().mean()

        def validation_step(self, batch):
            self.outputs.append(self.net(batch[0]))
            self.scores.update(self.outputs[-1], batch[1])

        def on_validation_epoch_end(self):
            self.log_dict(self.scores.compute())
            self.scores.reset()

    model, loader = (
        Denoiser(),
        torch.utils.data.DataLoader(torch.utils.data.TensorDataset(*batches()), batch_size=4),
    )
    trainer = lightning.Trainer(
        accelerator="cpu", precision="bf16-mixed", max_epochs=2, logger=False, enable_progress_bar=False
    )
    trainer.fit(model, loader, loader)
    outputs = torch.cat(model.outputs[-3:])
    assert outputs.dtype == torch.bfloat16
    assert trainer.callback_metrics["ssim"].item() == pytest.approx(
        im.ssim(batches()[1], outputs.float(), axes="NCHW"), abs=1e-6
    )
    assert trainer.callback_metrics["train_psnr"] > 0


WORKER = """
import json, sys, torch
from imgmetrics.torch import ImageMetrics
from tests.with_torch.test_image_metrics import KEYS, batches, floats
rank = int(sys.argv[1])
torch.distributed.init_process_group("gloo", "file://" + sys.argv[2], rank=rank, world_size=2)
(preds, target), metric, found = batches(), ImageMetrics(KEYS), []
for shares in ([[(0, 5), (5, 6), (6, 8)], [(8, 11), (0, 1)]], [[(0, 11)], []]):
    for start, stop in shares[rank]:
        metric(preds[start:stop], target[start:stop], names=range(start, stop))
    found.append([floats(metric.compute()), metric.evaluation().images, metric.evaluation().pooled])
    metric.reset()
print(json.dumps(found))
torch.distributed.destroy_process_group()
"""


def test_two_processes_equal_one(tmp_path):
    """With batches of unequal size and one image repeated; and then with none in the second process."""
    workers = [
        subprocess.Popen(
            [sys.executable, "-c", WORKER, str(rank), tmp_path / "meeting"],
            cwd=ROOT,
            stdout=subprocess.PIPE,
            text=True,
        )
        for rank in range(2)
    ]
    one = expected()
    for worker in workers:
        for mean, images, pooled in json.loads(worker.communicate(timeout=120)[0].splitlines()[-1]):
            assert (mean, pooled) == (precisely(dict(one.mean)), precisely(dict(one.pooled)))
            assert images == {name: precisely(dict(scores)) for name, scores in one.images.items()}


def test_the_training_loop_of_the_manual(here, capsys):
    page = (ROOT / "docs/training.md").read_text(encoding="utf-8")
    torch.manual_seed(0)
    exec(page.partition("```python")[2].partition("```")[0], {})
    first, _, last = (ast.literal_eval(line[2:]) for line in capsys.readouterr().out.splitlines())
    assert last["psnr"] > first["psnr"]
    assert ",1-3," in (here / "validation.csv").read_text().splitlines()[-1]


def test_the_fastmri_loop_of_the_manual(capsys):
    page, found = (ROOT / "docs/training.md").read_text(encoding="utf-8"), {}
    torch.manual_seed(0)
    exec(page.split("```python")[2].partition("```")[0], found)
    peers = [
        structural_similarity(target[0].double().numpy(), output[0].double().numpy(), data_range=peak.item())
        for output, target, peak in found["slices"]
    ]
    assert float(capsys.readouterr().out) == pytest.approx(sum(peers) / len(peers), abs=1e-6)
    assert [each["ssim"] for each in found["ssim"].evaluation().images.values()] == pytest.approx(
        peers, abs=1e-6
    )


def test_a_tensor_of_two_is_one_range_for_each_image():
    target, peaks = torch.zeros(2, 1, 4, 4), torch.tensor([10.0, 1000.0])
    for given in (peaks, peaks.view(2, 1, 1, 1), peaks.bfloat16().requires_grad_()):
        collection = torchmetrics.MetricCollection({"ours": ImageMetrics("psnr")})
        assert collection(target + 1, target, data_range=given)["ours"].item() == pytest.approx(40)


def test_reset_forgets_the_range_and_a_step_does_not():
    metric, bright = ImageMetrics("psnr"), torch.full((1, 1, 4, 4), 200, dtype=torch.uint8)
    metric.update(bright - 1, bright)
    metric.reset()
    for level in (0.5, 0.01):  # alone, the second is too dark to have a default range
        target = torch.full((1, 1, 4, 4), level)
        assert metric(target + 0.1, target).item() == pytest.approx(20)
    metric.reset()
    with pytest.raises(im.InputError, match="need a data range"):
        metric.update(target + 0.1, target)


def test_set_dtype_is_the_type_of_the_results():
    (preds, target), metric = batches(), ImageMetrics("mae")
    for dtype in (torch.float16, torch.float64):
        metric.update(preds, target)
        metric.compute()
        found = metric.set_dtype(dtype).compute()
        assert found.dtype == dtype
        assert found.item() == pytest.approx((preds - target).abs().double().mean().to(dtype).item())


def test_the_means_of_nothing_are_nan():
    with pytest.warns(UserWarning, match="before the ``update``"):
        one, several = ImageMetrics("psnr").compute(), ImageMetrics(KEYS).compute()
    assert one.isnan()
    assert [key for key, value in several.items() if value.isnan()] == KEYS


def test_factors_in_tensors_give_the_groups_and_the_subjects():
    metric = ImageMetrics("mae", group_by="sigma", subject="patient")
    target, patients = batches()[1][:4].double(), torch.tensor([7, 7, 7, 8])
    errors = torch.tensor([1.0, 2, 3, 6])[:, None, None, None]
    for sigma in (5, 25):
        metric.update(target + sigma * errors, target, factors={"sigma": sigma, "patient": patients})
    (summary,) = metric.evaluation().models.values()
    assert list(summary.groups) == ["5", "25"]
    for sigma, group in summary.groups.items():
        means = {patient: scores["mae"] for patient, scores in group.subjects.items()}
        assert means == pytest.approx({"7": 2 * int(sigma), "8": 6 * int(sigma)})
