"""New environments outside the checkout, made and used by the commands in docs/install.md."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support.commands import Machine

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/install.md").read_text()


def blocks(heading):
    section = re.search(rf"^#+ {heading}\n(.*?)(?=^#|\Z)", PAGE, re.M | re.S)[1]
    return re.findall(r"```sh\n(.*?)```", section, re.S)


def git(folder, *arguments):
    author = "-c", "user.name=Tester", "-c", "user.email=tester@example.com"
    return subprocess.check_output(["git", "-C", folder, *author, *arguments], text=True)


def commit_a_copy(folder):
    """Of the working tree, so that changes are tested before they are committed."""
    listed = git(ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in listed.split("\0")[:-1]:
        if os.path.lexists(ROOT / name):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name, follow_symlinks=False)
    git(folder, "init", "--quiet")
    git(folder, "add", ".")
    git(folder, "commit", "--quiet", "--no-gpg-sign", "--no-verify", "--message=Copy")


class Install(Machine):
    """Only the installer may reach a registry. The commands see neither it nor the checkout."""

    def install(self, heading, source):
        [prepare], [install] = blocks("In an environment of its own"), blocks(heading)
        samples, commands = blocks("Try it")
        self._commands = {line.split()[1]: line for line in commands.splitlines()}
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        variables |= {
            "SOURCE": str(source),
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "UV_PYTHON_DOWNLOADS": "never",
        }
        script = prepare + install + samples
        subprocess.run(["bash", "-ec", script], cwd=self.folder, env=variables, check=True)
        [self.packages] = self.folder.glob("env/lib/*/site-packages")
        _borrow_bytecode(self.packages)
        self.environment["PYTHONPATH"] = str(ROOT / "tests/support/guard")
        self.environment["PATH"] = f"{self.folder / 'env/bin'}:{os.defpath}"
        self.write("shell.py", "import os, sys; os.execvp('bash', ['bash', '-c', sys.argv[1]])")

    def goodform(self, name, more="", **variables):
        """Starts the page's line for this command."""
        return self.start(f"exec {self._commands[name]} {more}", module="shell", **variables)

    def __exit__(self, *_):
        super().__exit__()
        shutil.rmtree(self.folder / "env", ignore_errors=True)


def _borrow_bytecode(packages):
    """It saves half a minute. Python checks each file against its source before using it."""
    our_packages = Path(sysconfig.get_path("purelib"))
    for folder, _, _ in os.walk(packages):
        new = Path(folder, "__pycache__")
        if (old := our_packages / new.relative_to(packages)).is_dir() and not new.exists():
            shutil.copytree(old, new, copy_function=_link)


def _link(source, target):
    try:
        os.link(source, target)
    except OSError:
        shutil.copy(source, target)
