"""weir's share of the time when 200 instances run at once on SpiffWorkflow."""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from measure import run, show

SHIPPED = Path(__file__).parents[2] / "config/scenarios"

# The engine's time is its process's CPU time once Python has started. Everything else after that is put down to weir.
TIMED_DRIVER = """
import sys, time
began = time.time()
sys.path.append({shipped!r})
import spiff_driver
loading, ready = time.time() - began, time.process_time()
spiff_driver.main()
open("engine.txt", "w").write(f"{{time.process_time() - ready}} {{loading}}")
"""

SUITE = """
driver = {driver}
timeout = "2m"

[[tests]]
name = "many joins"
models = [{model}]
instances = [{{ count = 200, data = {{ d1 = "=string(number)", d2 = "=instance" }} }}]
animate = [
    {{ activity = "ACT1", outputs = {{ e1 = "=input.d1" }} }},
    {{ activity = "ACT2", outputs = {{ e2 = "=input.d2" }} }},
    {{ activity = "ACT3", outputs = {{ e3 = "=input.e1 + input.e2" }} }},
]
assert = [
    "activated('ip3') == 1 && activated('ACT*') == 3",
    "input('ACT3', 1, 'e1') == data.d1 && result.e3 == data.d1 + data.d2",
    "before(['ACT1', 'ACT2'], 'ACT3')",
    "concurrent() == 199 && isolated('e3')",
]
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("target/release/weir"))
    weir = parser.parse_args().weir
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        (folder / "driver.py").write_text(TIMED_DRIVER.format(shipped=str(SHIPPED)))
        driver, model = json.dumps([sys.executable, "-B", "driver.py"]), json.dumps(str(SHIPPED / "models/join.bpmn"))
        (folder / "suite.toml").write_text(SUITE.format(driver=driver, model=model))
        for _ in range(3):
            cost = run([weir, "test", folder / "suite.toml", "--junit", folder / "junit.xml"])
            engine, loading = map(float, (folder / "engine.txt").read_text().split())
            rest = cost.seconds - engine - loading
            shares = f"engine {engine:.3f} s, importing it {loading:.3f} s, the rest {rest:.3f} s"
            show("weir test, 200 instances", cost, f"{shares}: {rest / engine:.2f}x the engine's time")


if __name__ == "__main__":
    main()
