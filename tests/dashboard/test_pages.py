"""Drive each page in Chromium."""

import subprocess
import sys
from urllib.parse import parse_qs, urlencode, urlsplit

from playwright.sync_api import expect

from benchmarks import browsing
from rushlight.dashboard._server import PAGES
from support.broken_runs import FORMULA, MARKUP

expect.set_options(timeout=60_000)


def settle(page):
    page.wait_for_selector("#page[aria-busy=false]", state="attached")


def visit(page, address, name, **choices):
    page.goto(f"{address}{name}?{urlencode(choices, doseq=True)}")
    settle(page)


def turn_to(page, name):
    page.locator(f"nav [data-key={name}]").click()
    settle(page)


def chart(page, title):
    return page.locator(".chart", has=page.get_by_role("heading", name=title, exact=True)).first


def plotted(page, title, part="data"):
    settle(page)
    return chart(page, title).locator(".plot").evaluate(f"plot => plot.{part}")


def choices(page):
    return parse_qs(urlsplit(page.evaluate("location.href")).query)


def hover(page, title):
    plot = chart(page, title).locator(".plot")
    plot.scroll_into_view_if_needed()
    plot.hover(position={"x": 200, "y": 80})
    plot.hover(position={"x": 210, "y": 90})


def test_the_runs_are_sorted_filtered_and_compared(page, address):
    visit(page, address, "runs", run="conv")
    names = page.locator("tbody td:nth-child(2) a")
    expect(page.locator("tr", has_text="torn").last).to_contain_text("damaged or half-written")
    for _ in range(2):
        page.locator("[data-key='sort flag/lr']").click()
        settle(page)
    expect(names.first).to_have_text("sweep/spiked")
    page.locator("[data-key='sort train/loss']").click()
    expect(names.nth(1)).to_have_text("conv")
    page.get_by_role("checkbox", name="sweep/spiked").check()
    page.get_by_role("searchbox").fill("baseline")
    expect(names).to_have_text(["conv"])
    page.get_by_role("link", name="Compare (2)").click()
    labels = ["conv · Training", "conv · Test", "sweep/spiked · Training"]
    expect(chart(page, "loss").locator(".legend span:not(.swatch)")).to_have_text(labels)
    page.go_back()
    expect(names).to_have_text(["conv"])


def test_the_overview_marks_resumes_and_no_line_runs_backwards(page, address):
    visit(page, address, "overview", run="conv")
    assert plotted(page, "loss")[0]["x"] == list(range(1, 81))
    assert plotted(page, "loss", "layout.shapes[0].x0") == 40
    band = plotted(page, "Update-to-parameter ratio", "layout.shapes[0]")
    assert (band["y0"], band["y1"]) == (1e-4, 1e-2)
    assert len(plotted(page, "Deviation of gradients")) == 3
    expect(page.locator(".facts")).to_contain_text("ModelResidualParameters194CommentThe baseline")
    for axis in ("Pass", "Time"):
        page.get_by_role("button", name=axis, exact=True).click()
        for trace in plotted(page, "loss"):
            assert trace["x"] == sorted(trace["x"])
            assert trace["x"][-1] < 80
    page.get_by_label("Log scale").check()
    assert plotted(page, "loss", "layout.yaxis.type") == "log"
    assert choices(page) == {"run": ["conv"], "axis": ["time"], "log": ["1"]}


def test_one_step_of_many_still_shows_and_zooming_fetches_the_rest(page, address):
    visit(page, address, "overview", run="sweep/spiked")
    raw, trend, crosses = plotted(page, "loss")
    assert len(raw["x"]) < 2000
    assert raw["y"][raw["x"].index(4321)] == 50
    assert max(trend["y"]) < 1
    assert crosses["x"] == [7654]
    box = chart(page, "loss").locator(".plot").bounding_box()
    page.mouse.move(box["x"] + 300, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 360, box["y"] + 100, steps=3)
    page.mouse.up()
    expect(page.get_by_role("button", name="Show all")).to_be_visible()
    first, last = (int(choices(page)[each][0]) for each in ("from", "to"))
    assert plotted(page, "loss")[0]["x"] == list(range(first - 1, last + 2))
    page.get_by_label("Smoothing").fill("0")
    assert len(plotted(page, "loss")) == 1


def test_the_model_shows_real_connections_and_follows_the_keyboard(page, address):
    visit(page, address, "model", run="conv")
    expect(page.locator(".node code")).to_have_text(["stem", "inner", "head"])
    expect(page.locator(".edge")).to_have_count(3)
    page.locator(".node").first.press("ArrowDown")
    expect(page.locator(".facts")).to_contain_text("4, 4, kernel_size=(3, 3)")
    settle(page)
    expect(page.locator(".node:focus code")).to_have_text("inner")
    assert plotted(page, "Learning rate")[0]["y"][-1] == 3e-3
    assert len(plotted(page, "Activations")) == 2
    assert len(plotted(page, "Updates")) == 5
    page.get_by_label("Tensor").select_option("inner.bias")
    page.reload()
    expect(page.locator(".node[aria-pressed=true] code")).to_have_text("inner")
    expect(page.get_by_label("Tensor")).to_have_value("inner.bias")


def test_the_system_is_shown_for_each_machine(page, address):
    visit(page, address, "system", run="pair")
    assert 0 < plotted(page, "Host memory")[-1]["y"][-1] < 100
    expect(page.locator(".facts").first).to_contain_text("MiB at most")
    expect(page.locator(".facts").last).to_contain_text("Default dtypefloat32")
    page.get_by_label("Machine", exact=True).select_option("far")
    assert plotted(page, "Memory of cuda:0")
    turn_to(page, "overview")
    assert plotted(page, "loss")[0]["y"] == [7]
    expect(page.locator(".tiles")).to_contain_text("loss7")
    page.locator("[data-key=worker]").select_option("0")
    assert plotted(page, "loss")[0]["y"] == [1]
    expect(page.locator(".tiles")).to_contain_text("loss1")


def test_waiting_and_staleness_are_shown_for_the_workers_of_all_machines(page, address):
    visit(page, address, "system", run="pair")
    expected = {
        "Time spent waiting for others": {"Worker 0": [50], "Worker 1": [25]},
        "Staleness": {"Worker 0": [0], "Worker 1": [3], "Server 2": [1.5]},
        "Updates a second": {"Server 2": [40]},
    }
    for title, lines in expected.items():
        labels = chart(page, title).locator(".legend span:not(.swatch)").all_inner_texts()
        assert dict(zip(labels, (x["y"] for x in plotted(page, title)), strict=True)) == lines
    page.locator("[data-key=run]").select_option("conv")
    settle(page)
    expect(page.get_by_text("All workers")).to_have_count(0)


def test_plotly_is_fetched_whole_if_the_cut_script_does_not_start(page, address):
    page.route("**/plotly.js", lambda route: route.fulfill(content_type="text/javascript"))
    visit(page, address, "overview", run="pair")
    assert plotted(page, "loss")[0]["y"] == [1]


def test_feature_maps_stand_beside_images_and_text(page, address):
    visit(page, address, "activations", run="conv")
    expect(page.locator(".item h2")).to_have_text(["stem", "inner", "inputs", "sample"])
    assert page.get_by_alt_text("inputs").evaluate("x => x.naturalWidth") == 8
    expect(page.locator(".item pre")).to_have_text("To be, or not")
    assert len(plotted(page, "scores")) == 1
    page.get_by_role("slider").press("Home")
    expect(page.locator(".item small").first).to_have_text("Step 1")


def test_a_finding_leads_to_its_layer(page, address):
    visit(page, address, "findings", run=FORMULA)
    finding = page.locator("[data-finding=nan_activation]")
    expect(finding).to_contain_text("At step 1, 1 (Through) is the first layer whose output")
    expect(page.locator(".checks li").last).to_contain_text("Too little data")
    finding.get_by_role("link").first.click()
    expect(page.locator(".node.error[aria-pressed=true]")).to_contain_text("Through")
    turn_to(page, "overview")  # whose lines are all NaN
    assert plotted(page, "loss")[1]["x"] == list(range(1, 41))


def test_names_stay_text_on_every_page(page, address):
    visit(page, address, "overview", run=MARKUP, **{"with": "conv"})
    hover(page, "loss")
    expect(page.locator(".tooltip")).to_contain_text(f"{MARKUP} · Training")
    expect(chart(page, "Deviation of activations").locator(".legend")).to_contain_text(MARKUP)
    for name in PAGES:
        turn_to(page, name)
        assert MARKUP in page.locator("#toolbar" if name == "system" else "#page").inner_text()
        assert page.locator("img[src=x], [onerror]").count() == 0
        given = "all => JSON.stringify(all.map(plot => [plot.data, plot.layout]))"
        assert "onerror" not in page.locator(".plot").evaluate_all(given)


def test_a_damaged_or_absent_run_is_reported_and_others_load(page, address):
    visit(page, address, "overview", run="conv", **{"with": ["torn", "../gone"]})
    expect(page.locator("#notices")).to_contain_text("torn cannot be read")
    expect(page.locator("#notices")).to_contain_text("There is no run ../gone")
    assert plotted(page, "loss")
    page.locator("[data-key=run]").select_option("blank")
    expect(page.locator("#notices")).to_contain_text("empty or half-written")


def test_every_page_fits_a_phone_in_every_language(page, address):
    page.set_viewport_size({"width": 360, "height": 740})
    visit(page, address, "runs", run="conv")
    words = {"ru": "Запуски", "ja": "実行", "de": "Läufe", "ko": "실행", "zh": "运行", "en": "Runs"}
    for name, (language, word) in zip(PAGES, words.items(), strict=True):
        page.locator("[data-key=language]").select_option(language)
        turn_to(page, name)
        expect(page.locator("nav span").first).to_have_text(word)
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_the_theme_follows_the_system_until_one_is_chosen(page, address):
    page.emulate_media(color_scheme="dark")
    visit(page, address, "findings", run="pair")
    expect(page.locator("body")).to_have_css("background-color", "rgb(14, 16, 22)")
    page.get_by_role("button", name="Dark theme").press("Enter")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(245, 246, 249)")


JOB = """
import sys
import rushlight as rl
from rushlight import nn
from rushlight.train import Data, Job


class Gated(Job):
    calls = 0

    def data(self, source):
        x = rl.randn(64, 1, 4, 4)
        return Data((x, (x.sum((1, 2, 3)) > 0).long()))

    def model(self):
        return nn.Sequential(nn.Conv2d(1, 2, 3), nn.Flatten(), nn.Linear(8, 2))

    def metrics(self, output, target):
        self.calls += 1
        if self.calls % 4 == 0:
            sys.stdin.readline()
        return {}
"""


def test_the_pages_follow_a_trainer_live(page, tmp_path):
    (job := tmp_path / "job.py").write_text(JOB)
    flags = "--batch-size 4 --num-passes 2 --statistics-period 1 --save-dir live"
    command = [sys.executable, "-m", "rushlight", "train", job, *flags.split()]
    with browsing.serving(tmp_path) as address:
        visit(page, address, "")
        expect(page.locator(".empty")).to_contain_text("No runs yet")
        with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, bufsize=0) as trainer:
            expect(page.locator(".status")).to_have_text("Live")
            turn_to(page, "findings")
            expect(page.locator(".findings")).to_contain_text("Nothing looks wrong")
            turn_to(page, "system")
            samples = "(document.querySelector('.plot')?.data?.[0].x.length ?? 0)"
            page.wait_for_function(f"before => {samples} > before", arg=page.evaluate(samples))
            signs = {
                "overview": "document.querySelector('.plot')?.data?.[0].x.at(-1)",
                "model": "document.querySelector('.plot')?.data?.[0].x.at(-1)",
                "activations": "document.querySelector('output').value",
                "runs": "document.querySelector('td.number').textContent",
            }
            for n, (name, sign) in enumerate(signs.items()):
                turn_to(page, name)
                for steps in (4 * n + 3, 4 * n + 7):
                    page.wait_for_function(f"() => {sign} == {steps}")
                    if steps == 4 * n + 3:
                        trainer.stdin.write(b"\n")
        assert trainer.returncode == 0
        expect(page.locator("#toolbar .status")).to_have_text("Finished")
    expect(page.locator("#notices")).to_contain_text("The dashboard has stopped")
    expect(page.locator("td.number").first).to_have_text("32")
    page.close()
    page.faults[:] = [each for each in page.faults if "net::ERR_" not in each]
