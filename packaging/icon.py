"""Draws gfxrun.ico from web/icon.svg, a rounded square with stroked lines. Run it after changing that file."""

import math
import re
import struct
import zlib
from itertools import pairwise
from pathlib import Path
from xml.etree import ElementTree

HERE = Path(__file__).resolve().parent
SIZES = (16, 20, 24, 32, 48, 64, 256)
Line = tuple[complex, complex]


def colour(text: str) -> bytes:
    digits = text.removeprefix("#")
    return bytes.fromhex(digits if len(digits) == 6 else "".join(digit * 2 for digit in digits))


def lines_of(path: str) -> list[Line]:
    """Of a path whose every part is a move and relative lines."""
    lines: list[Line] = []
    for part in path.split("M")[1:]:
        numbers = [float(number) for number in re.findall(r"-?[\d.]+", part)]
        steps = [complex(x, y) for x, y in zip(numbers[::2], numbers[1::2], strict=True)]
        lines += pairwise(sum(steps[: count + 1], 0j) for count in range(len(steps)))
    return lines


def distance_to_line(point: complex, line: Line) -> float:
    start, end = line
    along = min(max(((point - start) / (end - start)).real, 0), 1)
    return abs(point - start - along * (end - start))


def distance_to_square(point: complex, side: float, radius: float) -> float:
    """Negative inside."""
    x, y = (abs(value - side / 2) - (side / 2 - radius) for value in (point.real, point.imag))
    return math.hypot(max(x, 0), max(y, 0)) - radius


def pixel_rows(square: dict[str, str], path: dict[str, str], size: int) -> bytes:
    """RGBA, each row after PNG's filter byte."""
    side, lines, half_stroke = float(square["width"]), lines_of(path["d"]), float(path["stroke-width"]) / 2
    pixel = side / size
    channels = list(zip(colour(square["fill"]), colour(path["stroke"]), strict=True))

    def covered(distance: float) -> float:
        return min(max(0.5 - distance / pixel, 0), 1)

    rows = bytearray()
    for y in range(size):
        rows.append(0)
        for x in range(size):
            point = complex(x + 0.5, y + 0.5) * pixel
            ink = covered(min(distance_to_line(point, line) for line in lines) - half_stroke)
            rows.extend(round(back + (front - back) * ink) for back, front in channels)
            rows.append(round(255 * covered(distance_to_square(point, side, float(square["rx"])))))
    return bytes(rows)


def png(rows: bytes, size: int) -> bytes:
    chunks = (b"IHDR" + struct.pack(">IIBBBBB", size, size, 8, 6, 0, 0, 0), b"IDAT" + zlib.compress(rows, 9), b"IEND")
    framed = (struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk)) for chunk in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def icon() -> bytes:
    square, path = (shape.attrib for shape in ElementTree.parse(HERE.parent / "web/icon.svg").getroot())
    directory, images = struct.pack("<HHH", 0, 1, len(SIZES)), b""
    for size in SIZES:
        image, offset = png(pixel_rows(square, path, size), size), 6 + 16 * len(SIZES) + len(images)
        directory += struct.pack("<BBBBHHII", size % 256, size % 256, 0, 0, 1, 32, len(image), offset)
        images += image
    return directory + images


if __name__ == "__main__":
    (HERE / "gfxrun.ico").write_bytes(icon())
