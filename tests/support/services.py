"""Real servers that a test may stop and restart, each on a free port in a temporary folder.

`python -m tests.support.services COMMAND...` runs a command with TEST_DATABASE_URL and TEST_REDIS_URL set to a pair.
"""

import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager
from pathlib import Path

import psycopg
import redis

PATIENCE_SECONDS = 60


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Certificate:
    """Signed by itself, for 127.0.0.1 unless other names are given."""

    def __init__(self, folder, names="IP:127.0.0.1"):
        self.path, self.key = folder / "certificate.pem", folder / "key.pem"
        kind = ["-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
        subject = ["-subj", "/CN=test", "-addext", f"subjectAltName={names}"]
        files = ["-out", self.path, "-keyout", self.key]
        subprocess.run(["openssl", "req", *kind, *subject, *files], check=True, capture_output=True)


class Service:
    """Use it in a `with` block, or call `start()` and `close()`. A restart keeps the port."""

    user = None

    def __init__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix=f"fleetdash-{type(self).__name__.lower()}-"))
        self.process = None
        if self.user:
            shutil.chown(self.folder, self.user)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def start(self):
        """Returns once the server answers."""
        if self.process:
            return
        self.process = self._spawn(*self._command())
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._answers():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.stop()
                raise self._failure()
            time.sleep(0.02)

    def stop(self):
        """Stops the server as a crash would, without waiting for its clients."""
        if self.process:
            self.process.send_signal(self.stop_signal)
            self.process.wait(PATIENCE_SECONDS)
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    @contextmanager
    def frozen(self):
        """Its port stays open, and nothing answers."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def close(self):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _spawn(self, *command):
        with (self.folder / "log").open("ab") as log:
            return subprocess.Popen(command, cwd=self.folder, user=self.user, stdout=log, stderr=log)

    def _failure(self):
        return RuntimeError(f"{type(self).__name__} did not start:\n{(self.folder / 'log').read_text()}")


class Postgres(Service):
    """Keeps its data across restarts."""

    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    stop_signal = signal.SIGQUIT

    @classmethod
    def available(cls):
        return cls._programs() is not None

    @property
    def url(self):
        return self._url_of("postgres")

    def create_database(self, name=None, template="template1"):
        """Returns the URL of a new database: an empty one, or a copy of `template`."""
        name = name or f"fleetdash_{uuid.uuid4().hex}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            names = map(psycopg.sql.Identifier, (name, template))
            connection.execute(psycopg.sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(*names))
        return self._url_of(name)

    def _url_of(self, database):
        return f"postgres://postgres@127.0.0.1:{self.port}/{database}"

    @staticmethod
    def _programs():
        newest_first = sorted(Path("/usr/lib/postgresql").glob("*/bin"), key=lambda path: -float(path.parent.name))
        initdb = shutil.which("initdb", path=os.pathsep.join([*os.get_exec_path(), *map(str, newest_first)]))
        return Path(initdb).resolve().parent if initdb else None

    def _command(self):
        programs, data = self._programs(), self.folder / "data"
        if not data.exists():
            options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
            if self._spawn(programs / "initdb", *options, data).wait():
                raise self._failure()
        # Without fsync, data still survives the server's crash, though not the machine's.
        options = ["listen_addresses=127.0.0.1", "unix_socket_directories=", "fsync=off", "max_connections=300"]
        return [programs / "postgres", "-D", data, f"--port={self.port}", *(f"--{option}" for option in options)]

    def _answers(self):
        try:
            psycopg.connect(self.url, connect_timeout=2).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(Service):
    """Loses everything in a restart."""

    stop_signal = signal.SIGKILL

    @classmethod
    def available(cls):
        return shutil.which("redis-server") is not None

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def _command(self):
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def _answers(self):
        try:
            with redis.Redis.from_url(self.url, socket_timeout=2) as client:
                return client.ping()
        except redis.RedisError:
            return False


class RedisWithTls(Redis):
    """Also listens with TLS, on a second port."""

    def __init__(self):
        super().__init__()
        self.certificate, self.tls_port = Certificate(self.folder), free_port()

    def _command(self):
        files = ["--tls-cert-file", self.certificate.path, "--tls-key-file", self.certificate.key]
        return [*super()._command(), "--tls-port", str(self.tls_port), "--tls-auth-clients", "no", *files]


def _installed(program):
    return shutil.which(program, path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))


class Proxy(Service):
    """Stands before another server, and is ready once it listens."""

    stop_signal = signal.SIGTERM

    @classmethod
    def available(cls):
        return _installed(cls.program) is not None

    def _answers(self):
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", self.port)) == 0


class PgBouncer(Proxy):
    program = "pgbouncer"
    user = Postgres.user

    def __init__(self, postgres, mode):
        super().__init__()
        self.postgres, self.mode = postgres, mode

    def create_database(self):
        return self.postgres.create_database().replace(f":{self.postgres.port}/", f":{self.port}/")

    def _command(self):
        lines = [
            "[databases]",
            f"* = host=127.0.0.1 port={self.postgres.port} user=postgres",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            "auth_type = any",
            f"pool_mode = {self.mode}",
            "default_pool_size = 80",
            "server_round_robin = 1",  # so that in transaction mode a client really does change connections
        ]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines))
        return [_installed(self.program), "pgbouncer.ini"]


class Nginx(Proxy):
    """Runs a `server` block that is written for port 443, files in /etc/ssl/fleetdash and a fleetdash on port 8000."""

    program = "nginx"

    def __init__(self, server_block, upstream_port):
        super().__init__()
        self.folder.chmod(0o755)  # its workers are not root
        self.certificate = Certificate(self.folder)
        self.server_block = (
            server_block.replace("listen 443", f"listen 127.0.0.1:{self.port}")
            .replace("127.0.0.1:8000", f"127.0.0.1:{upstream_port}")
            .replace("/etc/ssl/fleetdash", str(self.folder))
        )

    def _command(self):
        folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        config = f"daemon off; pid pid; events {{}} http {{ access_log off; {folders} {self.server_block} }}"
        (self.folder / "nginx.conf").write_text(config)
        return [_installed(self.program), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]


def main(command):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))  # so that the servers are stopped
    with Postgres() as database, Redis() as broker:
        return subprocess.call(
            command, env=os.environ | {"TEST_DATABASE_URL": database.url, "TEST_REDIS_URL": broker.url}
        )


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
