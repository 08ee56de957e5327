"""What the axes of a bare array mean, as far as its shape tells."""

import numpy as np

MOST_CHANNELS = 4
"""A longer third axis may as well be the slices of a volume."""
LONGEST_PICTURE = 4
"""The ratio of sides beyond which an array may as well be a signal, channels by time."""
MOST_LEADS = 16
"""Bytes are pixels however long the array is, unless it has no more rows than an ECG has leads."""


def channels_last(pixels: np.ndarray, channel_axis: int | None = None) -> np.ndarray:
    """Return height × width × channels. By default the channels are the last axis, or the first if only it is short.

    >>> [channels_last(np.zeros(shape)).shape for shape in [(8, 9), (8, 9, 3), (3, 8, 9)]]
    [(8, 9, 1), (8, 9, 3), (8, 9, 3)]
    """
    if pixels.ndim == 2:
        return pixels[..., None]
    if channel_axis is None:
        channel_axis = 0 if pixels.shape[2] > max(MOST_CHANNELS, pixels.shape[0]) else 2
    return np.moveaxis(pixels, channel_axis, 2)


def other_meaning(pixels: np.ndarray) -> str | None:
    """Return what an array of two or more axes may be besides a picture, if anything.

    >>> [other_meaning(np.zeros(shape)) for shape in [(64, 48, 3), (12, 5000), (20, 64, 64)]]
    [None, 'a signal', 'a volume']
    """
    if pixels.ndim > 3:
        return "a volume"
    height, width, channels = channels_last(pixels).shape
    if channels > MOST_CHANNELS:
        return "a volume"
    short, long = sorted((height, width))
    if long > LONGEST_PICTURE * short and (pixels.dtype != np.uint8 or short <= MOST_LEADS):
        return "a signal"
    return None
