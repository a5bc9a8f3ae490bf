#!/usr/bin/env python3
"""Prints an SVG chart of sha256d throughput against batch size, from the JSON of one or more sweeps."""

import argparse
import json
import math
from html import escape
from pathlib import Path

WIDTH, HEIGHT = 720, 400
LEFT, RIGHT, TOP, BOTTOM = 56, 560, 40, 352
LABEL_HEIGHT = 15
# Middle tones on no background, which read on light pages and on dark ones.
GREY = "#7d8590"
INTERFACES = {
    "shared": ("shared memory", "#2f81f7"),
    "stream": ("socket stream", "#2ea043"),
    "unary": ("unary call", "#db6d28"),
    "command": ("command", "#a371f7"),
    "python-region": ("Python, region", "#1b9aaa"),
    "python-list": ("Python, list", "#db61a2"),
}


def rate_of(cell):
    """The command's larger volume is many batches in one run, so it is charted at its smaller."""
    one_run = cell["time_ratio"] / cell["volume_ratio"] if cell["interface"] == "command" else 1
    return cell["value"] * one_run * 1e6


def read_lines(cells):
    """Gives each line's label, colour and points, in messages a second. OpenSSL's are level, at its best."""
    cells = [
        c for c in cells if c["name"].startswith("sha256d/batch=") and "value" in c and not c.get("capped")
    ]
    lines = []
    for interface, (label, colour) in INTERFACES.items():
        if points := sorted((c["batch"], rate_of(c)) for c in cells if c["interface"] == interface):
            lines.append((label, colour, points))
    openssl = {}
    for cell in cells:
        for name, rate in cell.get("baselines", {}).items():
            if name.startswith("OpenSSL"):
                openssl[name] = max(openssl.get(name, 0), rate * 1e6)
    largest = max((cell["batch"] for cell in cells), default=1)
    return lines + [(name, GREY, [(1, rate), (largest, rate)]) for name, rate in openssl.items()]


def power_of_ten(exponent):
    return (
        f"{10 ** (exponent % 3)}{['', 'k', 'M', 'G'][exponent // 3]}" if exponent >= 0 else f"{10**exponent}"
    )


def text(x, y, words, anchor, colour=GREY):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def draw(lines):
    batches, rates = zip(*(point for *_, points in lines for point in points), strict=True)
    widest = max(math.ceil(math.log10(max(batches))), 1)
    lowest = math.floor(math.log10(min(rates)))
    highest = math.floor(math.log10(max(rates))) + 1

    def x_of(batch):
        return LEFT + (RIGHT - LEFT) * math.log10(batch) / widest

    def y_of(rate):
        return BOTTOM - (BOTTOM - TOP) * (math.log10(rate) - lowest) / (highest - lowest)

    title = "sha256d of 64 bytes, one batch at a time: messages a second"
    yield (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" '
        f'height="{HEIGHT}" font-family="sans-serif" font-size="13" role="img"><title>{title}</title>'
    )
    yield text(LEFT, TOP - 18, title, "start")
    yield text((LEFT + RIGHT) / 2, BOTTOM + 40, "messages in a batch", "middle")
    for exponent in range(widest + 1):
        yield text(x_of(10**exponent), BOTTOM + 20, power_of_ten(exponent), "middle")
    for exponent in range(lowest, highest + 1):
        y = y_of(10**exponent)
        yield f'<path d="M{LEFT} {y:.1f}H{RIGHT}" stroke="{GREY}" stroke-opacity="0.25"/>'
        yield text(LEFT - 8, y + 4, power_of_ten(exponent), "end")

    label_y = 0
    for label, colour, points in sorted(lines, key=lambda line: -line[2][-1][1]):
        path = " ".join(f"{x_of(batch):.1f},{y_of(rate):.1f}" for batch, rate in points)
        stroke = 'stroke-dasharray="5 4"' if colour == GREY else 'stroke-width="2" stroke-linejoin="round"'
        yield f'<polyline points="{path}" fill="none" stroke="{colour}" {stroke}/>'
        label_y = max(y_of(points[-1][1]) + 4, label_y + LABEL_HEIGHT)
        yield text(RIGHT + 8, label_y, label, "start", colour)
    yield "</svg>"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sweeps", nargs="+", type=Path, help="what --sweep --json printed")
    lines = read_lines([cell for path in parser.parse_args().sweeps for cell in json.loads(path.read_text())])
    if not lines:
        parser.error("these files have no sha256d/batch= cell")
    print("\n".join(draw(lines)))


if __name__ == "__main__":
    main()
