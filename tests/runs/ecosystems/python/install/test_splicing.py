from runs.ecosystems.python.install.lockers.splicing import keep_untouched, splice

OLD = """# pip-compile /home/me/shop/requirements.in
--extra-index-url http://127.0.0.1/simple

-e file:lib
    # via -r /home/me/shop/requirements.in
Acme[fast]==1.0
    # via -r /home/me/shop/requirements.in
colorama==0.4
    # via other
gone==1.0
    # via acme
other==1.0
    # via -r /home/me/shop/requirements.in

# The following packages are considered to be unsafe in a requirements file:
# setuptools
"""
NEW = """# pip-compile requirements.in
-e file:///greenbump/tree/lib
    # via -r requirements.in
acme==2.0
    # via -r requirements.in
better==1.0
    # via acme
deeper==1.0
    # via better
linux-only==1.0
    # via other
other==1.0
    # via -r requirements.in
"""


def test_only_what_the_upgrade_caused_is_taken():
    arrivals = "better==1.0\n    # via acme\ndeeper==1.0\n    # via better\n"
    expected = OLD.replace("]==1.0", "]==2.0").replace("gone==1.0\n    # via acme\n", "")
    assert splice(OLD, NEW, {"acme"}) == expected.replace("colorama", f"{arrivals}colorama")


def test_a_new_reason_for_an_old_package_is_recorded():
    old = "acme==1.0\n    # via -r a.in\nsix==1.0\n    # via other\n"
    new = "acme==2.0\n    # via -r a.in\nsix==1.0\n    # via\n    #   acme\n    #   other\n"
    assert splice(old, new, {"acme"}) == new


def test_a_comment_on_the_same_line_keeps_its_column():
    old = "acme==1.0        # via -r a.in\nsix==1.0         # via acme"
    new = "acme==10.0\n    # via -r a.in\nsix==1.0\n    # via acme\n"
    assert splice(old, new, {"acme"}) == "acme==10.0       # via -r a.in\nsix==1.0         # via acme\n"


def test_a_file_without_comments_follows_the_compiler():
    assert (
        splice("acme==1.0\ngone==1.0\n", "aardvark==1.0\nacme==2.0\n", {"acme"})
        == "aardvark==1.0\nacme==2.0\n"
    )


def test_a_package_that_did_not_move_keeps_its_description_and_files():
    def block(name, version, told, group="main"):
        files = f'files = [\n    {{file = "{told}.whl"}},\n]\n'
        head = f'[[package]]\nname = "{name}"\nversion = "{version}"\n'
        return f'{head}description = "{told}"\ngroups = ["{group}"]\n{files}\n'

    old = block("a", 1, "old") + block("b", 1, "old") + block("c", 1, "old", "dev")
    changed = block("b", 2, "new") + block("c", 1, "new") + "[metadata]\n"
    assert keep_untouched(old, block("a", 1, "new") + changed) == block("a", 1, "old") + changed
