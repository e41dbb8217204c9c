"""The style that QGIS loads by itself with a raster: a .qml file of the same name."""

from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from gee_drought.core.files import write_text
from gee_drought.core.naming import fingerprint
from gee_drought.core.progress import log
from gee_drought.maps import geotiff
from gee_drought.maps.plotting.keys import Key

# QGIS converts a style that names an older version than its own.
VERSION = "3.22.0"
SEAL = "<!-- gee-drought replaces this style only while it is unedited: "


def write_style(raster: Path, key: Key, band: int = 1) -> None:
    """Draw the band of this number. A style that someone has written or edited is left as it is."""
    path = raster.with_suffix(".qml")
    if path.exists() and not _is_unedited(path):
        log.info(f"Keeping your own style {path}. Delete it to get gee-drought's with the next export.")
        return
    root = Element("qgis", version=VERSION, styleCategories="Symbology")
    fitted = key.fitted(geotiff.extremes(raster, band)) if key.is_open else key
    SubElement(root, "pipe").append(_classes(fitted, band) if key.classes else _ramp(fitted, band))
    indent(root)
    write_text(path, _sealed(f"<!DOCTYPE qgis>\n{tostring(root, encoding='unicode')}\n"))


def _sealed(style: str) -> str:
    return f"{style}{SEAL}{fingerprint(style)} -->\n"


def _is_unedited(path: Path) -> bool:
    text = path.read_text(encoding="utf-8", errors="replace")
    return text == _sealed(text.partition(SEAL)[0])


def _classes(key: Key, band: int) -> Element:
    renderer = Element("rasterrenderer", type="paletted", band=str(band), opacity="1", alphaBand="-1")
    palette = SubElement(renderer, "colorPalette")
    for value, (name, colour) in enumerate(zip(key.classes, key.palette.colours, strict=True), int(key.limits[0])):
        SubElement(palette, "paletteEntry", value=str(value), label=name, color=colour, alpha="255")
    return renderer


def _ramp(key: Key, band: int) -> Element:
    """Values beyond the ends take the ends' colours."""
    (low, high), colours = key.limits, key.palette.colours
    renderer = Element("rasterrenderer", type="singlebandpseudocolor", band=str(band), opacity="1", alphaBand="-1")
    renderer.attrib |= {"classificationMin": str(low), "classificationMax": str(high)}
    shader = SubElement(SubElement(renderer, "rastershader"), "colorrampshader", colorRampType="INTERPOLATED", clip="0")
    shader.attrib |= {"minimumValue": str(low), "maximumValue": str(high)}
    for value, colour in zip(np.linspace(low, high, len(colours)).tolist(), colours, strict=True):
        SubElement(shader, "item", value=str(value), label=key.text(value), color=colour, alpha="255")
    SubElement(shader, "rampLegendSettings", useContinuousLegend="0")
    return renderer
