"""Reads the charts of `inspect`'s page, as Playwright shows it."""


def drawn_chart(page, tag):
    """The chart of `tag`, once it is in the window and drawn."""
    card = page.locator(".curve", has=page.get_by_role("heading", name=tag, exact=True))
    return _once_drawn(card)


def _once_drawn(card):
    node = card.locator(".chart")
    node.scroll_into_view_if_needed()
    node.locator(".scatterlayer .trace").first.wait_for(state="attached")
    return node


def chart(page, typed):
    """Of the first match: the points of each trace, by name and axis, and each mark's steps."""
    page.fill("#tag-filter", typed)
    node = _once_drawn(page.locator(".curve").first)
    traces, shapes = node.evaluate("node => [node.data, node.layout.shapes ?? []]")
    lines = {
        (t["name"], t["xaxis"]): [
            [x, y] for x, y in zip(t["x"], t["y"], strict=True) if x is not None
        ]
        for t in traces
    }
    return lines, [(shape["name"], shape["x0"], shape["x1"]) for shape in shapes]


def ticks(node, axis):
    return node.locator(f".{axis}tick text").all_text_contents()


def unreadable(page):
    """The texts that stick out of their card or the window, and the labels that cover others."""
    return page.evaluate(
        """() => {
            const box = (node) => node.getBoundingClientRect();
            const all = (selector) => [...document.querySelectorAll(selector)];
            const clipped = all("td, th, dd, h1, h2, h4, .card, .chart text").filter((node) => {
                const frame = box(node.parentNode.closest(".card, body"));
                const { left, right, width } = box(node);
                return width && (left < frame.left || right > frame.right);
            });
            const collide = (a, b) =>
                a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
            const colliding = all(".chart text").filter((node, at, labels) =>
                labels.slice(0, at).some((other) => collide(box(node), box(other))));
            return [...clipped, ...colliding].map((node) => node.textContent);
        }"""
    )
