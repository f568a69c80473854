import pytest
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from runs.ecosystems.python import markers, ranges, versions

numbers = st.lists(st.integers(0, 12), min_size=1, max_size=4).map(lambda parts: ".".join(map(str, parts)))
clauses = st.one_of(
    st.builds(
        "{}{}{}".format, st.sampled_from(["<", "<=", ">", ">=", "=="]), st.sampled_from(["", " "]), numbers
    ),
    numbers.map("~={}.0".format),
    numbers.map("=={}.*".format),
)


@pytest.mark.parametrize(
    ("old", "new", "kind"),
    [
        ("1.2.3", "1.2.4", "patch"),
        ("1.2", "1.2.0.1", "patch"),
        ("1.2", "1.2.post1", "patch"),
        ("2.0rc1", "2.0", "patch"),
        ("2.9.0", "2.10", "minor"),
        ("1", "1.1", "minor"),
        ("1.9", "2", "major"),
        ("0.4.2", "0.4.3", "patch"),
        ("0.4.2", "0.5", "major"),
        ("0.0.3", "0.0.4", "major"),
        ("2024.1", "1!2024.1", "major"),
    ],
)
def test_kind(old, new, kind):
    assert versions.kind(old, new) == kind


@pytest.mark.parametrize(
    ("spec", "inside", "outside"),
    [
        ("^1.2", "1.9", "2.0"),
        ("^0.4.2", "0.4.9", "0.5"),
        ("^0.0.3", "0.0.3", "0.0.4"),
        ("^0", "0.9", "1"),
        ("~1.2.3", "1.2.9", "1.3"),
        ("~1", "1.9", "2"),
        ("1.2.*", "1.2.5", "1.3"),
        ("1.2", "1.2.0", "1.2.1"),
        (">=1 <2", "1.5", "2"),
        ("^1 || ^3", "3.1", "2.1"),
        (">=3.6.*", "3.7", "3.5"),
    ],
)
def test_ranges_beyond_the_standard(spec, inside, outside):
    assert versions.admits(spec, inside)
    assert not versions.admits(spec, outside)


@pytest.mark.parametrize(
    ("spec", "target", "application", "library"),
    [
        (">=1.2", "2.1.3", ">=1.2", ">=1.2"),
        ("== 1.2.0", "2.1.3", "== 2.1.3", "== 2.1.3"),
        ("1.2.0", "2.1.3", "2.1.3", "2.1.3"),
        (">=1.2, <2.0", "2.1.3", ">=1.2, <3.0", ">=1.2, <3.0"),
        ("<1.5,>=1", "1.7.2", "<1.8,>=1", "<1.8,>=1"),
        ("<=1.5,!=1.3", "2.1.3", "<=2.1.3,!=1.3", "<=2.1.3,!=1.3"),
        ("~=1.4", "2.1.3", "~=2.1", ">=1.4,<3"),
        ("~=1.4.0", "2.1", "~=2.1.0", ">=1.4.0,<2.2"),
        ("==1.4.*", "2.1.3", "==2.1.*", ">=1.4,<2.2"),
        ("^0.4", "0.5.1", "^0.5", ">=0.4,<0.6"),
        ("^1 || ^2", "3.1", "^1 || ^2 || ^3", "^1 || ^2 || ^3"),
        ("^1.0", "2.0rc1", "^2.0rc1", ">=1.0,<3"),
    ],
)
def test_a_range_moves_in_its_own_style(spec, target, application, library):
    assert ranges.moved(spec, target) == application
    assert ranges.moved(spec, target, keep_floor=True) == library


@given(st.lists(clauses, min_size=1, max_size=3).map(",".join), numbers, st.booleans())
def test_pip_finds_the_target_in_a_moved_range(spec, target, keep_floor):
    moved = ranges.moved(spec, target, keep_floor=keep_floor)
    assert target in SpecifierSet(moved)
    assert moved == spec or target not in SpecifierSet(spec)


@pytest.mark.parametrize(
    ("spec", "lowest"),
    [
        (">= 3.9, <3.13", "3.9.0"),
        ("^3.10", "3.10.0"),
        ("==3.11.*", "3.11.0"),
        ("==3.11", "3.11"),
        ("<4", None),
        (">=3", None),
        ("==3", None),
    ],
)
def test_lowest_runtime(spec, lowest):
    assert versions.lowest_runtime(spec) == lowest


@pytest.mark.parametrize(
    ("needs", "runtime", "works"),
    [
        (">=3.9.2", "3.9.0", False),
        (">=3.9.2", "3.9", True),
        ("!=3.9.0,!=3.9.1,>=3.7", "3.9.0", True),
        (">=2.7,!=3.4.*", "3.4.0", False),
        (">=3.8,<3.11", "3.11", False),
        ("any modern one", "3.9", True),
    ],
)
def test_supports(needs, runtime, works):
    assert versions.supports(needs, runtime) == works


@pytest.mark.parametrize(
    ("marker", "floor", "runtime"),
    [
        ("python_version >= '3.10'", "3.8.0", "3.10"),
        ("python_version >= '3.8'", "3.10.0", "3.10.0"),
        ("python_version < '3.10'", "3.8.0", "3.8.0"),
        ("python_version < '3.10'", None, "3.9"),
        ("python_version < '3.8'", "3.10.0", "3.7"),
        ("python_full_version >= '3.12' and sys_platform == 'win32'", "3.9.0", "3.12"),
        ("python_version >= '3.12' or sys_platform == 'darwin'", "3.9.0", "3.9.0"),
        ("python_version is odd", "3.9.0", "3.9.0"),
    ],
)
def test_a_marker_narrows_the_runtime(marker, floor, runtime):
    assert markers.runtime(marker, floor) == runtime
