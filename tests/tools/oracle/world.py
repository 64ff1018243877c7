"""
A world is one seed's history and topology: the cluster that is to be damaged, what its tables hold,
and every copy and WAL archive that its owner might have. Making one takes seconds, so many rounds
share it.

    first backup       second backup
    ------+----------------+------------ the primary ....... and later
          |                '- restored
          |--- standby ----+--- promoted
          |--- started by mistake, on the same timeline
          '--- a plain copy of the files, started too, and backed up in its turn
"""

import gzip
import io
import json
import random
import shutil
import struct
import tarfile
from dataclasses import asdict, dataclass, field
from pathlib import Path

from server import Cluster, Session, adopt, make_directory, wait_until

TOPOLOGIES = ("primary", "crashed", "standby", "promoted", "restored")
LOGS = ("pg_xact", "pg_multixact/offsets", "pg_multixact/members", "pg_commit_ts")
SEGMENT_XIDS = 1 << 20
SEGMENT_BYTES = 32 * 8192
ROWS = 1500

# Where the xids begin: as initdb leaves them, or so that the history crosses into another segment.
ORIGINS = {"initdb": 0, "segment": SEGMENT_XIDS - 1800, "wraparound": (1 << 32) - 1800}


@dataclass
class World:
    seed: int
    description: str = ""
    truth: str = ""
    prepared: list[str] = field(default_factory=list)
    has_tablespace: bool = False
    has_unread_crash: bool = False  # in a file that has filled since, and its rows have no hints


class History:
    """Work whose rows are mostly never read again, so that only the logs say which count."""

    def __init__(self, chance: random.Random, cluster: Cluster, features: list[str]) -> None:
        self.chance = chance
        self.features = features
        self.serial = 0
        self.connect(cluster)

    def connect(self, cluster: Cluster) -> None:
        self.main, self.other, self.slow = (Session(cluster.home) for _ in range(3))

    def ending(self) -> str:
        return "ROLLBACK" if self.chance.random() < 0.25 else "COMMIT"

    def change(self) -> str:
        self.serial += 1
        row = self.serial % ROWS
        return self.chance.choice([
            f"INSERT INTO ledger VALUES ({self.serial});",
            f"INSERT INTO ledger VALUES ({self.serial});",
            f"DELETE FROM queue WHERE id = {row}; INSERT INTO ledger VALUES (-{self.serial});",
            f"UPDATE accounts SET n = n + {self.serial} WHERE id = {row};"])

    def plain(self) -> None:
        self.main.run("".join(f"BEGIN; {self.change()} {self.ending()};" for _ in range(6)))

    def savepoints(self) -> None:
        steps = (f"SAVEPOINT s; {self.change()} " +
                 self.chance.choice(["RELEASE s;", "ROLLBACK TO s;", ""])
                 for _ in range(self.chance.choice([1, 2, 3, 3, 3, 3, 3, 70])))
        self.main.run(f"BEGIN; {''.join(steps)} {self.ending()}")

    def multixacts(self) -> None:
        self.serial += 1
        row = f"WHERE id = {self.serial % ROWS}"
        self.other.run(f"BEGIN; SELECT FROM shared {row} FOR KEY SHARE")
        self.main.run(f"BEGIN; UPDATE shared SET n = {self.serial} {row}; {self.ending()}")
        self.other.run("COMMIT")

    def prepared(self) -> None:
        self.main.run(f"BEGIN; {self.change()} SAVEPOINT s; {self.change()} PREPARE TRANSACTION 'p'")
        self.main.run(f"{self.ending()} PREPARED 'p'")

    def work(self) -> None:
        """About a thousand xids, with at most one of each chore somewhere among them."""
        kinds = [self.plain] + [getattr(self, name) for name in
                                ("savepoints", "multixacts", "prepared") if name in self.features]
        steps = self.chance.randrange(120, 280)
        chores = {self.chance.randrange(2 * steps): sql for sql in (
            "CHECKPOINT", "SELECT count(*) FROM ledger", "VACUUM accounts", "SELECT pg_switch_wal()",
            f"BEGIN; CREATE TABLE made_{self.serial} AS SELECT 1 AS n; {self.ending()}")}
        for step in range(steps):
            self.chance.choice(kinds)()
            if step in chores:
                self.main.run(chores[step])

    def debit(self) -> None:
        """Leaves half a transfer open, and perhaps a transaction prepared."""
        self.slow.run(f"BEGIN; INSERT INTO transfers VALUES (-{self.serial})")
        if "prepared" in self.features:
            self.main.run(f"BEGIN; INSERT INTO transfers VALUES (0); SAVEPOINT s;"
                          f"INSERT INTO transfers VALUES (1); PREPARE TRANSACTION 'w{self.serial}'")

    def credit(self) -> None:
        self.slow.run(f"INSERT INTO transfers VALUES ({self.serial}); COMMIT")
        while name := self.main.run("SELECT gid FROM pg_prepared_xacts"):
            self.main.run(f"{self.ending()} PREPARED '{name}'")


def make_template(programs: Path, home: Path, first_xid: int) -> Cluster:
    """A cluster with one database and nothing but frozen rows, which is cheap to copy."""
    cluster = Cluster(programs, home)
    if home.exists():
        return cluster
    if first_xid == 0:
        make_directory(home / "space")
        cluster.tool("initdb", "--no-sync", "--auth=trust", "--username=test", "--locale=C",
                     "--wal-segsize=1", "-D", cluster.data)
        cluster.configure("fsync = off\nautovacuum = off\njit = off\nshared_buffers = 4MB\n"
                          "max_connections = 10\nmax_prepared_transactions = 8\n"
                          "min_wal_size = 2MB\nmax_wal_size = 1GB\nlog_checkpoints = off\n")
        sql = "UPDATE pg_database SET datistemplate = false;\n\n"
        sql += "DROP DATABASE template0;\n\nDROP DATABASE template1;\n\n"
    else:
        make_template(programs, home.parent / "template-0", 0).copy(home)
        for name in (f"pg_xact/{first_xid // SEGMENT_XIDS:04X}", "pg_multixact/offsets/0000",
                     "pg_multixact/members/0000"):
            (cluster.data / name).write_bytes(bytes(SEGMENT_BYTES))
            adopt(cluster.data / name).chmod(0o600)
        if first_xid >= SEGMENT_XIDS:
            (cluster.data / "pg_xact/0000").unlink()
        cluster.tool("pg_resetwal", "-x", first_xid, "-u", first_xid, "-m", "65436,65436",
                     "-O", 52100, cluster.data)
        sql = ""
    cluster.run_alone(sql + "VACUUM FREEZE;\n\nVACUUM FREEZE;\n\n").check_returncode()
    return cluster


def wal_of(cluster: Cluster) -> list[Path]:
    """Its history files, and those segments that are not just waiting to be used again."""
    def is_used(path: Path) -> bool:
        with open(path, "rb") as file:
            return struct.unpack("=8xQ", file.read(16))[0] == int(path.name[16:24], 16) << 20

    return [path for path in sorted((cluster.data / "pg_wal").glob("0*"))
            if path.suffix == ".history" or (path.suffix in ("", ".partial") and is_used(path))]


def archive(home: Path, *clusters: Cluster) -> None:
    make_directory(home)
    for cluster in clusters:
        for path in wal_of(cluster):
            shutil.copy(path, home)


def recycle_wal(cluster: Cluster) -> None:
    needed = cluster.control("REDO WAL file")[8:]
    for path in wal_of(cluster):
        if path.suffix != ".history" and path.name[8:24] < needed:
            path.unlink()


def turn_outcomes(statuses: bytes) -> bytes:
    """Swaps committed and aborted."""
    return statuses.translate(bytes((byte & 0x55) << 1 | (byte & 0xAA) >> 1 for byte in range(256)))


def pack(data: Path) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for name in (*LOGS, "PG_VERSION", "backup_label", "global/pg_control"):
            if (data / name).exists():
                tar.add(data / name, name)
    return gzip.compress(packed.getvalue(), 1)


def crc32c(data: bytes) -> bytes:
    remainder = 0xFFFFFFFF
    for byte in data:
        remainder ^= byte
        for _ in range(8):
            remainder = remainder >> 1 ^ (0x82F63B78 if remainder & 1 else 0)
    return struct.pack("=I", remainder ^ 0xFFFFFFFF)


def derive_copies(stale: Cluster, diverged: Cluster, home: Path) -> None:
    """The copies that are other forms of those two, sound or not."""
    spoiled = stale.copy(home / "corrupt")
    for path in (spoiled.data / "pg_xact").iterdir():
        path.write_bytes(turn_outcomes(path.read_bytes()))
    sound = pack(stale.data)
    (home / "stale.tar.gz").write_bytes(sound)
    (home / "corrupt.tar.gz").write_bytes(pack(spoiled.data)[:-8] + sound[-8:])
    if not (spoiled.data / "backup_manifest").exists():
        shutil.rmtree(spoiled.home)  # nothing could tell it from a sound one

    path = diverged.copy(home / "foreign").data / "global/pg_control"
    control = path.read_bytes()
    end = next(at for at in range(256, 400, 4) if crc32c(control[:at]) == control[at:at + 4])
    changed = bytes([control[0] ^ 1]) + control[1:end]
    path.write_bytes(changed + crc32c(changed) + control[end + 4:])
    (diverged.copy(home / "nameless").data / "global/pg_control").write_bytes(changed)


class Builder:
    def __init__(self, programs: Path, home: Path, seed: int) -> None:
        self.home = home
        self.chance = random.Random(seed)
        self.topology = TOPOLOGIES[seed % len(TOPOLOGIES)]
        self.features = [name for name, odds in (
            ("savepoints", 0.7), ("multixacts", 0.7), ("prepared", 0.6), ("tablespace", 0.4),
            ("commit-times", 0.2), ("earlier-crash", 0.3)) if self.chance.random() < odds]
        self.level = self.chance.choice(["replica", "logical"] + 2 * ["minimal"] * (
            self.topology in ("primary", "crashed")))
        self.origin = origin = self.chance.choice(list(ORIGINS))
        template = make_template(programs, home.parent / f"template-{ORIGINS[origin]}",
                                 ORIGINS[origin])
        self.primary = template.copy(make_directory(home) / "primary")
        self.world = World(seed, " ".join([self.topology, self.level, origin, *self.features]),
                           has_tablespace="tablespace" in self.features)

    def begin(self) -> History:
        self.primary.configure(
            f"wal_level = {self.level}\nwal_keep_size = 1GB\n"
            f"max_wal_senders = {0 if self.level == 'minimal' else 2}\n"
            f"track_commit_timestamp = {'commit-times' in self.features}\n")
        self.primary.start()
        history = History(self.chance, self.primary, self.features)
        place = ""
        if self.world.has_tablespace:
            history.main.run(f"CREATE TABLESPACE space LOCATION '{self.primary.home}/space'")
            place = "TABLESPACE space"
        history.main.run(f"CREATE TABLE ledger (n int) {place}; CREATE TABLE transfers (n int)")
        for table in ("accounts", "queue", "shared"):
            history.main.run(f"CREATE TABLE {table} (id int PRIMARY KEY, n int) WITH (fillfactor=50);"
                             f"INSERT INTO {table} SELECT generate_series(0, {ROWS}), 0")
        history.main.run("CHECKPOINT")
        return history

    def back_up(self, cluster: Cluster, history: History, name: str) -> Cluster:
        history.work()
        history.debit()
        history.work()
        if self.level != "minimal":
            return cluster.base_backup(self.home / name)
        history.main.run("CHECKPOINT")
        return cluster.copy(self.home / name)

    def run_on(self, cluster: Cluster, history: History, crash: bool = False) -> None:
        """Adds to a cluster that is running, and stops it."""
        history.connect(cluster)
        history.slow.run("BEGIN")
        history.credit()
        history.work()
        history.debit()
        history.plain()
        cluster.stop(crash)

    def follow(self, first: Cluster, second: Cluster) -> Cluster:
        """Runs the first backup as a standby, as far as the second backup's WAL goes."""
        standby = first.copy(self.home / "standby")
        last = wal_of(second)[-1].name
        for path in wal_of(self.primary):
            if path.name <= last:
                adopt(Path(shutil.copy(path, standby.data / "pg_wal")))
        (standby.data / "standby.signal").touch()
        standby.start()
        session = Session(standby.home)
        reached = f"SELECT pg_last_wal_replay_lsn() >= '0/{int(last[16:], 16) + 1:X}00000'"
        wait_until(lambda: session.run(reached) == "t", "the standby lags")
        return standby

    def make_target(self, history: History, first: Cluster, second: Cluster) -> Cluster:
        if self.topology == "restored":
            return second
        if self.topology in ("primary", "crashed"):
            return self.primary
        standby = self.follow(first, second)
        if self.topology == "standby":
            standby.stop(crash=self.chance.random() < 0.3)
            return standby
        Session(standby.home).run("SELECT pg_promote(false)")
        session = Session(standby.home)
        wait_until(lambda: session.run("SELECT pg_is_in_recovery()") == "f", "no promotion")
        self.run_on(standby, history, crash=self.chance.random() < 0.3)
        return standby

    def run_clone(self, cloned: Cluster, history: History) -> None:
        """Nothing marks it, its backup or its archive as another history."""
        cloned.start()
        history.connect(cloned)
        history.slow.run("BEGIN")
        history.credit()
        self.back_up(cloned, history, "cloned-backup")
        cloned.stop()
        archive(self.home / "wal-cloned", cloned)

    def build(self) -> World:
        home, history = self.home, self.begin()
        if "earlier-crash" in self.features:
            history.work()
            history.slow.run("BEGIN;" + "INSERT INTO transfers VALUES (2); SAVEPOINT s;" * 5)
            history.plain()
            self.primary.stop(crash=True)
            self.primary.start()
            history.connect(self.primary)
            if self.chance.random() < 0.5:
                history.main.run("SELECT count(*) FROM transfers")
            else:
                self.world.has_unread_crash = self.origin != "initdb"
        first = self.back_up(self.primary, history, "stale")
        cloned = self.primary.copy(home / "cloned")
        history.credit()
        second = self.back_up(self.primary, history, "second")
        history.credit()
        self.run_on(self.primary, history, crash=self.topology == "crashed")

        target = self.make_target(history, first, second).copy(home / "target")
        is_primary = self.topology in ("primary", "crashed")
        ahead = (target if is_primary else self.primary).copy(home / "ahead")
        diverged = first.copy(home / "diverged")
        for cluster in (ahead, diverged) if is_primary else (diverged,):
            cluster.start()
            self.run_on(cluster, history)
        self.run_clone(cloned, history)

        archive(home / "wal-whole", *([] if is_primary else [self.primary]), target)
        archive(home / "wal-ahead", ahead, *([] if is_primary else [target]))
        archive(home / "wal-diverged", diverged)
        derive_copies(first, diverged, home)
        recycle_wal(target)
        target.copy(home / "sound")
        self.learn_truth(target)
        for name in ("primary", "second", "standby", "twin"):
            shutil.rmtree(home / name, ignore_errors=True)
        return self.world

    def learn_truth(self, target: Cluster) -> None:
        listed = target.copy(self.home / "twin").run_alone("SELECT gid FROM pg_prepared_xacts;\n\n")
        self.world.prepared = [part.split('"')[0] for part in listed.stdout.split('gid = "')[1:]]
        self.world.truth = target.copy(self.home / "twin").rows(self.world.prepared)
        if self.world.truth.startswith("fails"):
            raise RuntimeError(f"the undamaged twin {self.world.truth}")


def make_world(programs: Path, home: Path, seed: int) -> World:
    """Takes the one in `home`, if an earlier run has left it."""
    record = home / "world.json"
    if not record.exists():
        shutil.rmtree(home, ignore_errors=True)
        record.write_text(json.dumps(asdict(Builder(programs, home, seed).build())))
    return World(**json.loads(record.read_text()))
