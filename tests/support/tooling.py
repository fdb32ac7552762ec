"""Checks, without running them, the manual's commands that build, install, test or measure Flexor itself."""

import os
import re
import shlex

from support.command import ROOT

INSTALLERS = {"pip", "cmake", "cc", "c++", "export"}
PACKAGING_FILES = [*(ROOT / "tests/packaging").glob("*.py"), ROOT / "tests/support/installed.py"]
PACKAGING_TESTS = "".join(path.read_text() for path in PACKAGING_FILES)


def unknown(words, source):
    return [word for word in words if not re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", source)]


def options_of(words):
    return [re.match(r"-[\w-]+", word)[0] for word in words if re.match(r"--?\w", word)]


def faults_of_make(arguments):
    makefile = (ROOT / "Makefile").read_text()
    variables = dict(word.split("=", 1) for word in arguments if "=" in word)
    faults = [word for word in arguments if "=" not in word and not re.search(f"^{word}:", makefile, re.M)]
    faults += [name for name in variables if f"$({name})" not in makefile]
    bench = shlex.split(variables.get("ARGS", ""))
    suites = re.findall(r"--suite (\S+)", " ".join(bench))
    return faults + [
        word for word in options_of(bench) + suites if f'"{word}"' not in (ROOT / "bench/run.py").read_text()
    ]


def faults_of_command(program, *arguments):
    if re.fullmatch(r"[A-Z_]+=.*", program) and arguments:
        return faults_of_command(*arguments)
    if program == "make":
        return faults_of_make(arguments)
    if program in (".venv/bin/pytest", ".venv/bin/python"):
        paths = [word for word in arguments if "/" in word]
        return [path for path in paths if not (ROOT / path).exists()] if paths else [program]
    if "/" in program and os.access(ROOT / program, os.X_OK):
        own = arguments[: arguments.index("--")] if "--" in arguments else arguments
        return unknown(options_of(own), (ROOT / program).read_text())
    if program in INSTALLERS:
        return unknown([program, *options_of(arguments)], PACKAGING_TESTS)
    return [program]


def faults_of_cmake(text):
    """The commands, keywords and targets of Flexor's that no project of tests/packaging uses."""
    return unknown(re.findall(r"\w+(?=\()|\b[A-Z][A-Z_]+\b|flexor[\w:]*", text), PACKAGING_TESTS)


def faults_of_script(script):
    """The words that name no target, variable, script, option or test, or that tests/packaging never uses."""
    lines = [shlex.join(shlex.split(line, comments=True)) for line in script.replace("\\\n", "").splitlines()]
    commands = [shlex.split(command) for line in lines for command in line.split("'&&'")]
    return [fault for command in commands if command for fault in faults_of_command(*command)]
