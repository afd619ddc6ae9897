"""Latency and frame rate of the widgets, measured in JupyterLab in chromium.

Run: python benchmarks/widgets.py
"""

import statistics
import sys
import tempfile
from pathlib import Path

from harness import print_table

sys.path.append(str(Path(__file__).parents[1]))
from tests.browser import launch_chromium, launch_jupyterlab

# Sets a control to `value`, or clicks it if that is null. Returns the milliseconds until the
# expression `observed` changes.
MEASURE_LATENCY_JS = """async ([selector, value, observed]) => {
    const readState = new Function(`return ${observed}`);
    const initialState = readState();
    const start = performance.now();
    const control = document.querySelector(selector);
    if (value === null) {
        control.click();
    } else {
        control.value = value;
        control.dispatchEvent(new Event("input"));
    }
    while (readState() === initialState) await new Promise(requestAnimationFrame);
    return performance.now() - start;
}"""
MEASURE_FRAME_RATE_JS = """async (seconds) => {
    let frameCount = 0;
    const epochLabel = document.querySelector(".mg-epoch");
    new MutationObserver(() => frameCount++).observe(epochLabel, { childList: true });
    await new Promise((resolve) => setTimeout(resolve, 1000 * seconds));
    return frameCount / seconds;
}"""
PLAYGROUND_SOURCE = "mg.widgets.Playground(layers=[8, 8])"
PLAY_BUTTON = 'button[name="play"]'


def format_latencies(latencies):
    return f"{statistics.median(latencies):.0f} ms (slowest {max(latencies):.0f} ms)"


def measure_slider_latency(page):
    observed = "document.querySelector('.mg-picture').shadowRoot.innerHTML"
    return [
        page.evaluate(MEASURE_LATENCY_JS, ['input[name="w11"]', 0.13 * index - 1, observed])
        for index in range(20)
    ]


def measure_dataset_latency(page):
    observed = "document.querySelector('.mg-plane svg')"
    return [
        page.evaluate(MEASURE_LATENCY_JS, [f'button[name="{name}"]', None, observed])
        for name in ["xor", "moons"] * 5
    ]


def run_benchmarks(lab, page):
    lab.run_cells(
        page,
        "import micrograd_fr as mg\nmg.widgets.sliders(mg.nn.TwoLayerTanh().loss, [1, -2], 1)",
        PLAYGROUND_SOURCE,
    )
    page.wait_for_selector(".mg-epoch")
    slider_latencies = measure_slider_latency(page)
    page.click(PLAY_BUTTON)
    frame_rate = page.evaluate(MEASURE_FRAME_RATE_JS, 5)
    dataset_latencies = measure_dataset_latency(page)
    page.click(PLAY_BUTTON)

    import_without_numba = "import sys\nsys.modules['numba'] = None\nimport micrograd_fr as mg"
    lab.run_cells(page, import_without_numba, PLAYGROUND_SOURCE)
    page.click(PLAY_BUTTON)
    numpy_frame_rate = page.evaluate(MEASURE_FRAME_RATE_JS, 5)
    return [
        ["A slider of the 2-2-1 network", format_latencies(slider_latencies)],
        ["Playground, 2-8-8-1 on 200 points", f"{frame_rate:.0f} frames a second"],
        ["The same without Numba", f"{numpy_frame_rate:.0f} frames a second"],
        ["Changing its data while it trains", format_latencies(dataset_latencies)],
    ]


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as directory,
        launch_chromium() as browser,
        launch_jupyterlab(Path(directory)) as lab,
    ):
        page = browser.new_page(viewport={"width": 1250, "height": 1400})
        print_table(["Widget", "Measured in the page"], run_benchmarks(lab, page))
