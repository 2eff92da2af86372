"""Groups of horizontal bars, as SVG."""

from html import escape

WIDTH, LABELS, LINE = 760, 200, 20


def bar_chart(groups: dict[str, dict[str, float]], ours: str) -> str:
    """Seconds by contender, for each piece of work. Each group has its own scale."""
    shapes, y = [], 8
    for title, bars in groups.items():
        shapes.append(f'<text x="8" y="{y + 14}" font-weight="bold">{escape(title)}</text>')
        for name, seconds in bars.items():
            y += LINE
            length = (WIDTH - LABELS - 70) * seconds / max(bars.values())
            colour = "#2a72d4" if name == ours else "#aab2bb"
            shapes += [
                f'<text x="{LABELS - 8}" y="{y + 13}" text-anchor="end">{escape(name)}</text>',
                f'<rect x="{LABELS}" y="{y + 2}" width="{length:.0f}" height="14" fill="{colour}"/>',
                f'<text x="{LABELS + length + 6:.0f}" y="{y + 13}">{seconds:.1f} s</text>',
            ]
        y += LINE + 10
    frame = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y}" font-family="sans-serif" font-size="12">'
    )
    return "\n".join([frame, '<rect width="100%" height="100%" fill="white"/>', *shapes, "</svg>\n"])
