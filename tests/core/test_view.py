import cv2
import numpy as np
import pytest
from PIL import Image

from lesionlab.core.io.picture import Picture
from lesionlab.core.masks.geometry import Box
from lesionlab.core.models.library import Model
from lesionlab.core.models.preprocessing import Preprocessing
from tests.captures import capture, with_corner_box
from tests.forms import FIXTURES
from tests.helpers import SIZE, picture

WHOLE = (0, 0, *SIZE)


def crop(pixels, **settings):
    return Preprocessing(**settings).crop(Picture.of(pixels))


@pytest.mark.parametrize("view", ["picture", "lit"])
def test_black_borders_and_their_text_are_outside_the_view(view):
    framed = np.full((300, 500, 3), 20, np.uint8)
    framed[50:242, 200:457] = picture(1)[0]
    cv2.putText(framed, "Name 01/02/2020", (10, 25), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255,) * 3)
    assert np.allclose(crop(framed, view=view)[0], (200, 50, 457, 242), atol=4)


@pytest.mark.parametrize("view", ["picture", "lit"])
def test_a_dark_image_with_sparse_spots_is_seen_whole(view):
    nuclei = np.zeros((200, 200, 3), np.uint8)
    nuclei[20:70, 20:70] = nuclei[150:160, 170:180] = 200
    assert crop(nuclei, view=view)[0] == (0, 0, 200, 200)


def test_the_main_picture_is_found_among_panels_of_any_colour_text_and_insets():
    for seed in range(60):
        screen, view = capture(picture(seed % 6)[0], seed)
        found = crop(screen)[0]
        assert np.allclose(found.joined(view), found, atol=6), seed  # it never cuts the picture
        assert np.allclose(found, view, atol=14), seed


def test_flat_tissue_and_glare_are_part_of_the_picture():
    for seed in range(6):
        pixels = picture(seed)[0]
        few = np.asarray(Image.fromarray(pixels).quantize(16).convert("RGB"))
        glaring = cv2.multiply(pixels, np.ones_like(pixels), scale=3)
        for each in (pixels, few, glaring, np.full_like(pixels, 200), np.zeros_like(pixels)):
            view, seen = crop(each)
            assert view == WHOLE and np.array_equal(seen, each)


def test_a_corner_box_looks_the_same_in_any_colour_and_the_source_is_unchanged():
    green, blue = (with_corner_box(picture(1)[0], c) for c in ((20, 165, 135), (80, 110, 210)))
    (view, seen), before = crop(green), green.copy()
    assert view == WHOLE and not seen[-50:, :70].any() and seen[:100].all()
    assert np.array_equal(seen, crop(blue)[1]) and np.array_equal(green, before)


def test_a_drawn_view_is_followed_at_any_decoded_size():
    drawn = Box(401, 200, 1203, 900)
    small = Picture(picture(1)[0], 8 * SIZE[0], 8 * SIZE[1])
    view, seen = Preprocessing().crop(small.with_view_from({(small.width, small.height): drawn}))
    assert view == drawn and np.array_equal(seen, small.pixels[25:112, 50:150])
    assert Preprocessing().crop(small.with_view_from({SIZE: drawn}))[0] != drawn


@pytest.mark.parametrize("name", ["model-v1", "model-v2", "model-v3"])
def test_an_earlier_model_keeps_the_view_that_it_was_trained_with(name):
    boxed = with_corner_box(np.pad(picture(1)[0], ((0, 0), (90, 0), (0, 0)), constant_values=128))
    _, seen = Model.at(FIXTURES / name).manifest.preprocessing.crop(Picture.of(boxed))
    assert np.array_equal(seen, boxed)


@pytest.mark.parametrize("shape", [(1, 1), (1, 300), (300, 2), (7, 9)])
def test_a_tiny_image_has_a_view(shape):
    pixels = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    assert crop(pixels)[1].size
