"""Fits the fine-tuning recipe to the images, the model and the computer."""

import torch
from msgspec.structs import replace

from lesionlab.core.inference.devices import fast_dtype
from lesionlab.core.models.library import Model
from lesionlab.core.training.recipe import Recipe, bundled_recipes, read_recipe

MIN_STEPS = 20
MAX_PASSES = 24  # over the training images; more only memorises a small set
THOROUGH_FACTOR = 4
GPU_FACTOR = 5
FULL_PRECISION_CPU_FACTOR = 0.5


def plan(
    name: str, parent: Model, images: int, device: torch.device, *, new_kind: bool, thorough: bool
) -> Recipe:
    manifest = parent.manifest
    recipe = read_recipe(bundled_recipes()[_recipe_name(parent, new_kind, thorough)])
    affordable: float = recipe.schedule.steps
    if device.type != "cpu":
        affordable *= GPU_FACTOR
    elif fast_dtype(device) == torch.float32:
        affordable *= FULL_PRECISION_CPU_FACTOR
    useful = max(MIN_STEPS, MAX_PASSES * images / recipe.schedule.batch_size)
    steps = round(min(affordable, useful) * (THOROUGH_FACTOR if thorough else 1))
    card = {"Data": f"{images} of a user's images, after those of the model it started from."}
    card |= {key: text for key, text in manifest.card.items() if key in ("Terms", "Intended use")}
    return replace(
        recipe,
        name=name,
        network=manifest.network,
        preprocessing=manifest.preprocessing,
        schedule=replace(recipe.schedule, steps=steps),
        card=card,
    ).at_its_own_sizes()


def _recipe_name(parent: Model, new_kind: bool, thorough: bool) -> str:
    if new_kind:
        return "finetune-new-kind"
    if parent.manifest.network.encoder != "hybrid":
        return "finetune"
    return "finetune-hybrid" if thorough else "finetune-decoder"


def without_presence_loss(recipe: Recipe) -> Recipe:
    return replace(recipe, schedule=replace(recipe.schedule, presence_weight=0))


def with_half_the_batch(recipe: Recipe) -> Recipe:
    schedule = recipe.schedule
    halved = replace(schedule, batch_size=schedule.batch_size // 2, steps=schedule.steps * 2)
    return replace(recipe, schedule=halved)
