"""Two agents run under light traffic, DDL and resyncs. Their memory and descriptors must stay flat."""

import argparse
import contextlib
import os
import re
import signal
import statistics
import sys
import time
from pathlib import Path

from harness import Lab, Mirror
from harness.bank import Bank

PAIRS = [("postgres", "mariadb"), ("mariadb", "postgres")]
TRANSFERS_PER_SECOND, DDL_EVERY, SAMPLES, RESYNC_EVERY = 50, 400, 60, 3
# Between the medians of the second quarter of the samples and of the last. The first is for warming up.
ALLOWED_GROWTH = {"rss_kb": 2048, "descriptors": 2}


def sample(mirror: Mirror) -> dict[str, int]:
    assert mirror.process and mirror.is_running(), f"the agent has exited:\n{mirror.log[-3000:]}"
    folder = Path(f"/proc/{mirror.process.pid}")
    rss = re.findall(r"VmRSS:\s*(\d+)", (folder / "status").read_text())[0]
    return {"rss_kb": int(rss), "descriptors": len(os.listdir(folder / "fd"))}


def is_flat(name: str, samples: list[dict[str, int]]) -> bool:
    quarter, flat = len(samples) // 4, True
    for figure, allowed in ALLOWED_GROWTH.items():
        values = [one[figure] for one in samples]
        early, late = statistics.median(values[quarter : 2 * quarter]), statistics.median(values[-quarter:])
        flat &= late - early <= allowed
        verdict = "flat" if late - early <= allowed else "GROWING"
        print(f"{name} {figure}: second quarter {early}, last quarter {late}, most {max(values)}: {verdict}")
    return flat


def watch(mirrors: list[Mirror], minutes: float) -> dict[str, list[dict[str, int]]]:
    samples: dict[str, list[dict[str, int]]] = {mirror.name: [] for mirror in mirrors}
    began = time.monotonic()
    for number in range(1, SAMPLES + 1):
        time.sleep(max(0, began + number * minutes * 60 / SAMPLES - time.monotonic()))
        for mirror in mirrors:
            samples[mirror.name].append(sample(mirror))
        print(f"{(time.monotonic() - began) / 60:5.1f} min", {name: taken[-1] for name, taken in samples.items()})
        for mirror in mirrors if number % RESYNC_EVERY == 0 else []:
            mirror.command("resync", "account" if number % 2 else "--all")
    return samples


def soak(minutes: float) -> bool:
    with contextlib.closing(Lab()) as lab, contextlib.ExitStack() as agents:
        names = [f"{source}_to_{target}" for source, target in PAIRS]
        mirrors = [Mirror(lab, lab.folder / name, name, *pair) for name, pair in zip(names, PAIRS, strict=True)]
        with contextlib.ExitStack() as traffic:
            tellers = []
            for mirror in mirrors:
                agents.callback(mirror.close)
                agents.callback(lambda m=mirror: print(m.name, "warnings:", m.log.lower().count("warning")))
                tellers.append(traffic.enter_context(Bank(mirror, 1, DDL_EVERY).traffic(TRANSFERS_PER_SECOND)))
                mirror.start()
            samples = watch(mirrors, minutes)
        for mirror, teller in zip(mirrors, tellers, strict=True):
            mirror.wait_equal()
            mirror.stop()
            print(f"{mirror.name}: equal after {teller.steps} transactions")
        return all([is_flat(name, taken) for name, taken in samples.items()])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=60)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    passed = soak(parser.parse_args().minutes)
    print("PASS" if passed else "FAIL")
    sys.exit(not passed)
