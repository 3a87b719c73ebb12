"""A cluster of real processes on loopback, and the ways in which it can fail."""

import http.client
import itertools
import re
import shutil
import signal

from harness import HOST
from operations_support import eventually
from peers_support import PeerNode, Relay, toml_keys

SECRET = "the secret that these members share"
PATIENCE_S = 30


class Member(PeerNode):
    """`start` runs it with the config that `Cluster.configure` last wrote."""

    def __init__(self, folder, name, *flags):
        super().__init__(folder, name, *flags)
        self.cluster_port = self.reserve_port()
        self.address = f"{HOST}:{self.cluster_port}"
        self.is_paused = False

    def __repr__(self):
        return self.name

    def is_running(self):
        return bool(self.process) and self.alive() and not self.is_paused

    def kill(self):
        super().kill()
        self.is_paused = False

    def stop(self):
        """SIGTERM, and it must leave in good order."""
        self.process.terminate()
        assert self.process.wait(PATIENCE_S) == 0, self.logged()[-2000:]

    def pause(self):
        self.is_paused = True
        self.process.send_signal(signal.SIGSTOP)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)
        self.is_paused = False

    def wipe(self):
        """Kills it and removes its data, as when a disk is replaced."""
        self.kill()
        shutil.rmtree(self.data)

    def logged(self):
        """The log of all its runs."""
        return self.log.read_text() if self.log.exists() else ""

    def last_term_led(self):
        terms = re.findall(r"leading the cluster, in term (\d+)", self.logged())
        return int(terms[-1]) if terms else -1

    def is_ready(self):
        try:
            return self.is_running() and self.api.fetch("GET", "/readyz").status == 200
        except (OSError, http.client.HTTPException):
            return False


class Cluster:
    """`cluster["a"]` is a member, and iterating gives them all.

    `config` is TOML for every member, and `keys` go into each [cluster] section.
    With `relays`, each member dials each other through a relay, which partitions need.
    """

    def __init__(self, folder, names="abc", relays=False, config="", flags=(), **keys):
        self.folder, self.config, self.flags, self.keys = folder, config, flags, keys
        self.members, self.relays, self._broken = {}, {}, set()
        for name in names:
            self.new_member(name)
        if relays:
            pairs = itertools.permutations(self, 2)
            self.relays = {(a, b): Relay(b.cluster_port) for a, b in pairs}
        for member in self:
            self.configure(member)

    def __getitem__(self, name):
        return self.members[name]

    def __iter__(self):
        return iter(self.members.values())

    def others(self, *members):
        return [it for it in self if it not in members]

    def new_member(self, name):
        """One that has its ports, and is in the configs that are written from now on."""
        self.members[name] = Member(self.folder / name, name, *self.flags)
        return self[name]

    def configure(self, member, config=None, **keys):
        """Writes a member's config. These `keys` win, and None leaves one out."""

        def address(other):
            relay = self.relays.get((member, other))
            return f"{HOST}:{relay.port}" if relay else other.address

        members = {it.name: address(it) for it in self}
        usual = {"name": member.name, "secret": SECRET, "members": members}
        section = "[cluster]\n" + toml_keys(**usual | self.keys | keys)
        rest = self.config if config is None else config
        member.config.write_text(f"{rest}\n{section}")
        return member

    def start(self):
        """Starts each member that is down, and waits until all are ready."""
        for member in self:
            if not (member.process and member.alive()):
                member.start()
        self.wait_until_ready()
        return self

    def wait(self, look, what, seconds=PATIENCE_S):
        """As `eventually`, and a failure shows the end of each log."""
        try:
            return eventually(look, what, seconds)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.logs()}") from None

    def wait_until_ready(self, *members):
        """These members, or else all that run."""
        wanted = members or [it for it in self if it.is_running()]
        self.wait(lambda: all(it.is_ready() for it in wanted), f"{wanted} to be ready")

    def leader(self, among=None):
        """Waits until the member that led last is ready, and is one of `among`."""

        def look():
            last = max(self, key=Member.last_term_led)
            is_wanted = last.last_term_led() >= 0 and last in (among or self)
            # Asking again rules out one that has become ready as a follower.
            is_serving = is_wanted and last.is_ready()
            return is_serving and last is max(self, key=Member.last_term_led) and last

        return self.wait(look, f"a leader among {list(among or self)}")

    def followers(self):
        return self.others(self.leader())

    def block_dials(self, source, target):
        """Connections from `source` to `target` go silent. The reverse ones work."""
        self._black_hole((source, target))

    def block_bytes(self, source, target):
        """Nothing that `source` sends reaches `target`, whichever of them dialled."""
        self._black_hole((source, target), Relay.OUT)
        self._black_hole((target, source), Relay.BACK)

    def partition(self, *members):
        """Silence both ways between these members and the rest, until `heal`."""
        for inside, outside in itertools.product(members, self.others(*members)):
            self.block_dials(inside, outside)
            self.block_dials(outside, inside)

    def heal(self):
        while self._broken:
            self.relays[self._broken.pop()].cut()

    def logs(self, size=2500):
        return "\n".join(f"--- {it}\n{it.logged()[-size:]}" for it in self)

    def close(self):
        for member in self:
            member.kill()
            for holder in member.reservations:
                holder.close()
        for relay in self.relays.values():
            relay.close()

    def _black_hole(self, pair, *ways):
        assert self.relays, "a partition needs a cluster with relays=True"
        self.relays[pair].black_hole(*ways)
        self._broken.add(pair)
