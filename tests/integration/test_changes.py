import pytest

from tests.support.scenes import BLUE, RED, flat


def differing(before, after):
    changed = [name for name in after if after[name] != before.get(name)]
    return sorted(changed), sorted(before.keys() - after.keys())


def listed(site, *options):
    answer = site.ask_json("changes", "map", *options)
    return tuple(sorted(f"{tile}.png" for tile in answer[key]) for key in ("changed", "removed"))


@pytest.mark.long
def test_changes_are_the_files_that_differ_between_any_two_releases(site):
    releases = [{}]
    for pixels, left in [(flat(RED), 800), (flat(BLUE), 300), (flat(RED), 800)]:
        site.deliver("a.tif", flat(RED, 600), 20, 20)
        site.deliver("b.tif", pixels, left, 20)
        site.configure(version=str(len(releases)))  # Every tile is rendered again.
        site.build()
        releases.append(site.files())
    assert all(differing(releases[1], releases[2]))
    for since in range(4):
        assert listed(site, "--since", since) == differing(releases[since], releases[3])
    assert listed(site, "--since", 1) == ([], [])
    assert site.ask("changes", "map", "--since", 1) == ""

    site.ask("rollback", "map", "--to", 2)
    changed, removed = differing(releases[3], releases[2])
    assert listed(site, "--since", 3) == (changed, removed)
    lines = site.ask("changes", "map", "--since", 3).split()
    assert sorted(f"{line}.png" for line in lines) == sorted(changed + removed)
    assert "9" in site.ask("changes", "map", "--since", 9, status=1)


def test_a_purge_after_a_change_of_format_names_the_old_files_and_the_new(built):
    before = built.files()
    built.configure(format="jpeg")
    built.build()
    urls = built.ask("changes", "map", "--since", 1, "--urls", "https://cdn.example.org/a/").split()
    assert sorted(urls) == sorted(f"https://cdn.example.org/a/{n}" for n in before | built.files())
