"""Scratch PostgreSQL clusters: copying them, running them, and asking for their rows."""

import os
import re
import resource
import shutil
import signal
import socket
import struct
import subprocess
import time
from pathlib import Path
from typing import Any, Callable

# PostgreSQL refuses root, so root runs it as nobody.
OWNER = 65534 if os.getuid() == 0 else None
AS_OWNER: dict[str, Any] = {"cwd": "/"}
if OWNER is not None:
    AS_OWNER.update(user=OWNER, group=OWNER, extra_groups=[])

PATIENCE_S = 300
COMMAND_CPU_S = 10  # a hundred times what one needs; a server can loop on false statuses

# Ends what is prepared, since a repair must leave that choice open too. Freezing and the closing
# checkpoint then use the statuses and directories that a mere query would not miss.
DIGEST = """{commits}DO $$ DECLARE name text; part text; whole text := ''; BEGIN
    FOR name IN SELECT relname FROM pg_class
        WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' ORDER BY 1 LOOP
        EXECUTE format('SELECT concat(count(*), ''/'', sum(hashtext(t::text))) FROM %I t', name)
            INTO part;
        whole := concat(whole, ' ', name, '=', part);
    END LOOP;
    RAISE WARNING 'rows:%', whole;
END $$;

VACUUM FREEZE ledger, accounts, queue, shared, transfers;

INSERT INTO ledger VALUES (0);

"""


def limit_processor_time() -> None:
    resource.setrlimit(resource.RLIMIT_CPU, (COMMAND_CPU_S, COMMAND_CPU_S))


def adopt(path: Path) -> Path:
    if OWNER is not None:
        os.chown(path, OWNER, OWNER)
    return path


def make_directory(path: Path) -> Path:
    if not path.parent.exists():
        make_directory(path.parent)
    path.mkdir(mode=0o700)
    return adopt(path)


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(what)
        time.sleep(0.02)


class SqlError(Exception):
    pass


class Session:
    """Just enough of the wire protocol to keep several transactions open, with no process each."""

    def __init__(self, directory: Path, database: str = "postgres") -> None:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(directory / ".s.PGSQL.5432"))
            self.stream = connection.makefile("rwb")
        self._exchange(b"", b"\0\3\0\0user\0test\0database\0%s\0\0" % database.encode())

    def run(self, sql: str) -> str:
        """Returns the first column of the last row."""
        return self._exchange(b"Q", sql.encode() + b"\0")

    def _exchange(self, tag: bytes, body: bytes) -> str:
        self.stream.write(tag + struct.pack("!I", len(body) + 4) + body)
        self.stream.flush()
        value = ""
        while tag != b"Z":
            header = self.stream.read(5)
            if len(header) < 5:
                raise SqlError("the server closed the connection")
            tag, body = header[:1], self.stream.read(int.from_bytes(header[1:], "big") - 4)
            if tag == b"E":
                raise SqlError(body.replace(b"\0", b" ").decode())
            if tag == b"D":
                value = body[6:6 + int.from_bytes(body[2:6], "big", signed=True)].decode()
        return value


class Cluster:
    """A home with data/, and space/ for its tablespace. It listens only on a socket in the home."""

    running: list["Cluster"] = []

    def __init__(self, programs: Path, home: Path) -> None:
        self.programs = programs
        self.home = home
        self.data = home / "data"
        self.process: subprocess.Popen[bytes] | None = None

    def tool(self, program: str, *arguments: object) -> str:
        done = subprocess.run([self.programs / program, *map(str, arguments)], text=True,
                              capture_output=True, **AS_OWNER)
        if done.returncode != 0:
            raise RuntimeError(f"{program} failed: {done.stderr}")
        return done.stdout

    def control(self, name: str) -> str:
        return re.findall(name + r": +(\S+)", self.tool("pg_controldata", self.data))[0]

    def configure(self, settings: str) -> None:
        with open(self.data / "postgresql.conf", "a") as file:
            file.write(settings)

    def copy(self, home: Path) -> "Cluster":
        """Of a server that runs but is idle, this is what a snapshot of its disk would hold."""
        shutil.rmtree(home, ignore_errors=True)
        make_directory(home)
        subprocess.run(["cp", "-a", self.data, self.home / "space", home], check=True)
        (home / "data/postmaster.pid").unlink(missing_ok=True)
        for link in (home / "data/pg_tblspc").iterdir():
            link.unlink()
            link.symlink_to(home / "space")
        return Cluster(self.programs, home)

    def base_backup(self, home: Path) -> "Cluster":
        make_directory(home / "space")
        self.tool("pg_basebackup", "-h", self.home, "-p", 5432, "-U", "test", "--checkpoint=fast",
                  "--no-sync", "--wal-method=fetch", "-D", home / "data",
                  "-T", f"{self.home}/space={home}/space")
        return Cluster(self.programs, home)

    def start(self) -> None:
        with open(self.home / "log", "a") as log:
            self.process = subprocess.Popen(
                [self.programs / "postgres", "-D", self.data, "-k", self.home, "-h", "", "-p", "5432"],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, **AS_OWNER)
        Cluster.running.append(self)
        wait_until(self._is_ready, f"{self.home} does not start")

    def _is_ready(self) -> bool:
        assert self.process is not None
        if self.process.poll() is not None:
            raise RuntimeError((self.home / "log").read_text()[-2000:])
        try:
            Session(self.home, "postgres")
            return True
        except (OSError, SqlError):
            return False

    def stop(self, crash: bool = False) -> None:
        assert self.process is not None
        Cluster.running.remove(self)
        self.process.send_signal(signal.SIGQUIT if crash else signal.SIGINT)
        if self.process.wait() != 0 and not crash:
            raise RuntimeError((self.home / "log").read_text()[-2000:])

    def run_alone(self, sql: str) -> subprocess.CompletedProcess[str]:
        """In single-user mode. A standby ends its recovery, as at a promotion."""
        (self.data / "standby.signal").unlink(missing_ok=True)
        return subprocess.run(
            [self.programs / "postgres", "--single", "-j", "-c", "exit_on_error=on", "-D", self.data,
             "postgres"], input=sql, text=True, errors="replace", capture_output=True,
            timeout=PATIENCE_S, preexec_fn=limit_processor_time, **AS_OWNER)

    def rows(self, prepared: list[str]) -> str:
        """A digest of every table, or "fails" and the server's reason. This changes the cluster."""
        done = self.run_alone(
            DIGEST.format(commits="".join(f"COMMIT PREPARED '{name}';\n\n" for name in prepared)))
        digest = re.search("rows: (.*)", done.stderr)
        if done.returncode == 0 and digest:
            return digest[1]
        return "fails: " + " ".join(re.findall("(?:FATAL|PANIC|ERROR|DETAIL): +(.*)", done.stderr))
