"""The CUDA path against eager float32, for correctness and speed: python benchmarks/gpu.py."""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch

from lesionlab.core import synthetic
from lesionlab.core.inference.torch_runtime import TorchRuntime
from lesionlab.core.masks.metrics import dice
from lesionlab.core.models.library import Model, list_models
from lesionlab.core.models.weights import load_network
from lesionlab.core.system.parallel import map_in_order

from busy import write_dataset
from timing import lesionlab, timed

MIN_AGREEMENT = 0.99


def milliseconds(call: Callable[[], object]) -> float:
    times = []
    for _ in range(30):
        start = time.perf_counter()
        call()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def check(model: Model, device: str) -> bool:
    preprocessing = model.manifest.preprocessing
    squares = [synthetic.draw(seed, *[preprocessing.size] * 2)[0] for seed in range(16)]
    images = [preprocessing.normalise(square[None]) for square in squares]
    runtime, network = (
        TorchRuntime(model, device),
        load_network(model.folder, model.manifest).to(device),
    )

    @torch.no_grad()
    def eager(image):
        return (
            network(torch.from_numpy(image).to(device).permute(0, 3, 1, 2))
            .logits[0, 0]
            .cpu()
            .numpy()
        )

    def fast(image):
        return runtime.segment(image, False).logits

    def batched():
        return list(map_in_order(fast, images, for_gpu=True))

    pairs = zip(images * 2, [*map(fast, images), *batched()], strict=True)
    agreement = min(dice(eager(image) > 0, logits > 0) for image, logits in pairs)
    slow, quick = milliseconds(lambda: eager(images[0])), milliseconds(lambda: fast(images[0]))
    print(
        f"{model.manifest.name}, {runtime.description}: lowest agreement {agreement:.4f}; "
        f"{quick:.1f} ms against {slow:.1f} ms, {slow / quick:.1f}x; "
        f"{milliseconds(batched) / len(images):.1f} ms an image in batches"
    )
    return agreement >= MIN_AGREEMENT


def time_fine_tuning() -> None:
    with tempfile.TemporaryDirectory() as name:
        write_dataset(data := Path(name, "data"))
        for device in ("cuda", "cpu"):
            took, _ = timed(
                lesionlab("finetune", data, "-o", Path(name, device), "--device", device)
            )
            print(f"Fine-tuning on {device}: {took:.1f} s")


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("There is no GPU to check. `lesionlab doctor` says why.")
    passed = [check(model, "cuda") for model in list_models() if model.is_bundled]
    time_fine_tuning()
    sys.exit(0 if all(passed) else "The GPU's masks differ from float32's.")
