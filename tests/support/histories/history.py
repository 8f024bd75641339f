"""A project that lives through random steps, each of which must leave what a clean build would."""

import shutil
from contextlib import ExitStack
from copy import deepcopy
from itertools import count

import pytest
from pydantic import ValidationError

import geo_assets
from geo_assets import GeoAssetsError
from geo_assets.project import LayerSettings
from tests.support.site import LAYER, Site


class History:
    """The steps that both kinds of layer share. `kind` makes and delivers the source's data."""

    def __init__(self, server, folder, kind, random):
        self.server, self.folder, self.kind, self.random = server, folder, kind, random
        self.cleanup, self.numbers, self.log = ExitStack(), count(), []
        self.cleanup.callback(shutil.rmtree, folder)
        self.site = self._new_site(self._database())
        self.site.target = folder / "www"  # Outside the project, so no backup holds it.
        self.data, self.choices, self.past, self.backups, self.clean = {}, {}, [], [], {}

    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        self.cleanup.close()
        if error:
            error.add_note("The history was:\n" + "\n".join(self.log))

    def start(self, data=None, **choices):
        """Build for the first time, with the first value of each group that is not given."""
        usual = {group: values[0] for group, values in self.kind.groups.items()}
        self.change_to(data or self.kind.first_data(self.random), usual | choices)

    def random_choices(self, how_many):
        groups = self.random.sample(sorted(self.kind.groups), how_many)
        return {group: self.random.choice(self.kind.groups[group]) for group in groups}

    def take_random_step(self):
        steps = [self.deliver] * 5 + [self.change_settings] * 5 + [self.go_back, self.restore] * 2
        steps += [self.copy, self.move, self.recover, self.lose_store, self.roll_back, self.collect]
        if self.random.random() < 0.4 or not self.backups:
            self.back_up()
        step = self.random.choice(steps)
        self.log.append(step.__name__)
        step()

    def deliver(self):
        self.change_to(self.kind.next_data(self.random, self.data), self.choices)

    def change_settings(self):
        self.change_to(self.data, self.choices | self.random_choices(2))

    def go_back(self):
        self.change_to(*self.random.choice(self.past))

    def back_up(self):
        self.log.append("back_up")
        self.backups.append((self._copy_of_site(), self.data, self.choices))

    def restore(self):
        """Put a backup in the project's place. Half the time a delivery comes before the build."""
        backup, self.data, self.choices = self.backups.pop(self.random.randrange(len(self.backups)))
        shutil.rmtree(self.site.folder)
        backup.folder.rename(self.site.folder)
        self.site.url = backup.url
        data = self.random.choice([self.data, self.kind.next_data(self.random, self.data)])
        self.change_to(data, self.choices)

    def copy(self):
        """Go on in a copy, which has a target of its own."""
        self.site = self._copy_of_site()
        self.site.target = self.folder / f"www-{next(self.numbers)}"
        self.backups.clear()
        self.change_to(self.data, self.choices)

    def move(self):
        site = self.site
        site.folder = site.folder.rename(self.folder / f"moved-{next(self.numbers)}")
        site.scenes = site.folder / "scenes"
        self.backups.clear()
        self.change_to(self.data, self.choices)

    def recover(self):
        self.site.url = self._database()
        self.site.configure()
        geo_assets.recover(self.site.project)
        self.change_to(self.data, self.choices)

    def lose_store(self):
        shutil.rmtree(self.site.store.root)
        self.site.build(allow_withdrawal=True)
        self.change_to(self.data, self.choices)

    def roll_back(self):
        """Deliver under a hold, and then resume."""
        if "period" in _settings(self.choices):  # A hold is on one period, and new ones appear.
            return self.deliver()
        kept = [r.release for r in geo_assets.history(self.site.project, LAYER).releases if r.kept]
        geo_assets.rollback(self.site.project, LAYER, to=self.random.choice(kept))
        held = self.site.published()
        self.change_to(self.kind.next_data(self.random, self.data), self.choices, held=True)
        assert self.site.published() == held
        geo_assets.rollback(self.site.project, LAYER, resume=True)
        assert self.site.published() == self._clean_build(self.data, self.choices)
        return None

    def collect(self):
        geo_assets.gc(self.site.project, keep=1)
        self.go_back()

    def change_to(self, data, choices, held=False):
        """Deliver and build. What a clean build refuses must be refused, and is then undone."""
        site, choices = self.site, _valid(choices, self.kind)
        self.log.append(f"  {_settings(choices)}\n  {data}")
        self._set_up(site, data, choices)
        if (expected := self._clean_build(data, choices)) is None:
            before = site.published()
            with pytest.raises(GeoAssetsError):
                site.build(allow_withdrawal=True)
            assert site.published() == before
            return self.change_to(self.data, self.choices, held) if self.data else self.start()

        foreseen = site.plan().to_build
        rebuilt = site.rebuild(allow_withdrawal=True)
        assert len(rebuilt) == foreseen
        if choices == self.choices:
            reach = self.kind.reach(self.data, data, _settings(choices))
            assert reach is None or rebuilt <= reach
        assert held or site.published() == expected
        assert site.status().behind is None
        self.data, self.choices = data, choices
        return self.past.append((data, choices))

    def _clean_build(self, data, choices):
        """What a new project publishes, or None if it refuses the source."""
        if (state := repr((sorted(data.items()), choices))) not in self.clean:
            with self.server.database() as url:
                clean = self._new_site(url)
                self._set_up(clean, data, choices)
                try:
                    clean.build()
                    self.clean[state] = clean.published()
                except GeoAssetsError as error:
                    self.log.append(f"  refused: {error}")
                    self.clean[state] = None
                shutil.rmtree(clean.folder)
        return self.clean[state]

    def _set_up(self, site, data, choices):
        settings = self.kind.deliver(site, data, deepcopy(_settings(choices)), self.cleanup)
        site.settings = {**settings, "publish": [str(site.target)]}
        site.configure()

    def _database(self):
        return self.cleanup.enter_context(self.server.database())

    def _new_site(self, url):
        return Site(self.folder / f"site-{next(self.numbers)}", url)

    def _copy_of_site(self):
        copy = self._new_site(self.cleanup.enter_context(self.server.backup(self.site.url)))
        shutil.copytree(self.site.folder, copy.folder, dirs_exist_ok=True)
        return copy


def write_changed(folder, files):
    """Make the folder hold the files, a dict of bytes by name, touching only those that differ."""
    for path in folder.iterdir():
        if path.name not in files:
            path.unlink()
    for name, data in files.items():
        if not (path := folder / name).exists() or path.read_bytes() != data:
            path.write_bytes(data)


def _settings(choices):
    return {key: value for choice in choices.values() for key, value in choice.items()}


def _valid(choices, kind):
    """Terrain has no lossy format and classes have no median, so those get the usual values."""
    for group in (g for g in ("feather", "format", "composite", "balance") if "style" in choices):
        try:
            LayerSettings(**_settings(choices))
        except ValidationError:
            choices = choices | {group: kind.groups[group][0]}
    return choices
