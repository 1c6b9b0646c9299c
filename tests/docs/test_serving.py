"""The service in docs/serving.md answers from worker processes, and a warmed model never pauses."""

import json
import os
import re
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import nearwise as nw

PAGE = Path(__file__).parents[2] / "docs/serving.md"
REQUESTS = """
import nearwise as nw
from nearwise.runtime.kernel_cache import KernelCache

model, rows = nw.load("churn.nw").warm_up(), nw.read("new.csv")
late, load = [], KernelCache.load_overload
KernelCache.load_overload = lambda self, *given: late.append(self._name) or load(self, *given)
for row in rows.head(200).to_dicts():
    model.predict(row)
for size in (2, 30, 2000):
    model.predict(rows.head(size), level=0.9)
assert not late, late
"""


def customers(n, seed, width=4):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, width))
    left = np.where(x[:, 0] + x[:, 1] + rng.normal(size=n) > 0, "yes", "no")
    return pl.DataFrame(x).with_columns(plan=rng.choice(["a", "b"], n), left=left)


@pytest.mark.parametrize(
    ("rows", "width", "options"), [(400, 4, {}), (20_000, 4, {"k": 9}), (6000, 70, {"k": 9})]
)
def test_no_kernel_is_loaded_after_warming_up(rows, width, options, tmp_path):
    table = customers(rows, 0, width)
    nw.train(table, "left", test=0, audit=False, **options).save(tmp_path / "churn.nw")
    customers(2000, 1, width).write_csv(tmp_path / "new.csv")
    subprocess.run([sys.executable, "-c", REQUESTS], cwd=tmp_path, check=True)


@pytest.mark.skipif(sys.platform == "win32", reason="gunicorn does not run there")
def test_the_service_answers_as_the_model_does(tmp_path):
    model = nw.train(customers(300, 0), "left", k=9, audit=False)
    model.save(tmp_path / "churn.nw")
    source = re.search(r"```python\n(from flask.*?)```", PAGE.read_text("utf-8"), re.DOTALL)[1]
    (tmp_path / "service.py").write_text(source, "utf-8")
    subprocess.run(
        [sys.executable, "-m", "nearwise", "warm-up", "churn.nw"], cwd=tmp_path, check=True
    )
    rows = customers(5, 1).drop("left").to_dicts()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    with socket.create_server(("127.0.0.1", 0)) as listener:

        def post(body):
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/predict"
            headers = {"Content-Type": "application/json"}
            request = urllib.request.Request(url, json.dumps(body).encode(), headers)
            with direct.open(request, timeout=120) as response:
                return json.load(response)

        words = f"-m gunicorn --workers 2 --timeout 120 --bind fd://{listener.fileno()} service:app"
        with subprocess.Popen(
            [sys.executable, *words.split()],
            cwd=tmp_path,
            env=os.environ | {"HOME": str(tmp_path)},
            pass_fds=[listener.fileno()],
        ) as server:
            try:
                assert post(rows) == model.predict(rows).to_dicts()
                assert post(rows[0]) == model.predict(rows[0]).to_dicts()
                for wrong in ("churn.nw", {"plan": "a"}):
                    with pytest.raises(urllib.error.HTTPError, match="400") as refusal:
                        post(wrong)
                    refusal.value.close()
            finally:
                server.terminate()
