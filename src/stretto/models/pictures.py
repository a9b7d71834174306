"""A picture as providers take it: upright, small enough, and in a format that all of them read.

A phone's photo is often none of these. Only what is sent changes, and never the `File`.
"""

import io
import math
from functools import lru_cache

from stretto.core import File
from stretto.core.files import HEIC, USUAL_TYPES, recognised
from stretto.extras import has_extra

# Every request of a conversation carries its pictures again, and providers cap the total.
MAX_BYTES = 1_500_000
MAX_SIDE = 8000
SHRUNK_PIXELS = 4_000_000
MAX_DECODED_PIXELS = 64_000_000
JPEG_QUALITY = 85


def as_sent(file: File) -> File:
    """Itself, if it is fine or cannot be converted. It blocks."""
    kind = recognised(file.data) or ""
    if not (kind.startswith("image/") and has_extra("heic" if kind == HEIC else "pictures")):
        return file
    if not (converted := _remembered(file.sha256)):
        try:
            converted.append(_converted(file))
        except Exception:  # noqa: BLE001 - Pillow has no one error for a damaged picture
            converted.append(None)
    return converted[0] or file


@lru_cache(64)
def _remembered(_sha256: str) -> list[File | None]:
    """By its hash, so that the cache keeps no large original alive."""
    return []


def _converted(file: File) -> File | None:
    from PIL import ExifTags, Image, ImageOps

    if is_heic := file.media_type == HEIC:
        import pillow_heif

        pillow_heif.register_heif_opener()
    reader = "heif" if is_heic else file.media_type.removeprefix("image/")
    picture: Image.Image = Image.open(io.BytesIO(file.data), formats=[reader])
    width, height = picture.size
    scale = min(math.sqrt(SHRUNK_PIXELS / (width * height)), MAX_SIDE / max(width, height), 1)
    size = max(int(width * scale), 1), max(int(height * scale), 1)
    picture.draft(None, size)  # A JPEG is then decoded at a fraction of its size.
    # More than 8 bits of grey would be clipped to white.
    if math.prod(picture.size) > MAX_DECODED_PIXELS or picture.mode.startswith("I"):
        return None
    is_small = len(file.data) <= MAX_BYTES and max(width, height) <= MAX_SIDE
    tags = picture.getexif()
    is_upright = tags.get(ExifTags.Base.Orientation, 1) == 1
    # A provider is not to learn where a customer lives.
    is_located = ExifTags.IFD.GPSInfo in tags or b"GPS" in picture.info.get("xmp", b"")
    if is_small and is_upright and not is_located and file.media_type in USUAL_TYPES:
        return None
    picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    picture = ImageOps.exif_transpose(picture.resize(size, Image.Resampling.LANCZOS))
    page = Image.new("RGB", picture.size, "white")
    page.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    page.save(saved := io.BytesIO(), "JPEG", quality=JPEG_QUALITY)
    return File(saved.getvalue(), name=file.name)
