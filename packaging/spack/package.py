"""Spack recipe. Copy it to packages/uncover/ in a repository; see doc/installing.md."""

import os
from typing import List

from spack.package import *

try:
    from spack_repo.builtin.build_systems.autotools import AutotoolsPackage
except ImportError:  # before Spack 1.0 it comes with spack.package
    pass


class Uncover(AutotoolsPackage):
    """Memory bandwidth, energy and MPI activity of a job, on one time axis."""

    # The tarball of `make dist`, in the folder where spack is run.
    url = f"file://{os.getcwd()}/uncover-1.0.0.tar.gz"
    manual_download = True

    license("BSD-3-Clause")

    version("1.0.0")

    variant("papi", default=True, description="Read counters through PAPI too")
    variant("otf2", default=True, description="Read and write OTF2")
    variant("pmi2", default=False, description="Run helpers as a Slurm step")

    depends_on("c", type="build")
    depends_on("fortran", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("mpi")
    depends_on("hwloc@2.1:")
    depends_on("libxml2")
    depends_on("jansson@2.11:")
    depends_on("zlib-api")
    depends_on("libdeflate")
    depends_on("elfutils@0.171:")
    depends_on("libiberty+pic")
    depends_on("papi", when="+papi")
    depends_on("otf2@3:", when="+otf2")
    depends_on("slurm", when="+pmi2")

    def configure_args(self) -> List[str]:
        spec = self.spec
        arguments = [f"MPICC={spec['mpi'].mpicc}"]
        for option, package in (("papi", "papi"), ("otf2", "otf2"), ("pmi2", "slurm")):
            if spec.satisfies(f"+{option}"):
                arguments.append(f"--with-{option}={spec[package].prefix}")
            else:
                arguments.append(f"--without-{option}")
        return arguments
