"""The sizes of what a connection sends and receives."""

import json
from collections import defaultdict


class Meter:
    def __init__(self, connection, monkeypatch):
        self.store, self.refusals = connection.transport.store, []
        self.largest = defaultdict(int)
        """By what is measured."""
        request = connection.transport.request

        def measured(uri, method="GET", body=None, *more, **named):
            response, content = request(uri, method, body, *more, **named)
            self.refusals += [json.loads(content)] if response.status == 400 else []
            self._note("request bytes", len((body or "").encode()))
            self._note("pixel reply bytes" if ":computePixels" in uri else "other reply bytes", len(content))
            return response, content

        monkeypatch.setattr(connection.transport, "request", measured)

    def of_assets(self):
        """With the sizes of all that is stored."""
        for path in (self.store.folder / "assets").rglob("*.json"):
            record = json.loads(path.read_text())
            texts = [each for each in record.get("properties", {}).values() if isinstance(each, str)]
            self._note("asset bands", len(record.get("bands", ())))
            self._note("properties", len(record.get("properties", ())))
            self._note("property bytes", max((len(text.encode()) for text in texts), default=0))
        return dict(self.largest)

    def _note(self, what, size):
        self.largest[what] = max(self.largest[what], size)
