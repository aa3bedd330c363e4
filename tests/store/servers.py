"""Throwaway PostgreSQL and PgBouncer servers on loopback, for the tests and the load benchmark."""

import contextlib
import glob
import os
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

_ACCOUNT = "nobody" if os.geteuid() == 0 else None  # both servers refuse to run as root


class NotInstalled(Exception):
    pass


def _program(name, package):
    folders = [os.environ["PATH"], *sorted(glob.glob("/usr/lib/postgresql/*/bin"), reverse=True), "/usr/sbin"]
    if not (found := shutil.which(name, path=os.pathsep.join(folders))):
        raise NotInstalled(f"{name} isn't installed. Get it with `apt install {package}`, or from conda-forge.")
    return os.path.realpath(found)  # its fellow programs lie beside the real file


class _Server(contextlib.AbstractContextManager):
    stop_signal = signal.SIGTERM

    def __init__(self, password):
        self.password = password
        self.folder = Path(tempfile.mkdtemp(prefix="rawrag-server-"))
        self.log = self.folder / "log"
        if _ACCOUNT:
            shutil.chown(self.folder, _ACCOUNT)
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port = probe.getsockname()[1]

    def url(self, database="postgres"):
        return f"postgresql://rawrag:{self.password}@127.0.0.1:{self.port}/{database}"

    def run(self, statement, database="postgres"):
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def start(self):
        import psycopg

        with self.log.open("a") as log:
            self.process = subprocess.Popen(self.command, cwd=self.folder, user=_ACCOUNT, stdout=log, stderr=log)
        deadline = time.monotonic() + 120
        while self.process.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(psycopg.OperationalError):
                self.run("SELECT 1")
                return
            time.sleep(0.05)
        self.stop()
        raise RuntimeError(f"The server didn't start:\n{self.log.read_text()}")

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait()

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)


class PostgreSQL(_Server):
    stop_signal = signal.SIGQUIT  # as in a crash: the next start recovers from the log

    def __init__(self, *, fsync=False):
        initdb = _program("initdb", "postgresql")
        super().__init__(secrets.token_hex(8))
        (self.folder / "password").write_text(self.password)
        (self.folder / "password").chmod(0o644)
        options = ["-U", "rawrag", "--pwfile=password", "--auth=md5", "-E", "UTF8", "--no-locale", "--no-sync"]
        subprocess.run([initdb, *options, "data"], cwd=self.folder, user=_ACCOUNT, check=True, capture_output=True)
        settings = [f"port={self.port}", "listen_addresses=127.0.0.1", "unix_socket_directories=", f"fsync={fsync}"]
        self.command = [Path(initdb).with_name("postgres"), "-D", "data", *(f"--{setting}" for setting in settings)]
        self.start()

    def program(self, name):
        return self.command[0].with_name(name)

    @contextlib.contextmanager
    def database(self):
        """The URL of a new, empty database."""
        name = f"store_{secrets.token_hex(6)}"
        self.run(f"CREATE DATABASE {name}")
        yield self.url(name)
        self.run(f"DROP DATABASE {name} WITH (FORCE)")


class PgBouncer(_Server):
    """In transaction mode, with fewer server connections than clients, so that they are swapped all the time."""

    def __init__(self, postgres):
        self.command = [_program("pgbouncer", "pgbouncer"), "pgbouncer.ini"]
        super().__init__(postgres.password)
        files = {
            "users": f'"rawrag" "{self.password}"\n',
            "pgbouncer.ini": f"[databases]\n* = host=127.0.0.1 port={postgres.port}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_file = users\n"
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n",
        }
        for name, text in files.items():
            (self.folder / name).write_text(text)
            (self.folder / name).chmod(0o644)
        self.start()
