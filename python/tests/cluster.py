"""A Dask cluster on 127.0.0.1 that loses a worker."""

import contextlib
import json
import os
import signal
import sys
from pathlib import Path

from distributed import Client, WorkerPlugin
from servers import Relay, environment_for, running, wait_for


class Cluster(contextlib.ExitStack):
    """A Dask scheduler and two workers, each a process with a folder of its own, and a client.

    The workers find `storage`, a port, in their environment. All that the client sends and gets passes `link`.
    One worker dies during the first write.
    """

    def __init__(self, folder, storage):
        super().__init__()
        self._folder, self._storage = Path(folder), storage

    def __enter__(self):
        try:
            self._start("scheduler", "scheduler", "--port", "0", "--scheduler-file", "address")
            address = wait_for(lambda: json.loads((self._folder / "scheduler/address").read_text())["address"])
            flags = [address, "--nthreads", "1", "--no-nanny", "--memory-limit", "0"]
            self.workers = [self._start(name, "worker", *flags, "--name", name) for name in ["survivor", "victim"]]
            self.link = self.enter_context(Relay(int(address.rpartition(":")[2])))
            self.client = self.enter_context(Client(f"tcp://127.0.0.1:{self.link.port}", set_as_default=False))
            self.client.wait_for_workers(2, timeout=120)
            self.client.register_plugin(Doom())
        except BaseException:
            self.close()
            raise
        return self

    def _start(self, name, program, *flags):
        (home := self._folder / name).mkdir(parents=True)
        environment = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)), "TMPDIR": str(home)}
        environment |= environment_for(self._storage) | {"HOME": str(home)}
        local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *flags, *local]
        return self.enter_context(running(command, cwd=home, env=environment))


class Doom(WorkerPlugin):
    """Kills the worker called `victim` when it has uploaded its first part, before it can say so."""

    def setup(self, worker):
        self._is_victim = worker.name == "victim"

    def transition(self, key, start, finish, **_):
        if self._is_victim and finish == "memory" and "write_part" in str(key):
            os.kill(os.getpid(), signal.SIGKILL)
