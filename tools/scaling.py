"""Measures how the time and the memory of `fuse` grow with the model, and prints a table."""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from itertools import accumulate
from pathlib import Path

os.environ["CI"] = "true"  # keeps OpenVINO's telemetry off
os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")

# name: layers, unrolled steps, hidden size
MODELS = {
    "1 layer": (1, None, 64),
    "10 layers": (10, None, 64),
    "100 layers": (100, None, 64),
    "100 unrolled steps": (1, 100, 64),
    "1,000 unrolled steps": (1, 1000, 64),
    "hidden size 1,024": (1, None, 1024),
    "hidden size 2,048": (1, None, 2048),
}


def write(path: Path, layers: int, steps: int | None, hidden: int) -> None:
    import numpy as np
    import tensorflow as tf

    def layer(xs: tf.Tensor) -> tf.Tensor:
        w, r = (tf.constant(rng.normal(0, 0.1, (hidden, 3 * hidden)), tf.float32) for _ in range(2))

        def step(h: tf.Tensor, x: tf.Tensor) -> tf.Tensor:
            (xz, xr, xc), (hz, hr, hc) = tf.split(x @ w, 3, 1), tf.split(h @ r, 3, 1)
            z = tf.sigmoid(xz + hz)
            return z * h + (1 - z) * tf.tanh(xc + tf.sigmoid(xr + hr) * hc)

        start = tf.zeros([tf.shape(xs)[1], hidden])
        return tf.stack([*accumulate(tf.unstack(xs), step, initial=start)][1:]) if steps else tf.scan(step, xs, start)

    rng = np.random.default_rng(0)
    with tf.Graph().as_default() as graph:
        xs = tf.compat.v1.placeholder(tf.float32, [steps, None, hidden])
        for _ in range(layers):
            xs = layer(xs)
    path.write_bytes(tf.compat.v1.graph_util.extract_sub_graph(graph.as_graph_def(), [xs.op.name]).SerializeToString())


def measure(path: str, mode: str) -> None:
    """Prints the conversion's CPU seconds, then fusion's own seconds or peak MB."""
    import openvino as ov

    import ov_gru_frontend
    from ov_gru_frontend.openvino_glue.interception import hook_aside
    from ov_gru_frontend.openvino_glue.ovc_steps import optimise

    start, figures = time.process_time(), []
    frontend = ov.frontend.FrontEndManager().load_by_model(path)
    if mode != "stock":
        frontend.add_extension(str(ov_gru_frontend.extension_path()))
    with hook_aside():
        model = frontend.convert(frontend.load(path))
    if mode != "stock":
        if mode == "memory":
            tracemalloc.start()
        translated = time.process_time()
        report = ov_gru_frontend.fuse(model)
        figures.append(
            tracemalloc.get_traced_memory()[1] / 1e6 if mode == "memory" else time.process_time() - translated
        )
        tracemalloc.stop()
        if report.refused or not report.fused:
            sys.exit(str(report))
    optimise(model)
    print(time.process_time() - start, *figures)


def in_a_process(path: Path, mode: str) -> list[float]:
    output = subprocess.run([sys.executable, __file__, path, mode], check=True, stdout=subprocess.PIPE, text=True)
    return [float(figure) for figure in output.stdout.split()]


def main() -> None:
    print("| Model | File, MB | Stock conversion, s | With the plugin, s | Of which `fuse`, s | `fuse`'s peak MB |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.pb")
        for name, sizes in MODELS.items():
            write(path, *sizes)
            (stock,), (whole, fusing), (_, peak) = (in_a_process(path, mode) for mode in ("stock", "time", "memory"))
            size = path.stat().st_size / 1e6
            print(f"| {name} | {size:.1f} | {stock:.2f} | {whole:.2f} | {fusing:.2f} | {peak:.1f} |", flush=True)


if __name__ == "__main__":
    measure(*sys.argv[1:]) if sys.argv[1:] else main()
