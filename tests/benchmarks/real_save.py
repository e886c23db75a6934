"""Times one save in any project against the build's own compile. Needs Linux and tmux.

    real_save.py FILE OLD NEW [--kernel NAME] [--arch sm_90] -- nvcc ... -c SOURCE

The save replaces OLD with NEW in FILE, which is restored afterwards. nvcc's device pass is the sum
of its preprocessor, cicc and ptxas for the architecture, as `nvcc --time` reports them.
"""

import argparse
import csv
import os
import re
import resource
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TIMEOUT = 1800


def time_build(command, arch, scratch):
    """Returns the wall time, the CPU time, and the wall time of the device pass."""
    started = time.time()
    subprocess.run([*command, "--time", f"{scratch}/steps.csv"], check=True, capture_output=True)
    wall = time.time() - started
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    steps = [[cell.strip() for cell in row] for row in csv.reader(open(f"{scratch}/steps.csv"))]
    device = [step for step in steps[1:] if "preprocessing 1" in step[1] or step[1] in ("cicc", "ptxas")]
    own = [step for step in device if step[4].endswith(arch.removeprefix("sm_"))]
    return wall, usage.ru_utime + usage.ru_stime, sum(float(step[6]) for step in own) / 1000


def measure(options, command, scratch):
    def tmux(*words):
        return subprocess.run(["tmux", "-u", "-S", f"{scratch}/tmux", *words], capture_output=True, text=True).stdout

    def wait_for(pattern):
        deadline = time.time() + TIMEOUT
        while not re.search(pattern, screen := tmux("capture-pane", "-p")):
            if time.time() > deadline or "✗" in screen or not screen:
                sys.exit(f"{screen}\nnever showed {pattern}")
            time.sleep(0.1)
        return screen

    def cpu_time():
        """Counts fatscope, and those of its children that have ended."""
        process = tmux("display", "-p", "#{pane_pid}").strip()
        fields = Path(f"/proc/{process}/stat").read_text().rsplit(")", 1)[1].split()
        return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")

    original = options.file.read_text()
    if options.old not in original:
        sys.exit(f"{options.file} does not contain {options.old}")
    workbench = shlex.join(["fatscope", "--arch", options.arch, "--", *command])
    tmux("new", "-d", "-x", "200", "-y", "50", f"XDG_CACHE_HOME={scratch}/cache exec {workbench}")
    try:
        wait_for("✓ compiled")
        if options.kernel:
            for keys in ["C-p", options.kernel, "Enter"]:
                tmux("send-keys", keys)
                time.sleep(1)
        build, build_cpu, device = time_build(command, options.arch, scratch)
        print(f"build {build:.1f} s ({build_cpu:.1f} s of CPU), its device pass {device:.1f} s", flush=True)
        cpu_before, started = cpu_time(), time.time()
        options.file.write_text(original.replace(options.old, options.new))
        wait_for("compiling |assembling ")
        screen = wait_for("preview in|✓ compiled")
        first = time.time() - started
        kind = re.search(r"preview: [\w ]+", screen)
        print(f"first code {first:.1f} s ({cpu_time() - cpu_before:.1f} s of CPU), {kind[0] if kind else 'no preview'}")
        print(f"ratio {build / first:.1f} to the build, {device / first:.1f} to the device pass", flush=True)
        screen = wait_for("✓ compiled")
        print(f"nvcc's code {time.time() - started:.1f} s, preview differed: {'preview-differed' in screen}")
        if options.screen:
            print(screen)
    finally:
        tmux("send-keys", "q")
        time.sleep(1)
        tmux("kill-server")
        options.file.write_text(original)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("old")
    parser.add_argument("new")
    parser.add_argument("--kernel")
    parser.add_argument("--arch", default="sm_90")
    parser.add_argument("--screen", action="store_true", help="print the last screen")
    parser.add_argument("command", nargs="+")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(arguments, arguments.command, folder)
