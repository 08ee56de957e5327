import subprocess
import sys


def run_twice(script, folder, monkeypatch):
    """Run a script in two processes at once, which get the folder and their rank, and meet on the loopback."""
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo" if sys.platform == "linux" else "lo0")
    processes = [subprocess.Popen([sys.executable, "-c", script, folder, str(rank)]) for rank in range(2)]
    try:
        assert [process.wait(240) for process in processes] == [0, 0]
    finally:
        for process in processes:
            process.kill()
