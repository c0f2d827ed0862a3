"""The DCGAN paper's basic manipulations of one image."""

import cv2
import numpy as np
from numpy.random import Generator


def filtered(image: np.ndarray, random: Generator) -> np.ndarray:
    """A Gaussian, median, mean or bilateral filter."""
    side = int(random.choice([3, 5]))
    match random.integers(4):
        case 0:
            return cv2.GaussianBlur(image, (side, side), 0)
        case 1:
            return cv2.medianBlur(image, side)
        case 2:
            return cv2.blur(image, (side, side))
    return cv2.bilateralFilter(image, side, 75, 75)


def moved_and_relit(image: np.ndarray, random: Generator) -> np.ndarray:
    size = len(image)
    matrix = cv2.getRotationMatrix2D((size / 2, size / 2), random.uniform(-12, 12), 1)
    matrix[:, 2] += random.uniform(-0.06, 0.06, 2) * size
    moved = cv2.warpAffine(image, matrix, (size, size), borderMode=cv2.BORDER_REPLICATE)
    return cv2.convertScaleAbs(moved, alpha=random.uniform(0.65, 1.35))
