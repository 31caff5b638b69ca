"""The C scanner. Where it cannot be built its Python twin serves, but no release lacks it."""

import os
import sys
import sysconfig
from glob import glob

from setuptools import Extension, setup

STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")

setup(
    ext_modules=[
        Extension(
            "tfrepair._format._scanner",
            sources=["tfrepair/_format/c/module.c"],
            depends=sorted(glob("tfrepair/_format/c/*.h")),
            define_macros=[("Py_LIMITED_API", "0x030A0000")] if STABLE_ABI else [],
            extra_compile_args=["/std:c11"] if sys.platform == "win32" else ["-O3"],
            py_limited_api=STABLE_ABI,
            optional=not os.environ.get("CIBUILDWHEEL"),
        )
    ],
    options={"bdist_wheel": {"py_limited_api": "cp310"}} if STABLE_ABI else {},
)
