import numpy as np
from PIL import Image

from raoloss.cells.images import open_image


def test_a_photo_taken_sideways_is_upright(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (30, 10)).save(tmp_path / "a.jpg", exif=exif)
    assert open_image(tmp_path / "a.jpg", at_least=64).size == (10, 30)


def test_black_ink_on_a_transparent_ground_stays_visible(tmp_path):
    Image.fromarray(np.array([[[0, 0, 0, 255], [0, 0, 0, 0]]], dtype=np.uint8)).save(tmp_path / "a.png")
    assert np.asarray(open_image(tmp_path / "a.png", at_least=64)).tolist() == [[[0, 0, 0], [255, 255, 255]]]


def test_sixteen_bit_grey_is_not_clipped(tmp_path):
    Image.fromarray(np.array([[1000, 2000, 4000]], dtype=np.uint16)).save(tmp_path / "a.png")
    assert np.asarray(open_image(tmp_path / "a.png", at_least=64))[0, :, 0].tolist() == [0, 85, 255]
