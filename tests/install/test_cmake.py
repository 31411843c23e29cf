"""cmake --install, and the manual's example as a project of its own."""

import re
import subprocess

from scripts.project import CMAKE_BUILD, ROOT


def test_another_project_finds_the_library_in_a_prefix_that_was_moved(newcomer):
    user = newcomer()
    subprocess.run(["cmake", "--install", CMAKE_BUILD, "--prefix", user / "staged"], check=True)
    prefix = (user / "staged").rename(user.home / ".local")
    for file in prefix.rglob("*.cmake"):
        assert str(ROOT) not in file.read_text()

    manual = (ROOT / "docs/library.md").read_text()
    user.write("CMakeLists.txt", re.search(r"```cmake\n(.*?)```", manual, re.DOTALL)[1])
    user.write("library.cc", (ROOT / "docs/examples/library.cc").read_text())
    built = user.bash("cmake -G Ninja -B build -DCMAKE_PREFIX_PATH=~/.local && cmake --build build")
    assert built.status == 0, built.out + built.err

    user.write("text.txt", "three small words")
    for said in ("computed\n", "restored\n"):
        assert user.call("build/count_words").out == said
        assert user.read("count.txt") == "3\n"
        (user / "count.txt").unlink()
    assert [user.sh("echo made > out").outcome for _ in range(2)] == ["stored", "hit"]
    assert (prefix / "bin/hasrun-s3").exists()
