"""Reading a report as a browser would."""

from html.parser import HTMLParser

AWKWARD_NAMES = ["<script>alert(1)</script>", "cost $a$ & \"b\" 'c'", "[bold red]x[/]", "$\\frac{", "基因 β"]


class ParsedPage(HTMLParser):
    """The tags, attributes and visible text of a page; `plotted` is the text within its figures."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.plotted, self.prose = [], [], [], []
        self._inside = None
        self.feed(html)
        self.text = " ".join(self.prose)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes
        self._inside = tag

    def handle_data(self, data):
        if data.strip() and self._inside != "style":
            (self.plotted if self._inside == "text" else self.prose).append(data)

    @property
    def is_self_contained(self):
        links = [value for name, value in self.attributes if name in ("src", "href", "xlink:href")]
        return not {"script", "link"} & set(self.tags) and all(s.startswith(("#", "data:")) for s in links)
