"""Regions, as boolean maps."""

import cv2
import numpy as np


def grown(cover: np.ndarray, pixels: int) -> np.ndarray:
    """Or shrunk, by a negative number."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * abs(pixels) + 1,) * 2)
    return (cv2.dilate if pixels > 0 else cv2.erode)(cover.astype(np.uint8), disc) > 0


def blurred(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)


def tidied(cover: np.ndarray) -> np.ndarray:
    """Smoothed, and without holes or specks."""
    smooth = (blurred(cover, 1.5) > 0.5).astype(np.uint8)
    contours, _ = cv2.findContours(smooth, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)
    largest = max(map(cv2.contourArea, contours), default=0)
    large = [contour for contour in contours if cv2.contourArea(contour) >= 0.4 * largest]
    return cv2.drawContours(np.zeros_like(smooth), large, -1, (1,), cv2.FILLED) > 0


def hull(cover: np.ndarray) -> np.ndarray:
    if not cover.any():
        return cover
    corners = cv2.convexHull(np.argwhere(cover)[:, ::-1].astype(np.int32))
    return cv2.fillConvexPoly(np.zeros(cover.shape, np.uint8), corners, (1,)) > 0


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    return float((first & second).sum() / max((first | second).sum(), 1))


def mean_over(values: np.ndarray, cover: np.ndarray) -> float:
    """0 for an empty region, which wild landmarks can give."""
    return float(values[cover].sum() / max(cover.sum(), 1))


def depth_inside(cover: np.ndarray) -> np.ndarray:
    """The distance to the outline in pixels, which is negative outside."""
    inside, outside = (cv2.distanceTransform(side.astype(np.uint8), cv2.DIST_L2, 0) for side in (cover, ~cover))
    return np.where(cover, inside - 0.5, 0.5 - outside).clip(-len(cover), len(cover))


def spread(image: np.ndarray, own: np.ndarray) -> np.ndarray:
    """The `own` pixels, with their colours spread smoothly over all the others, of which nothing remains."""
    layers = np.dstack([image * own[..., None], own]).astype(np.float32)
    total = 1e-9 * layers.mean((0, 1))
    for reach, share in ((0.008, 1), (0.025, 1e-2), (0.07, 1e-5)):  # the nearest colours count most
        total = total + share * blurred(layers, reach * len(image))
    return np.where(own[..., None], image, total[..., :3] / total[..., 3:].clip(1e-20))
