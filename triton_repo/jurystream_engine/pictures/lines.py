"""Find and read the lines of writing in one view, with RapidOCR's two PP-OCRv6 networks on OpenVINO.

RapidOCR's own pipeline keeps kernels for every shape that it has met, and takes gigabytes before long.
"""

from collections.abc import Iterator
from importlib.resources import files

import cv2
import numpy as np
from PIL import Image

from jurystream_engine.pictures.layout import Line
from jurystream_engine.runners import import_openvino

FEWEST_PIXELS, MOST_PIXELS = 512**2, 1024**2  # in which lines are looked for
LONGEST_SIDE = 4096
STRIDE = 32
HEIGHT, WIDEST = 48, 3200  # of a line as it is read
STRETCH = 1.25  # memes' narrow type runs its words together
SPACE_ODDS = 4  # likewise
SURE = 0.9


class LineReader:
    def __init__(self, threads: int) -> None:
        from rapidocr.ch_ppocr_det.utils import DBPostProcess
        from rapidocr.ch_ppocr_rec.utils import CTCLabelDecode

        cv2.setNumThreads(1)
        core, models = import_openvino().Core(), files("rapidocr") / "models"
        config = {
            "INFERENCE_NUM_THREADS": threads,
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": 0,
        }
        finder, reader = (
            core.read_model(str(models / f"PP-OCRv6_{job}_small.onnx")) for job in ("det", "rec")
        )
        self.finder, self.reader = (core.compile_model(each, "CPU", config) for each in (finder, reader))
        self.outlines = DBPostProcess(box_thresh=0.5, unclip_ratio=1.6, use_dilation=True)
        self.spell = CTCLabelDecode(reader.get_rt_info()["framework"]["character"].value.splitlines())

    def find(self, image: Image.Image) -> list[np.ndarray]:
        """Each line's corners."""
        pixels = image.width * image.height
        scale = min(
            (np.clip(pixels, FEWEST_PIXELS, MOST_PIXELS) / pixels) ** 0.5, LONGEST_SIDE / max(image.size)
        )
        width, height = (max(1, round(side * scale / STRIDE)) * STRIDE for side in image.size)
        chances = self.finder(_as_input(image.resize((width, height))))[0]
        return list(self.outlines(chances, (image.height, image.width))[0].astype(float))

    def read(self, image: Image.Image, corners: np.ndarray) -> tuple[Line, float]:
        """The line, turned the way that reads best, and how sure that reading is."""
        readings = []
        for turned in _ways_up(corners):
            length, height = np.linalg.norm(turned[[1, 3]] - turned[0], axis=1).clip(1)
            quad = turned[[0, 3, 2, 1]].ravel().tolist()
            cut = image.transform(
                (round(length), round(height)), Image.Transform.QUAD, quad, Image.Resampling.BICUBIC
            )
            width = int(np.clip(STRETCH * HEIGHT * length / height, HEIGHT // 3, WIDEST))
            chances = self.reader(np.pad(_as_input(cut.resize((width, HEIGHT))), [(0, 0)] * 3 + [(0, 16)]))[0]
            chances[..., -1] *= SPACE_ODDS
            [(text, _)], _ = self.spell(chances)
            letters = chances[
                0, ~np.isin(chances[0].argmax(1), [0, chances.shape[2] - 1])
            ]  # no gaps or spaces
            sureness = float(letters.max(1).mean()) if len(letters) else 0
            readings.append((Line(" ".join(text.split()), turned), sureness))
            if sureness >= SURE:
                break
        return max(readings, key=lambda reading: reading[1])


def _ways_up(corners: np.ndarray) -> Iterator[np.ndarray]:
    length, height = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
    for quarters in (1, 3, 0) if height > 1.5 * length else (0, 2):
        yield np.roll(corners, -quarters, 0)


def _as_input(image: Image.Image) -> np.ndarray:
    """Blue, green and red, from -1 to 1."""
    return np.asarray(image, np.float32).transpose(2, 0, 1)[None, 2::-1] / 127.5 - 1
