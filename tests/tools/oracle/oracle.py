"""
Holds slru-dump and slru-repair to their one rule, with a real server as the judge.

A round damages a copy of a world's cluster (see world.py), gives its owner some sources, and lets
them follow the tools' advice. It ends in one of these:

    exact    the last exit status was 0, and every table equals the undamaged twin's
    vouched  the same, with no damage, but only after the owner had said so: the rows of an old
             crash were never read, its WAL is gone, and its file of statuses is full
    refused  it was not 0, and no loud error has become a silent loss
    WRONG    it was 0 over other rows or a server that fails, a refusal hid the damage, or a tool
             crashed or hung
    BALKED   it was not 0, although there was no damage, or all the WAL to mend it
"""

import argparse
import collections
import gzip
import os
import random
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from server import PATIENCE_S, Cluster, adopt, limit_processor_time, make_directory
from world import LOGS, World, make_world

SECTOR_BYTES = 512
PAGE_BYTES = 8192

GOOD_COPIES = ("sound/data", "stale/data", "stale.tar.gz")
OTHER_COPIES = ("ahead/data", "diverged/data", "foreign/data", "nameless/data", "corrupt/data",
                "corrupt.tar.gz", "cloned/data", "cloned-backup/data")
WHOLE_ARCHIVES = ("whole", "ahead", "compressed")
OTHER_ARCHIVES = ("gap", "recent", "corrupt", "diverged", "cloned")
DIRECTORIES = (*LOGS, "pg_subtrans", "pg_twophase", "pg_replslot", "pg_logical/snapshots",
               "pg_logical/mappings", "pg_notify", "pg_serial", "pg_tblspc")

RESTORE = "slru-repair restore DATA [--wal ARCHIVE] [--from COPY]"
MERGE = "slru-repair merge DATA --from COPY"


class Damage:
    """Each kind is a method that says what it did. Those in MENDED yield to all the WAL."""

    MENDED = ("none", "lose", "lose", "lose_all", "cut", "zero", "zero", "outdate", "scribble")
    OTHERS = ("lose_directory", "lose_wal", "unmount", "run_on_loss", "vacuum_on_loss",
              "outdate_control", "reset_wal")

    def __init__(self, chance: random.Random, cluster: Cluster, home: Path) -> None:
        self.chance = chance
        self.cluster = cluster
        self.data = cluster.data
        self.old = home / "stale/data"
        self.log = chance.choice(["pg_xact"] * 4 + list(LOGS[1:3]))
        self.file = chance.choice(sorted((self.data / self.log).iterdir()))
        self.name = str(self.file.relative_to(self.data))

    def overwrite(self, unit: int, filler: bytes) -> str:
        contents = bytearray(self.file.read_bytes())
        used = [at for at in range(0, len(contents), unit) if any(contents[at:at + unit])]
        at = self.chance.choice(used or [0])
        length = min(unit, len(contents) - at)
        contents[at:at + length] = (filler * unit)[:length]
        self.file.write_bytes(contents)
        return f"{self.name}, {length} bytes at {at}"

    def perhaps_date(self, old: os.stat_result) -> str:
        """As a failing disk or cp -p does, so that a server might have run since."""
        if self.chance.random() < 0.5:
            return ""
        os.utime(self.file, ns=(old.st_atime_ns, old.st_mtime_ns))
        return ", with its old time"

    def none(self) -> str:
        return ""

    def lose(self) -> str:
        self.file.unlink()
        return self.name

    def lose_all(self) -> str:
        logs = self.chance.choice([LOGS[:1], LOGS[1:3], LOGS[:3]])
        for log in logs:
            for path in (self.data / log).iterdir():
                path.unlink()
        return " ".join(logs)

    def cut(self) -> str:
        contents = self.file.read_bytes()
        length = self.chance.choice([0, len(contents) - PAGE_BYTES, len(contents) - 100])
        self.file.write_bytes(contents[:length])
        return f"{self.name} to {length} bytes"

    def zero(self) -> str:
        before = self.file.stat()
        done = self.overwrite(self.chance.choice([SECTOR_BYTES, 4096, 32 * PAGE_BYTES]), b"\0")
        return done + self.perhaps_date(before)

    def scribble(self) -> str:
        return self.overwrite(4096, b"some other file's text\n")

    def outdate(self) -> str:
        if not (self.old / self.name).exists():
            return self.lose()
        self.file.write_bytes((self.old / self.name).read_bytes())
        return self.name + self.perhaps_date((self.old / self.name).stat())

    def lose_directory(self) -> str:
        name = self.chance.choice(DIRECTORIES)
        if name == "pg_twophase" and any((self.data / name).iterdir()):
            name = "pg_notify"  # without its file, a prepared transaction is like a crashed one
        shutil.rmtree(self.data / name)
        return name

    def lose_wal(self) -> str:
        if not (self.data / "backup_label").exists():  # a backup may leave its WAL to the archive
            for path in (self.data / "pg_wal").glob("0" + "?" * 23):
                path.unlink()
        return "and " + self.lose() if self.chance.random() < 0.5 else ""

    def unmount(self) -> str:
        for path in (self.cluster.home / "space").iterdir():
            shutil.rmtree(path)
        return "and " + self.lose()

    def run_on_loss(self) -> str:
        lost = self.lose()
        done = self.cluster.run_alone("SELECT count(*) FROM ledger;\n\n")
        return lost + (", and a query has run" if done.returncode == 0 else ", and a start failed")

    def vacuum_on_loss(self) -> str:
        self.file = self.chance.choice(sorted((self.data / "pg_xact").iterdir()))
        self.name = str(self.file.relative_to(self.data))
        lost = self.overwrite(SECTOR_BYTES, b"\0")
        table = self.chance.choice(["ledger", "queue", "ledger, accounts, queue, shared"])
        done = self.cluster.run_alone(f"VACUUM {table};\n\n")
        return lost + (f", and VACUUM {table}" if done.returncode == 0 else ", and a start failed")

    def reset_wal(self) -> str:
        self.cluster.tool("pg_resetwal", "-f", self.data)
        return "and " + self.lose() if self.chance.random() < 0.3 else ""

    def outdate_control(self) -> str:
        (self.data / "global/pg_control").write_bytes((self.old / "global/pg_control").read_bytes())
        return ""


class Round:
    def __init__(self, options: argparse.Namespace, world: World, home: Path, number: int) -> None:
        self.options = options
        self.world = world
        self.home = home
        self.seed = f"{world.seed}:{number}"
        self.chance = random.Random(self.seed)
        self.story: list[str] = []
        self.output = ""
        self.has_vouched = False
        self.has_accepted_loss = False  # by a guess, or by force over rows that were named as dead

        chance = self.chance
        self.kind = chance.choice(Damage.MENDED * 2 + Damage.OTHERS)
        self.cluster = self.damaged("round")
        self.copy = chance.choice((None,) * 3 + GOOD_COPIES + OTHER_COPIES)
        if self.copy is not None and not (home / self.copy).exists():
            self.copy = "corrupt.tar.gz"
        self.archive = chance.choice((None,) * 3 + WHOLE_ARCHIVES * 2 + OTHER_ARCHIVES)
        self.must_succeed = self.kind == "none" or (
            self.kind in Damage.MENDED and self.archive in WHOLE_ARCHIVES)
        self.archive_path = self.lay_out_archive()
        self.story.append(f"sources: copy {self.copy}, WAL {self.archive}")

    def damaged(self, name: str) -> Cluster:
        cluster = Cluster(self.options.postgres, self.home / "target").copy(self.home / name)
        damage = Damage(random.Random("damage " + self.seed), cluster, self.home)
        self.story.append(f"damage: {self.kind} {getattr(damage, self.kind)()}")
        return cluster

    def lay_out_archive(self) -> Path:
        path = self.home / f"wal-{self.archive}"
        if self.archive is None or path.exists():
            return path
        files = sorted((self.home / "wal-whole").iterdir())
        is_lasting = self.archive == "compressed"
        path = make_directory(path if is_lasting else self.cluster.home / "archive")
        victim = self.chance.randrange(len(files)) if not is_lasting else -1
        for index, file in enumerate(files):
            if is_lasting:
                (path / f"{file.name}.gz").write_bytes(gzip.compress(file.read_bytes(), 1))
            elif index > victim or (index < victim and self.archive != "recent"):
                (path / file.name).hardlink_to(file)
            elif self.archive == "corrupt":
                contents = bytearray(file.read_bytes())
                contents[self.chance.randrange(len(contents.rstrip(b"\0")))] ^= 4
                (path / file.name).write_bytes(contents)
        return path

    # ---- What the owner does

    def run(self, advice: str, *extra: str) -> int:
        """Runs a line of advice, without the options for which there is no source."""
        values = {"DATA": self.cluster.data, "PATH": self.cluster.data,
                  "ARCHIVE": self.archive and self.archive_path,
                  "COPY": self.copy and self.home / self.copy}
        words: list[str] = []
        for word in re.sub(r"[][]|\.\.\.|--apply", "", advice).split() + list(extra):
            if values.get(word, word) is None:
                words.pop()
            else:
                words.append(str(values.get(word, word)))
        done = subprocess.run([self.options.tools / words[0], *words[1:]], text=True,
                              errors="replace", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, timeout=PATIENCE_S,
                              preexec_fn=limit_processor_time,
                              env={**os.environ, "PATH": str(self.options.postgres)})
        self.output = done.stdout
        self.story.append(f"$ {' '.join(words)}: exit {done.returncode}")
        self.story += ["    " + line for line in done.stdout.splitlines() if line]
        if done.returncode not in (0, 1, 2) or "Sanitizer" in done.stdout:
            raise ChildProcessError
        return done.returncode

    def verify(self) -> int:
        return self.run("slru-dump verify DATA")

    def advised_repair(self) -> str:
        """One of the repairs that the last output names, and that is no guess."""
        lines = re.findall(r"slru-repair (?:restore|merge) (?:DATA|PATH)"
                           r"(?: \[?--(?:wal ARCHIVE|from COPY)\]?(?:\.\.\.)?)*", self.output)
        usable = [line for line in lines + [RESTORE, MERGE] if self.copy or "merge" not in line]
        return self.chance.choice(usable)

    def make_named_directories(self) -> bool:
        missing = [name for name in DIRECTORIES
                   if name in self.output and not (self.cluster.data / name).exists()]
        for name in missing:
            self.story.append(f"$ mkdir {name}")
            make_directory(self.cluster.data / name)
        return bool(missing)

    def repair(self) -> int:
        """Tries the advice, then without the sources that were objected to, then with force."""
        status = self.run(self.advised_repair(), "--apply")
        if status != 0 and self.copy in OTHER_COPIES:
            self.copy = None
            status = self.run(RESTORE, "--apply")
        if status != 0 and (self.must_succeed or self.chance.random() < 0.5):
            status = self.run(RESTORE, "--apply")
        if status != 0 and "--force" in self.output and self.archive not in ("diverged", "cloned"):
            status = self.run(RESTORE, "--force", "--apply")
            self.has_accepted_loss = "marked dead" in self.output or "vacuumed" in self.output
        return status

    def vouch(self) -> int:
        """For the one doubt that verify may have of a sound cluster."""
        if "1 finding," not in self.output or "slru-repair fill DATA aborted" not in self.output:
            return 1
        self.has_vouched = True
        if self.archive in WHOLE_ARCHIVES:
            return self.run("slru-repair restore DATA --wal ARCHIVE", "--apply") or self.verify()
        if self.run("slru-repair fill DATA aborted", "--apply") != 0 or self.verify() == 0:
            return 1
        (self.cluster.data / "pg_xact/slru-repair.guesses").unlink()
        return self.verify()

    def follow_advice(self) -> int:
        status = self.verify()
        if self.kind == "none" and status != 0:
            return self.vouch() if self.world.has_unread_crash else status
        if self.make_named_directories():
            status = self.verify()
        if status == 0 and self.chance.random() < 0.6:
            return status
        self.must_succeed &= self.kind != "none" or self.archive not in OTHER_ARCHIVES
        status = self.repair()
        if self.has_accepted_loss and "vacuumed" in self.output:
            return status  # they have been told, and nothing is left for a later run to see
        if status != 0 and not self.must_succeed and self.chance.random() < 0.3:
            # A guess may exit with 0, but no later run may take it for knowledge.
            self.run(RESTORE, "--fill", self.chance.choice(["aborted", "committed", "in-progress"]),
                     "--apply")
            self.has_accepted_loss = True
            return self.verify()
        return self.verify() if self.chance.random() < 0.5 else status

    # ---- The verdict

    def logs_of(self, cluster: Cluster) -> dict[str, bytes]:
        return {f"{log}/{path.name}": path.read_bytes()
                for log in LOGS for path in (cluster.data / log).glob("[0-9A-F]*")}

    def ask(self, cluster: Cluster, when: str) -> str:
        rows = cluster.rows(self.world.prepared)
        differences = set(rows.split()) ^ set(self.world.truth.split())
        self.story.append(f"{when}: " + (rows if rows.startswith("fails") else
                                         "differs in " + " ".join(sorted(differences))
                                         if differences else "the twin's rows"))
        return rows

    def play(self) -> str:
        before = self.logs_of(self.cluster)
        try:
            status = self.follow_advice()
        except ChildProcessError:
            return "WRONG"
        if status == 0:
            if self.ask(self.cluster, "server") != self.world.truth:
                return "WRONG"
            return "vouched" if self.has_vouched else "exact"
        if self.must_succeed:
            self.ask(self.cluster, "server")
            return "BALKED"
        if not self.has_accepted_loss and self.logs_of(self.cluster) != before:
            rows = self.ask(self.cluster, "server")
            if (rows != self.world.truth and not rows.startswith("fails") and
                    self.ask(self.damaged("untouched"), "unrepaired").startswith("fails")):
                return "WRONG"
        return "refused"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tools", type=Path, help="the directory of slru-dump and slru-repair")
    parser.add_argument("postgres", type=Path, help="the directory of PostgreSQL's programs")
    parser.add_argument("scratch", type=Path, help="a directory that the server's user can reach")
    parser.add_argument("--seed", type=int, default=0, help="of the first world")
    parser.add_argument("--worlds", type=int, default=5, help="any five have every topology")
    parser.add_argument("--rounds", type=int, default=10, help="in each world")
    parser.add_argument("--only", metavar="WORLD:ROUND", help="play this one, and tell its story")
    parser.add_argument("--keep", action="store_true", help="leave the worlds for the next run")
    options = parser.parse_args()
    options.tools = options.tools.resolve()
    options.scratch = options.scratch.resolve()
    return options


def play_all(options: argparse.Namespace) -> collections.Counter[str]:
    seeds = range(options.seed, options.seed + options.worlds)
    numbers = range(options.rounds)
    if options.only:
        seeds, numbers = (range(int(part), int(part) + 1) for part in options.only.split(":"))
    tally: collections.Counter[str] = collections.Counter()
    for seed in seeds:
        home = options.scratch / f"world-{seed}"
        world = make_world(options.postgres, home, seed)
        for number in numbers:
            played = Round(options, world, home, number)
            outcome = played.play()
            tally[outcome] += 1
            print(f"{outcome} {played.seed} ({world.description}) {'; '.join(played.story[:2])}")
            if outcome.isupper() or options.only:
                print("\n".join("    " + line for line in played.story[2:]).replace(f"{home}/", ""))
            sys.stdout.flush()
        if not options.keep:
            shutil.rmtree(home)
    return tally


def main() -> int:
    options = parse_options()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    options.scratch.mkdir(mode=0o700, exist_ok=True)
    adopt(options.scratch)
    try:
        tally = play_all(options)
    finally:
        for cluster in list(Cluster.running):
            cluster.stop(crash=True)
    outcomes = ("exact", "vouched", "refused", "WRONG", "BALKED")
    print(", ".join(f"{tally[name]} {name.lower()}" for name in outcomes))
    return int(tally["WRONG"] + tally["BALKED"] > 0)


if __name__ == "__main__":
    sys.exit(main())
