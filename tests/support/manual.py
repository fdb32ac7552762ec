"""Reads the manual's code blocks, and runs them as a reader would. docs/development.md has the rules for writers."""

import contextlib
import dataclasses
import doctest
import io
import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

from support.command import BUILD, EXAMPLES, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^( *)(```+|~~~+)(.*)\n((?:.*\n)*?)\1\2 *$", re.M)
COMPILERS = {"c": ["cc", "-std=c11"], "cpp": ["c++", "-std=c++17"]}
LANGUAGES = {"python", "sh", "console", *COMPILERS}


@dataclasses.dataclass
class Block:
    page: Path
    line: int
    language: str
    rule: str  # the fence's second word, if the block does not simply run
    text: str
    before: str  # the page up to the block
    output: str | None = None  # of the `output` block that follows

    def __str__(self):
        return f"{self.page.name}:{self.line}"


def blocks_of(page):
    text, blocks = page.read_text(), []
    assert not re.search(r"^[ >]*(```|~~~)", FENCE.sub("", text), re.M), f"{page.name} has a fence that is not closed"
    for found in FENCE.finditer(text):
        language, _, rule = found[3].strip().partition(" ")
        before, body = text[: found.start()], re.sub(f"(?m)^{found[1]}", "", found[4])
        last = blocks[-1] if blocks else None
        if language == "output" and last and last.language in LANGUAGES - {"console"} and last.output is None:
            last.output = body
        else:
            blocks.append(Block(page, before.count("\n") + 1, language, rule, body, before))
    return blocks


def blocks_under(*rules):
    return [block for page in PAGES for block in blocks_of(page) if block.rule in rules]


class Reader:
    """One reader of one page, in a folder that holds a copy of examples/. No server outlasts the page.

    A block that prints something other than the page shows does not stop the rest, so one run finds every such block.
    """

    def __init__(self, folder):
        self.folder, self.namespace = folder, {"__name__": "example"}
        self.resources, self.server, self.differences = contextlib.ExitStack(), None, []
        shutil.copytree(EXAMPLES, folder / "examples")
        path = os.pathsep.join([str(BUILD), str(Path(sys.executable).parent), os.environ["PATH"]])
        self.environment = {**os.environ, "PATH": path, "PYTHONPATH": str(BUILD / "python"), "no_proxy": "*"}
        self.environment["TENSORFLOW"] = f"{sysconfig.get_path('purelib')}/tensorflow"

    def follow(self, blocks):
        # Findings and errors quote their line, so the Python blocks must be in a file.
        (self.folder / "example.py").write_text("".join(block.text for block in blocks if block.language == "python"))
        self.python_lines = 0
        with self.resources, contextlib.chdir(self.folder):
            for block in blocks:
                run = {"python": self.run_python, "sh": self.run_script, "console": self.run_console}
                try:
                    run.get(block.language, self.run_program)(block)
                except Exception as error:
                    error.add_note("\n".join([*self.differences, f"in the block at {block}"]))
                    raise
        if self.differences:
            raise AssertionError("\n".join(self.differences))

    def compare(self, block, shown, printed):
        printed = printed.replace(f"{self.folder}/", "")
        flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
        if not doctest.OutputChecker().check_output(shown, printed, flags):
            self.differences.append(f"{block} shows:\n{shown.rstrip()}\nbut prints:\n{printed}")

    def run_python(self, block):
        assert not re.search(r"^(?! *print\().*  # [\[(]*-?\d", block.text, re.M), "only a print may show a value"
        shown = "".join(re.findall(r"^ *print\(.*\)  # (.*\n)", block.text, re.M)) + (block.output or "")
        code = compile("\n" * self.python_lines + block.text, str(self.folder / "example.py"), "exec")
        self.python_lines += block.text.count("\n")
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            try:
                exec(code, self.namespace)
            except Exception as error:
                if not re.search(f"^{type(error).__name__}: ", shown, re.M):
                    raise
                print(f"{type(error).__name__}: {error}")
        self.compare(block, shown, printed.getvalue())

    def run_program(self, block):
        source = f"program.{block.language}"
        (self.folder / source).write_text(block.text)
        headers, folder, library = ROOT / "include", BUILD, "flexor"
        if "#include <tensorflow/" in block.text:
            headers, folder, library = f"{self.environment['TENSORFLOW']}/include", BUILD / "compat", "tensorflow"
        flags = ["-Wall", "-Wextra", "-Werror", f"-I{headers}", f"-L{folder}", f"-Wl,-rpath,{folder}", f"-l{library}"]
        self.shell(shlex.join([*COMPILERS[block.language], source, "-o", "program", *flags]))
        self.compare(block, block.output or "", self.shell("./program"))

    def run_script(self, block):
        printed = self.shell(block.text)
        if block.output is not None:
            self.compare(block, block.output, printed)

    def run_console(self, block):
        start, *parts = re.split(r"^\$ ((?:.*\\\n)*.*)\n", block.text, flags=re.M)
        assert parts and not start, "a console block starts with a command after `$ `"
        for command, shown in zip(parts[::2], parts[1::2], strict=True):
            if serving := re.fullmatch(r"flexor serve (.*?) *&(?: +#.*)?", command.replace("\\\n", "")):
                self.start_server(shlex.split(serving[1]))
                if shown:
                    self.compare(block, shown, self.server.log)
            elif command == "kill $!":
                self.resources.close()
                self.server = None
            else:
                self.compare(block, shown, self.shell(command, may_fail=bool(shown.strip(" .\n"))))

    def start_server(self, arguments):
        """On free ports of the loopback interface, which then stand for 8500 and 8501."""
        from support.serving import Server  # It imports TensorFlow, which a machine with a GPU need not have.

        assert not self.server, "the last server still has the ports"
        arguments = [word for word in arguments if word != "--rest_api_port=8501"]
        assert not re.search(r"--(host|port|rest_api_port)\b", " ".join(arguments)), "the test chooses the address"
        self.server = self.resources.enter_context(Server(*arguments))

    def shell(self, script, may_fail=False):
        assert not re.search(r"flexor serve (?!--help)", script), "start a server with `&` in a console block"
        if "localhost:" in script:
            assert self.server, "the page has started no server"
            script = script.replace("localhost:8501", f"127.0.0.1:{self.server.port}")
            script = script.replace("localhost:8500", f"127.0.0.1:{self.server.grpc_port}")
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        done = subprocess.run(["bash", "-eo", "pipefail", "-c", script], env=self.environment, timeout=300, **options)
        assert done.returncode in ((0, 1) if may_fail else (0,)), f"{script}\n{done.stdout}"
        return done.stdout
