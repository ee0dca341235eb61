"""What a figure shows, read from its drawn artists."""

import itertools

from matplotlib.path import Path
from matplotlib.text import Text
from matplotlib.transforms import Affine2D


def drawn_labels(figure):
    """Return each text that gets drawn, with its outline in pixels."""
    drawn, draw = [], Text.draw

    def recording(text, renderer):
        if text.get_visible() and text.get_text().strip():
            drawn.append(text)
        draw(text, renderer)

    Text.draw = recording
    try:
        figure.canvas.draw()
    finally:
        Text.draw = draw
    return [(text.get_text(), _outline(text)) for text in dict.fromkeys(drawn)]


def _outline(text):
    # The extent of a slanted text is the upright box around it, which is far too large.
    angle = text.get_rotation() if text.get_rotation_mode() == "anchor" else 0
    text.set_rotation(text.get_rotation() - angle)
    corners = text.get_window_extent().padded(-0.5).corners()[[0, 1, 3, 2, 0]]
    text.set_rotation(text.get_rotation() + angle)
    anchor = text.get_transform().transform(text.get_unitless_position())
    return Path(Affine2D().rotate_deg_around(*anchor, angle).transform(corners), closed=True)


def faults_of(figure):
    """Return the pairs of labels that overlap, and the labels that the figure's edge cuts."""
    labels = drawn_labels(figure)
    cut = [x for x, path in labels if not all(figure.bbox.contains(*y) for y in path.vertices)]
    return cut + [
        (first, second)
        for (first, one), (second, other) in itertools.combinations(labels, 2)
        if one.intersects_path(other, filled=True)
    ]
