"""Reading a page in a test."""

from html.parser import HTMLParser
from pathlib import Path


class Page(HTMLParser):
    def __init__(self, html, path=None):
        super().__init__()
        self.html, self.path, self.tags, self._text = html, path, [], []
        self.feed(html)
        self.text = " ".join("".join(self._text).split())

    @classmethod
    def of(cls, project, *args):
        path = Path(project("page", "--json", *args, code=0).json["page"])
        return cls(path.read_text(), path)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self._text.append(data)

    def values(self, attribute):
        return [attributes[attribute] for _, attributes in self.tags if attribute in attributes]

    def count(self, name):
        return sum(tag == name for tag, _ in self.tags)

    @property
    def state(self):
        return self.values("data-state")[0]

    @property
    def fates(self):
        """Of each attempt, step by step."""
        return self.values("data-fate")
