"""A figure is SVG, PDF or PNG by its file's ending, and the same in all three."""

import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from harness import DATA, need

MODEL = [DATA / "counties.csv", "log(employment) ~ i(since, ref=-1) | county + year"]
SVG = "{http://www.w3.org/2000/svg}"


def pixels_of(pdf: Path) -> np.ndarray:
    """By row and column, in the SVG's own pixels."""
    need("pdftoppm")
    _, size, _, colours = subprocess.check_output(["pdftoppm", "-r", "96", pdf]).split(b"\n", 3)
    width, height = map(int, size.split())
    return np.frombuffer(colours, np.uint8).reshape(height, width, 3)


def test_a_pdf_has_the_dots_and_texts_of_the_svg(fereg, tmp_path):
    need("pdftotext")
    for name in "a.svg", "a.PDF":
        done = fereg.ok(*MODEL, "--plot-title", "Цена & (β)", "--plot", tmp_path / name)
        assert not done.stderr
    root, pixels = ElementTree.parse(tmp_path / "a.svg").getroot(), pixels_of(tmp_path / "a.PDF")
    left, top, width, height = map(int, root.get("viewBox").split())
    assert pixels.shape == (height, width, 3)
    dots = list(root.iter(f"{SVG}circle"))
    found = [bytes(pixels[int(float(dot.get("cy")) - top), int(float(dot.get("cx")) - left)]) for dot in dots]
    expected = [dot.get("fill").replace("white", "#ffffff") for dot in dots]
    assert len(dots) == 16 and [f"#{colour.hex()}" for colour in found] == expected
    words = subprocess.check_output(["pdftotext", tmp_path / "a.PDF", "-"], text=True)
    assert all(text.text in words for text in root.iter(f"{SVG}text"))


def test_a_png_has_three_dots_for_a_pixel(fereg, tmp_path):
    for name in "a.svg", "a.png":
        fereg.ok(*MODEL, "--plot", tmp_path / name)
    root, png = ElementTree.parse(tmp_path / "a.svg").getroot(), (tmp_path / "a.png").read_bytes()
    assert png.startswith(b"\x89PNG\r\n\x1a\n")
    assert list(np.frombuffer(png[16:24], ">u4")) == [3 * int(root.get(side)) for side in ("width", "height")]


def test_a_pdf_has_no_date(fereg, tmp_path):
    fereg.ok(*MODEL, "--plot", tmp_path / "a.pdf")
    assert (tmp_path / "a.pdf").read_bytes().startswith(b"%PDF-1.4")
    assert b"Date" not in (tmp_path / "a.pdf").read_bytes()


@pytest.mark.parametrize("name", ["a.jpg", "a", "a.svg.txt", "svg", "a.pdf/b"])
def test_any_other_ending_is_refused(fereg, tmp_path, name):
    assert ".svg, .pdf or .png" in fereg.fails(*MODEL, "--plot", tmp_path / name, status=2)
    assert not list(tmp_path.iterdir())


def test_a_machine_without_fonts_still_gets_its_letters(fereg, tmp_path):
    (tmp_path / "fonts.conf").write_text(f"<fontconfig><cachedir>{tmp_path}</cachedir></fontconfig>")
    bare = {"env": {"FONTCONFIG_FILE": str(tmp_path / "fonts.conf")}}
    assert not fereg.ok(*MODEL, "--plot", tmp_path / "a.pdf", **bare).stderr
    assert pixels_of(tmp_path / "a.pdf")[10:34].min() < 100
    assert "'Цена'" in fereg.ok(*MODEL, "--plot", tmp_path / "a.png", "--x-title", "Цена", **bare).stderr
