"""The colors and fonts of static drawings, exported to the explorer's scripts and style sheet."""

from micrograd_fr.drawing.render import colors
from micrograd_fr.drawing.render.scene import FONT_FAMILY, FONT_SIZE, HEAT_MAP_CELL_SIZE

THEME = {
    "font": f"{FONT_SIZE}px {FONT_FAMILY}",
    "heatMapCellSize": HEAT_MAP_CELL_SIZE,
    "colors": {
        "background": colors.BACKGROUND,
        "boxFill": colors.BOX_FILL,
        "layerFill": colors.LAYER_FILL,
        "neuronFill": colors.NEURON_FILL,
        "text": colors.TEXT,
        "mutedText": colors.MUTED_TEXT,
        "border": colors.BORDER,
        "frameBorder": colors.FRAME_BORDER,
        "zeroFill": colors.ZERO_FILL,
    },
    "gradientScale": {
        "positiveRamp": colors.POSITIVE_GRADIENT_RAMP,
        "negativeRamp": colors.NEGATIVE_GRADIENT_RAMP,
        "strokeWidths": colors.STROKE_WIDTHS,
        "maxIntensity": colors.MAX_INTENSITY,
        "intensityPerDecade": colors.INTENSITY_PER_DECADE,
    },
}

_CSS_VARIABLES = {
    "background": colors.BACKGROUND,
    "text": colors.TEXT,
    "muted-text": colors.MUTED_TEXT,
    "border": colors.BORDER,
    "highlight": colors.ALERT,
}
_CSS_DECLARATIONS = ";".join(
    f"--{name}:light-dark({light},{colors.DARK_BY_LIGHT[light]})"
    for name, light in _CSS_VARIABLES.items()
)
# Unlike a media query, light-dark() follows the color scheme that a notebook sends to the page.
_SHAPE_RULES = "".join(
    f'[{attribute}="{light}"]{{{attribute}:light-dark({light},{dark})}}'
    for light, dark in colors.DARK_BY_LIGHT.items()
    for attribute in ("fill", "stroke")
)
THEME_CSS = f":root{{{_CSS_DECLARATIONS}}}{_SHAPE_RULES}"
