import subprocess
import sys


def test_importing_loads_nothing_heavy():
    script = """
import sys, msgspec, numpy
before = set(sys.modules)
import tokenmill
print(*{name.partition(".")[0] for name in set(sys.modules) - before} - sys.stdlib_module_names)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert set(loaded) - {"msgspec", "numpy", "typing_extensions"} == {"tokenmill"}
