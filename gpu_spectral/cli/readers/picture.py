"""Reads a picture in any of Pillow's formats."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from ..errors import InputError, file_called


def read_picture(name: str, path: Path) -> np.ndarray:
    """(h, w, channels), turned as a viewer would show it. What is transparent becomes white."""
    try:
        with Image.open(path) as opened:
            picture = ImageOps.exif_transpose(opened)
            if picture.has_transparency_data:
                white = Image.new("RGBA", picture.size, "white")
                picture = Image.alpha_composite(white, picture.convert("RGBA"))
            if picture.mode[0] not in "IF" and picture.mode != "L":
                picture = picture.convert("RGB")
            pixels = np.atleast_3d(np.asarray(picture))
    except Image.UnidentifiedImageError as error:
        raise InputError(
            f"{file_called(name)} is not a picture in a known format, such as PNG or JPEG"
        ) from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"{file_called(name)} cannot be read: {error}") from error
    if not np.isfinite(pixels).all():
        raise InputError(f"{file_called(name)} has pixels that are NaN or infinite")
    return pixels
