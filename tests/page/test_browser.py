import http.server
import shutil
import threading

import pytest

from passgate.analysis.profile.flamegraph import flamegraph
from passgate.analysis.profile.model import Profile
from tests.page.browser import chromium

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="no chromium")

FLOW = """
name: drawn
steps:
  - id: cause
    title: Write the analysis
    await: note
  - id: report
    title: "</title></script><script>ran = 1</script>"
    run: cp ../out/* "$PASSGATE_OUT"; cat ../out/report.md
    outputs: [report.md]
"""


@pytest.fixture
def server():
    """On loopback. It notes whatever is asked of it."""
    asked = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as made:
        threading.Thread(target=made.serve_forever, args=[0.05], daemon=True).start()
        yield f"http://127.0.0.1:{made.server_port}", asked
        made.shutdown()


def test_the_page_works_and_users_text_stays_text(project, page, server, tmp_path):
    url, asked = server
    markup = f'<script>ran = 1</script><img src="{url}/img" onerror="ran = 1">'
    inside = f'<script>top.ran = 1; fetch("{url}/script")</script><image href="{url}/svg" width="9" height="9"/>'
    graph = flamegraph(Profile({("main", markup): 1, ("main", "hot", "leaf"): 1, ("main", "other"): 6}), "One")
    project.write("../out/one.svg", graph.replace("</svg>", f"{inside}</svg>"))
    project.write("../out/two.svg", graph.replace("One", "Two"))
    project.write("../out/own.svg", f'<svg xmlns="http://www.w3.org/2000/svg" width="40" height="9">{inside}</svg>')
    project.write('../out/"><img src=x onerror=ran=1>.md', markup)
    project.write("../out/report.md", f"{markup}\n\n![](one.svg)\n\n![](two.svg)\n\n![](own.svg) ![]({url}/md)\n")
    project.start(FLOW, code=4)
    project.note("cause", f"{markup}\n\nIt is slow. ![]({url}/note)")
    project("run", code=0)

    with chromium(tmp_path / "browser") as browser:
        path = page().path
        browser.open(path)
        one, two = (f"document.querySelectorAll('.flame')[{number}]" for number in (0, 1))

        def frame(graph, name):
            return f"{graph}.querySelector('[data-short={name}] rect')"

        def widths():
            return [browser.js(f"{frame(graph, 'hot')}.width.baseVal.value") for graph in (one, two)]

        def says(part):
            return [browser.js(f"{graph}.querySelector('[data-part={part}]').textContent") for graph in (one, two)]

        browser.click(frame(two, "hot"))
        assert widths() == [146, 1168]
        browser.click(frame(two, "leaf"))
        assert says("details") == ["", "leaf: 12.5%, 1 sample"]
        browser.click(f"{two}.querySelector('[data-part=reset]')")
        assert widths() == [146, 146]
        browser.click(f"{one}.querySelector('input')")
        browser.call("Input.insertText", text="other")
        assert says("matched") == ["Matched 75.0%", ""]
        assert browser.js("[...document.images].map(image => image.naturalWidth)") == [40]

        assert "Finished" in browser.js("document.body.innerText")
        browser.click("document.querySelector('.switch [value=zh]')")
        text = browser.js("document.body.innerText")
        assert "已完成" in text and "撰写分析" in text and "Finished" not in text and markup in text

        assert "It is slow" not in text
        browser.click("document.querySelector('.flow .row')")
        assert "It is slow" in browser.js("document.body.innerText")

        browser.js("document.querySelectorAll('details').forEach(each => each.open = true)")
        browser.call("Emulation.setDeviceMetricsOverride", width=360, height=700, deviceScaleFactor=1, mobile=False)
        assert browser.js("document.documentElement.scrollWidth") == 360
        assert browser.js("'ran' in window") is False
        assert (browser.complaints, browser.requests) == ([], [path.as_uri()])

        # Were something to slip through, the policy would still stop it.
        slipped = f"<img src='{url}/slipped' onerror='ran = 1'>"
        browser.js(f'document.body.insertAdjacentHTML("beforeend", "{slipped}")')
        assert browser.js(f"fetch('{url}/fetch', {{mode: 'no-cors'}}).then(() => 'sent', () => 'stopped')") == "stopped"
        assert browser.js("'ran' in window") is False and asked == []
