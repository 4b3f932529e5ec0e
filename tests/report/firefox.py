"""Drive Firefox by WebDriver BiDi.

The commands are sent directly. Playwright's BiDi channel needs one that Firefox ESR lacks, and Selenium needs
geckodriver, which does not come with Debian's Firefox.
"""

import base64
import contextlib
import itertools
import json
import subprocess
import time
from pathlib import Path

import imageio.v3 as imageio
from websockets.sync.client import connect

SECONDS = 60
OFFLINE = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.proxy.type": 0,
}
WATCH = """() => {
    window.troubles = [];
    for (const kind of ["error", "unhandledrejection", "securitypolicyviolation"]) {
        addEventListener(kind, event => troubles.push(`${kind}: ${event.message ?? event.reason}`), true);
    }
}"""


def waited_for(find, what):
    end = time.monotonic() + SECONDS
    while not (found := find()):
        assert time.monotonic() < end, f"waited in vain for {what}"
        time.sleep(0.05)
    return found


@contextlib.contextmanager
def launched(program, profile):
    settings = (f'user_pref("{name}", {json.dumps(value)});\n' for name, value in OFFLINE.items())
    (profile / "user.js").write_text("".join(settings))
    arguments = [program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port=0"]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            file = profile / "WebDriverBiDiServer.json"
            address = json.loads(waited_for(lambda: file.exists() and file.read_text(), "Firefox to start"))
            url = "ws://{ws_host}:{ws_port}/session".format(**address)
            with connect(
                url, proxy=None, open_timeout=SECONDS, ping_interval=None, max_size=None
            ) as connection:
                yield Firefox(connection)
        finally:
            process.terminate()


class Firefox:
    """One tab. Elements are named by CSS selectors."""

    def __init__(self, connection):
        self._connection, self._ids = connection, itertools.count()
        self._send("session.new", capabilities={})
        self._send("script.addPreloadScript", functionDeclaration=WATCH)
        self._tab = self._send("browsingContext.create", type="tab")["context"]
        self._send("browsingContext.setViewport", context=self._tab, viewport={"width": 1280, "height": 900})

    def _send(self, method, **parameters):
        self._connection.send(json.dumps({"id": next(self._ids), "method": method, "params": parameters}))
        reply = json.loads(self._connection.recv(SECONDS))  # no events are asked for, so only replies come
        assert reply["type"] == "success", reply
        return reply["result"]

    def _act(self, kind, *actions):
        source = {"type": kind, "id": kind, "actions": list(actions)}
        self._send("input.performActions", context=self._tab, actions=[source])

    def open(self, path):
        url = Path(path).resolve().as_uri()
        self._send("browsingContext.navigate", context=self._tab, url=url, wait="complete")
        self.wait_for("body[data-ready]")

    def evaluate(self, expression):
        """Return the value of an expression, once the page has drawn what it was about to."""
        frames = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        script = f"{frames}.then(() => {expression}).then(value => JSON.stringify(value ?? null))"
        reply = self._send(
            "script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def of(self, selector, member):
        return self.evaluate(f"document.querySelector({json.dumps(selector)})?.{member}")

    def wait_for(self, selector):
        waited_for(lambda: self.of(selector, "tagName"), selector)

    def text(self, selector):
        return self.of(selector, "innerText")

    def point_at(self, selector, across=0.5, down=0.5):
        self.of(selector, "scrollIntoView({block: 'nearest'})")
        box = self.of(selector, "getBoundingClientRect()")
        x, y = round(box["x"] + across * box["width"]), round(box["y"] + down * box["height"])
        self._act("pointer", {"type": "pointerMove", "x": x, "y": y})

    def click(self, selector, *shares):
        self.point_at(selector, *shares)
        self._act("pointer", {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0})

    def press(self, key):
        self._act("key", {"type": "keyDown", "value": key}, {"type": "keyUp", "value": key})

    def screenshot(self):
        return base64.b64decode(self._send("browsingContext.captureScreenshot", context=self._tab)["data"])

    def seen(self, selector, margin=4):
        self.of(selector, "scrollIntoView({block: 'center'})")
        box = self.of(selector, "getBoundingClientRect()")
        rows, columns = (
            slice(round(box[start]) + margin, round(box[end]) - margin)
            for start, end in (("top", "bottom"), ("left", "right"))
        )
        return imageio.imread(self.screenshot())[rows, columns, :3].astype(int)

    def pdf(self, format):
        """Print as Playwright's method of this name does."""
        paper = {"A4": {"width": 21, "height": 29.7}}[format]
        return base64.b64decode(self._send("browsingContext.print", context=self._tab, page=paper)["data"])
