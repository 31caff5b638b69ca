"""Writes a Kaldi experiment's logs, in the shape that `run.pl` and the nnet3 programs give them."""

from datetime import datetime, timedelta

VERSION = "[5.5.1~3-abcd]"
BEGAN = datetime(2024, 3, 4, 9)
_PERCENTILES = "percentiles(0,1,2,5 10,20,50,80,90 95,98,99,100)=(0,0,0,0 1,1,1,1,1 2,2,2,2)"


def summary(mean, stddev):
    return f"[{_PERCENTILES}, mean={mean:g}, stddev={stddev:g}]"


def job_log(lines, started, seconds=1):
    head = ["# a-program --an-option", *([f"# Started at {started}"] if started else []), "#"]
    tail = [f"# Accounting: time={seconds} threads=1", "# Ended (code 0)"]
    return "\n".join([*head, *lines, *tail, ""])


def progress_lines(n, layers=("tdnn1.affine", "output.affine")):
    log = f"LOG (nnet3-show-progress{VERSION}:main():nnet3-show-progress.cc:139)"
    sizes = " ".join(f"{layer}:{(k + 1) / (n + 1):g}" for k, layer in enumerate(layers))
    shares = " ".join(f"{layer}:{(k + 1) * 1.3e-7:g}" for k, layer in enumerate(layers))
    return [
        "component name=tdnn1.affine type=NaturalGradientAffineComponent, input-dim=40",
        "component name=tdnn1.relu type=RectifiedLinearComponent, dim=512, count=1.96e+05, "
        f"value-avg={summary(0.5 + n / 100, 0.25)}, deriv-avg={summary(0.4, 1e-5)}, "
        f"oderiv-rms={summary(0.002, 0.001)}, oderiv-count=100",
        "component name=lstm1.c type=ClipGradientComponent, dim=512, clipping-threshold=30, "
        f"clipped-proportion={n % 100 / 1000:g}, self-repair-clipped-proportion-threshold=7",
        f"{log} Parameter differences per layer are [ {sizes} ]",
        f"{log} Relative parameter differences per layer are [ {shares} ]",
    ]


def objective_lines(n, gap):
    log = f"LOG (nnet3-compute-prob{VERSION}:PrintTotalStats():nnet-diagnostics.cc:170) Overall"
    frames, loss = "per frame, over 20000 frames.", -2 / (n + 1) - gap
    return [
        f"{log} accuracy for 'output' is {0.3 + n / 100 - gap:g} {frames}",
        f"{log} log-probability for 'output-xent' is {3 * loss:g} {frames}",
        f"{log} log-probability for 'output' is {loss:g} + -0.01 = {loss - 0.01:g} {frames}",
    ]


def write_experiment(folder, iterations, jobs=2, began=BEGAN):
    """With `began=None` the logs have no dates."""
    logs = folder / "log"
    logs.mkdir(parents=True, exist_ok=True)
    for n in iterations:
        when = began and f"{began + timedelta(minutes=2 * n):%a %b %e %H:%M:%S UTC %Y}"
        files = {f"train.{n}.{j}": job_log([], when, 80 + n + j) for j in range(1, jobs + 1)}
        files[f"compute_prob_train.{n}"] = job_log(objective_lines(n, 0), when)
        files[f"compute_prob_valid.{n}"] = job_log(objective_lines(n, 0.05), when)
        if n:
            files[f"progress.{n}"] = job_log(progress_lines(n), when)
        for name, text in files.items():
            (logs / f"{name}.log").write_text(text)
    return folder
