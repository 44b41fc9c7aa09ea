"""Drives the dashboard as a person would."""

import re

from playwright.sync_api import expect

SLOW = "depth=10" + "".join(f"&cuts={cut / 10}" for cut in range(1, 10))  # a job that lasts


class Tab:
    def __init__(self, page, address, path, expected="imulated market"):
        self.page, self.console, self.requests = page, [], []
        page.on("console", lambda message: self.console.append(message.text))
        page.on("pageerror", lambda error: self.console.append(error.stack))
        page.on("request", lambda request: self.requests.append(request.url))
        page.goto(address + path)
        if expected:
            self.says("#sentence", expected)

    def says(self, selector, text):
        expect(self.page.locator(selector)).to_contain_text(text)
        expect(self.page.locator(selector)).to_be_visible()

    def choose(self, label, option):
        self.page.get_by_role("combobox", name=label, exact=True).click()
        self.page.get_by_role("option", name=option).first.click()

    def type(self, label, text):
        box = self.page.get_by_role("textbox", name=label).or_(
            self.page.get_by_role("combobox", name=label)
        )
        box.fill(text)
        box.press("Enter")

    def slider(self, name):
        return self.page.get_by_role("slider", name=name)

    def boxes(self, graph="tree"):
        return self.page.locator(f".graph-{graph} .bartext")

    def shows(self, tree):
        """Wait until the page has drawn this tree, and nothing newer is on its way."""
        expect(self.boxes()).to_have_count(len(tree.nodes))
        for node in tree.nodes[tree.nodes["leaf"]].itertuples():
            value = f"{100 * getattr(node, tree.settings.measure):z.1f}%".replace("-", "−")
            expect(
                self.boxes().filter(has_text=re.compile(rf"N{node.node}\D*\s{value}")).first
            ).to_be_attached()
        expect(self.page.locator("main.done")).to_be_visible()

    def click(self, target, across=0.5, down=0.5):
        """Charts take clicks on a layer above their marks, after a hover."""
        target.evaluate("element => element.scrollIntoView({block: 'center'})")
        box = target.bounding_box()
        x, y = box["x"] + across * box["width"], box["y"] + down * box["height"]
        self.page.mouse.move(x - 1, y)
        self.page.wait_for_timeout(200)
        self.page.mouse.click(x, y)

    def cell(self, grid, row, column):
        return self.page.locator(f".grid-{grid} .ag-row[row-index='{row}'] [col-id='{column}']")

    def go(self, title):
        self.page.get_by_role("link", name=title).click()

    def done(self):
        expect(self.page.locator("main.done")).to_be_visible()

    def download(self, target):
        """The path of the file that a click gives."""
        with self.page.expect_download() as event:
            target.click()
        return event.value.path()

    def share(self, item):
        self.page.get_by_role("button", name="Share").click()
        return self.page.get_by_role("menuitem", name=item)

    def upload(self, *paths):
        with self.page.expect_file_chooser() as event:
            self.page.get_by_role("button", name="Choose files").click()
        event.value.set_files(paths)

    def axis(self, graph):
        return self.page.locator(f".graph-{graph} .js-plotly-plot").evaluate(
            "plot => plot.layout.xaxis.range"
        )
